"""Asking the live judge the same questions three times, unreused."""

import datetime as dt
from dataclasses import dataclass

from radar import llm
from radar.daily import judge as daily_judge
from radar.daily.settings import Profile
from radar.daily.verdict import Judgment
from radar.llm import Answer, Batch, Tally
from radar.models import Model
from radar.selftest.rig import TEXT
from radar.workspace import Workspace

TIMES = 3
# Fictional texts: well supported, borderline and off the topic.
TEXTS = {
    "A check for judges": TEXT,
    "Thoughts on grading": "We argue that people trust graded benchmarks more than they should.",
    "Counting pears": "We present a detector that counts fruit. It reaches 94% accuracy.",
}


@dataclass(frozen=True)
class Probe:
    """Each text's verdicts, with None for U. A U is no answer, so it is no flip either."""

    verdicts: dict[str, list[str | None]]
    tally: Tally

    def lines(self) -> list[str]:
        lines = []
        for title, given in self.verdicts.items():
            answers = [verdict for verdict in given if verdict]
            state = "FLIP" if len(set(answers)) > 1 else "same" if answers[1:] else "unknown"
            lines.append(f"{state:7} {title}: {', '.join(verdict or 'U' for verdict in given)}")
        return lines + self.tally.problems()


def probe(workspace: Workspace, model: Model) -> Probe:
    """The calls are recorded in the workspace's store, like any that is paid for."""
    profile = Profile(interests=["evaluating LLM judges"])
    answers: dict[str, list[Answer[Judgment]]] = {title: [] for title in TEXTS}
    snapshots = {t: f"Title: {t}\nAuthors: Fictional Lab\n\n{text}" for t, text in TEXTS.items()}
    questions = [
        daily_judge.question(snapshot, "post", profile, answers[title].append, reuse=False)
        for title, snapshot in snapshots.items()
    ] * TIMES
    with workspace.store() as store:
        batch = Batch(model, questions, len(questions))
        tally = llm.ask(store, [batch], date=dt.date.today(), purpose="selftest")
    return Probe({title: list(map(_verdict, given)) for title, given in answers.items()}, tally)


def _verdict(answer: Answer[Judgment]) -> str | None:
    if (said := answer.value) is None:
        return None
    return f"{said.truth}/{said.q1}/{'yes' if said.q2 else 'no'}"
