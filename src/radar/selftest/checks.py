"""Running the checks of each rule in a workspace of its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from radar.daily.judge import choose
from radar.llm import Tally
from radar.outcome import Outcome, tracked, worst_exit
from radar.params import checked, read_yaml
from radar.result import Result, frame, hidden
from radar.selftest import calling, contract, probe, screening
from radar.selftest.rig import Checks, Rig, rig
from radar.workspace import Workspace

CHECKS = {"rule": pl.String, "check": pl.String, "passed": pl.Boolean}

RULES: dict[str, Callable[[Rig], Checks]] = {
    "Narrow degradation": contract.narrow_degradation,
    "No silent degradation": contract.no_silent_degradation,
    "U is not D": contract.u_is_not_d,
    "U stays out of statistics": contract.u_stays_out,
    "Facts apart from judgments": contract.facts_apart,
    "Provenance is a query": contract.provenance,
    "Determinism": contract.determinism,
    "Versions never overwrite": contract.versions,
    "Modes say who judged": contract.modes,
    "Calling a judge": calling.requests,
    "When a provider fails": calling.failures,
    "Grading by a panel": calling.panel,
    "Notebooks are safe to open": contract.notebooks,
    "Truth, value and decision": screening.levels,
    "Signals and selection": screening.selection,
}


@dataclass(frozen=True, repr=False, kw_only=True)
class SelfTest(Result):
    checks: pl.DataFrame = frame(CHECKS)
    #: The live judge, if it was asked, and what it said of each text.
    judge: str | None
    probes: pl.DataFrame = frame(probe.SCHEMA)
    tally: Tally = hidden()

    @property
    def outcome(self) -> Outcome:
        failed = self.checks.filter(passed=False)
        return Outcome(
            title="Self-test",
            headline=f"{len(self.checks) - len(failed)} passed, {len(failed)} failed",
            report="selftest",
            attention=(*(f"Failed: {name}" for name in failed["check"]), *self.tally.problems()),
            exit_code=worst_exit([self.tally.exit_code, int(not failed.is_empty())]),
        )


@checked
def run_selftest(llm: bool = False, workspace: str | Path | None = None) -> SelfTest:
    """Check radar's rules on this installation, offline, in throwaway workspaces.

    With `llm`, also ask the workspace's daily judge about three texts, three times each, to see
    whether its verdicts flip. Those nine calls are paid for and stored.
    """
    home = Workspace(workspace)
    settings = home.params / "daily_radar.yaml"
    name = read_yaml(settings).get("judge") if llm and settings.exists() else None
    model = choose(home, name) if llm else None
    rows = [(rule, *done) for rule in tracked("checking", RULES, "rules") for done in check(rule)]
    probes, tally = probe.ask(home, model) if model else (pl.DataFrame(), Tally())
    checks = pl.DataFrame(rows, CHECKS, orient="row")
    return SelfTest(checks=checks, judge=model.name if model else None, probes=probes, tally=tally)


def check(rule: str) -> Iterator[tuple[str, bool]]:
    """A rule's checks. An error on the way is a failed check, and ends only this rule."""
    with rig() as scene:
        try:
            yield from RULES[rule](scene)
        except Exception as error:
            yield f"the checks run to their end, but met {error!r}", False
