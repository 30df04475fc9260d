"""Asking the live judge the same questions three times, unreused."""

import datetime as dt
from typing import Any

import polars as pl

from radar import llm
from radar.daily import judge as daily_judge
from radar.daily.judge import Judgment
from radar.daily.settings import Profile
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
SCHEMA: dict[str, Any] = {"text": pl.String, "state": pl.String, "verdicts": pl.List(pl.String)}


def ask(workspace: Workspace, model: Model) -> tuple[pl.DataFrame, Tally]:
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
    rows = []
    for title, given in answers.items():
        verdicts = list(map(_verdict, given))
        said = [verdict for verdict in verdicts if verdict != "U"]  # No answer is no flip.
        state = "FLIP" if len(set(said)) > 1 else "same" if said[1:] else "unknown"
        rows.append((title, state, verdicts))
    return pl.DataFrame(rows, SCHEMA, orient="row"), tally


def _verdict(answer: Answer[Judgment]) -> str:
    if (said := answer.value) is None:
        return "U"
    return f"{said.truth}/{said.q1}/{'yes' if said.q2 else 'no'}"
