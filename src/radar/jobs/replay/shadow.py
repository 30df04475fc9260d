"""Getting a candidate's verdicts on past work: by calling it, or from a file of its own."""

import dataclasses
import datetime as dt

import polars as pl

from radar import llm
from radar.evidence import Evidence
from radar.hashing import draw
from radar.jobs import golive, routes, scoring
from radar.jobs.prompts import judge_version
from radar.llm import Tally
from radar.models import Model
from radar.stats.verdicts import HUMAN, LIVE, SCORED
from radar.workspace import Workspace


def unseen_work(
    home: Workspace, evidence: Evidence, candidate: Model, replaces: str | None, limit: int
) -> list[scoring.Assignment]:
    """Per task, up to `limit` outputs that it has not scored, the incumbent's first."""
    mine = (pl.col("judge") == candidate.name) & (
        pl.col("judge_version") == judge_version(candidate)
    )
    scored = evidence.gradings.filter(mine, SCORED)["output_id"]
    # As on the live routes, it meets its own model's outputs only where a judge was drawn.
    allowed = ~routes.is_own(candidate) | (pl.col("route") == "drawn")
    past = golive.replayable(home, evidence).filter(
        allowed, ~pl.col("output_id").is_in(scored.implode())
    )
    work = []
    for (name,), rows in past.group_by("task", maintain_order=True):
        theirs = set(rows.filter(pl.col("judge").eq_missing(replaces))["output_id"])
        order = sorted(set(rows["output_id"]), key=lambda o: (o not in theirs, draw("replay", o)))
        work.append(scoring.Assignment(candidate, name, evidence.tasks[name], order[:limit]))
    return [assigned for assigned in work if assigned.outputs]


def call(
    home: Workspace,
    work: list[scoring.Assignment],
    date: dt.date,
    max_cost: float | None,
    *,
    dry_run: bool,
) -> Tally:
    if not work:
        return Tally()
    if dry_run:
        with home.store() as store, store.transaction(keep=False):
            batches = scoring.batches(store, work, date=date, purpose="shadow")
            return llm.estimate(store, batches, purpose="shadow")
    work[0].judge.key()
    with home.lock("replay"), home.store() as store:
        batches = scoring.batches(store, work, date=date, purpose="shadow")
        return llm.ask(store, batches, date=date, purpose="shadow", max_cost=max_cost)


def beside(stored: Evidence, file: Evidence) -> Evidence:
    """Set a file that holds one judge beside the store's outputs, matched by their ids."""
    ids = ["task", "item", "model"]
    known = stored.gradings.filter(LIVE).sort("output_id").unique(ids, keep="last")
    about_output = ["output_id", "cluster", "model_lab"]
    rows = (
        file.gradings.filter(~HUMAN)
        .drop(about_output)
        .join(known.select(*ids, *about_output), ids, maintain_order="left")
        # Negative, so that no row of the file is taken for one of the store's.
        .with_columns(row=-1 - pl.col("row"), rater=pl.format("{} (file)", "judge"))
    )
    note = f"{len(rows):,} of {len(file.gradings):,} rows of {file.source} match stored outputs."
    return dataclasses.replace(
        stored,
        gradings=pl.concat([stored.gradings, rows.select(stored.gradings.columns)]),
        notes=[*file.notes, note],
    )
