"""`radar selftest`: run the tests that ship with radar, and see whether the live judge flips."""

import datetime as dt
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from radar.daily import judge as daily_judge
from radar.daily.settings import Profile
from radar.llm import Answer, Batch, Tally, ask
from radar.models import Model
from radar.outcome import Outcome, worst_exit
from radar.params import checked, read_yaml
from radar.result import Result, frame, hidden, strings
from radar.workspace import Workspace

# Fictional texts for the live judge: well supported, borderline and off the topic.
TEXTS = {
    "A check for judges": "We propose a fictional check for LLM judges. It improves agreement "
    "with people by 12%. Code is at https://example.org/c.",
    "Thoughts on grading": "We argue that people trust graded benchmarks more than they should.",
    "Counting pears": "We present a detector that counts fruit. It reaches 94% accuracy.",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class SelfTest(Result):
    checks: pl.DataFrame = frame(strings("rule", "check") | {"passed": pl.Boolean})
    #: What pytest said of each check that failed.
    failures: tuple[str, ...]
    #: The live judge, if it was asked, and what it said of each text.
    judge: str | None
    probes: pl.DataFrame = frame(strings("text", "state") | {"verdicts": pl.List(pl.String)})
    tally: Tally = hidden()

    @property
    def outcome(self) -> Outcome:
        return Outcome(
            title="Self-test",
            headline=f"{self.checks['passed'].sum()} passed, {len(self.failures)} failed",
            report="selftest",
            attention=(*self.failures, *self.tally.problems()),
            exit_code=worst_exit([self.tally.exit_code, int(bool(self.failures))]),
        )

    def lines(self) -> list[str]:
        """A line for each check, each text that the live judge saw, and each problem."""
        lines = [f"  {'ok' if ok else 'FAILED':7} {name}" for _, name, ok in self.checks.rows()]
        if self.judge:
            lines.append(f"{self.judge}, asked three times")
        lines += [f"  {how:7} {text}: {', '.join(said)}" for text, how, said in self.probes.rows()]
        return [*lines, *self.outcome.attention]


@checked
def run_selftest(llm: bool = False, workspace: str | Path | None = None) -> SelfTest:
    """Check radar's rules on this installation, offline, in throwaway workspaces.

    With `llm`, also ask the workspace's daily judge about three texts, three times each, to see
    whether its verdicts flip. Those nine calls are paid for and stored.
    """
    judge, probes, tally = None, pl.DataFrame(), Tally()
    if llm:
        home = Workspace(workspace)
        path = home.params / "daily_radar.yaml"
        model = daily_judge.choose(home, read_yaml(path).get("judge") if path.exists() else None)
        judge, (probes, tally) = model.name, _probe(home, model)
    errors = _run_pytest()
    rows = [{"rule": n.split(" [")[0], "check": n, "passed": not e} for n, e in errors.items()]
    failures = tuple(f"Failed: {name}: {error}" for name, error in errors.items() if error)
    checks = pl.DataFrame(rows)
    return SelfTest(checks=checks, failures=failures, judge=judge, probes=probes, tally=tally)


def _run_pytest() -> dict[str, str | None]:
    """Each test's name, and its error if it failed. The user's pytest settings have no effect."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = [sys.executable, "-m", "pytest", "--pyargs", __name__, "--noconftest"]
    command += ["--basetemp=workspaces", "--junitxml=report.xml"]
    with tempfile.TemporaryDirectory(prefix="radar-selftest-") as folder:
        Path(folder, "pytest.ini").touch()
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        report = Path(folder, "report.xml")
        if ran.returncode not in (0, 1) or not report.exists():
            return {"pytest runs": (ran.stdout + ran.stderr).decode(errors="replace") or "no"}
        errors = {}
        for case in ElementTree.parse(report).iter("testcase"):
            name = case.attrib["name"].removeprefix("test_").replace("_", " ").replace("[", " [")
            errors[name] = next((part.get("message") or part.tag for part in case), None)
        return errors


def _probe(home: Workspace, model: Model) -> tuple[pl.DataFrame, Tally]:
    """Ask the judge about each text three times, without reusing a stored reply."""
    profile = Profile(interests=["evaluating LLM judges"])
    answers: dict[str, list[Answer[daily_judge.Judgment]]] = {title: [] for title in TEXTS}
    snapshots = {t: f"Title: {t}\nAuthors: Fictional Lab\n\n{text}" for t, text in TEXTS.items()}
    questions = 3 * [
        daily_judge.question(snapshot, "post", profile, answers[title].append, reuse=False)
        for title, snapshot in snapshots.items()
    ]
    with home.store() as store:
        batch = Batch(model, questions, len(questions))
        tally = ask(store, [batch], date=dt.date.today(), purpose="selftest")
    rows = []
    for title, given in answers.items():
        usable = [answer.value for answer in given if answer.value]  # A U is no flip.
        said = [f"{v.truth}/{v.q1}/{'yes' if v.q2 else 'no'}" for v in usable]
        state = "FLIP" if len(set(said)) > 1 else "same" if len(said) > 1 else "unknown"
        verdicts = said + ["U"] * (len(given) - len(said))
        rows.append({"text": title, "state": state, "verdicts": verdicts})
    return pl.DataFrame(rows), tally
