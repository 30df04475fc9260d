"""Getting verdicts on past work: by calling judges in shadow, or from a candidate's own file."""

import datetime as dt
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import polars as pl

from radar import llm
from radar.errors import RadarError
from radar.evidence import JUDGED, LIVE, SAMPLED, SCORED, Evidence
from radar.evidence.columns import folded
from radar.hashing import draw
from radar.models import Model
from radar.outcome import count, listing
from radar.panel import golive, routes, scoring
from radar.panel.prompts import judge_version
from radar.read.guessing import parse_scales
from radar.store import Store
from radar.workspace import Workspace

PURPOSE = "shadow"
MOST_OFF_SCALE = 0.1  # more than this share is another scale, and no slip


@dataclass(frozen=True)
class Calling:
    """Where and when to call, and on how many outputs a task."""

    home: Workspace
    limit: int
    date: dt.date
    dry_run: bool

    def ask(self, batches: Callable[[Store], list[llm.Batch]]) -> llm.Tally:
        if self.dry_run:
            with self.home.store() as store, store.transaction(keep=False):
                return llm.estimate(store, batches(store), purpose=PURPOSE)
        with self.home.lock("replay"), self.home.store() as store:
            return llm.ask(store, batches(store), date=self.date, purpose=PURPOSE)


def labelled(evidence: Evidence) -> set[int]:
    return set(evidence.gradings.filter(SAMPLED)["output_id"])


def in_order(outputs: pl.Series, *first: Collection[int]) -> list[int]:
    """Those in each of `first` before the others, and otherwise in a fixed random order."""
    return sorted(set(outputs), key=lambda o: (*(o not in f for f in first), draw("replay", o)))


def its_own(candidate: Model) -> pl.Expr:
    return (pl.col("judge") == candidate.name) & (
        pl.col("judge_version") == judge_version(candidate)
    )


def call(
    calling: Calling, chosen: Evidence, whole: Evidence, candidate: Model, replaces: str | None
) -> llm.Tally:
    """Have the candidate score `chosen` outputs that it has not scored in the `whole` store."""
    scored = whole.gradings.filter(its_own(candidate), SCORED)["output_id"]
    # As on the live routes, it meets its own model's outputs only where a judge was drawn.
    allowed = ~routes.is_own(candidate) | (pl.col("route") == "drawn")
    past = golive.replayable(calling.home, chosen).filter(
        allowed, ~pl.col("output_id").is_in(scored.implode())
    )
    labels, first, rest = labelled(chosen), [], []
    for (name,), rows in past.group_by("task", maintain_order=True):
        theirs = set(rows.filter(pl.col("judge").eq_missing(replaces))["output_id"])
        order = in_order(rows["output_id"], theirs, labels)[: calling.limit]
        assigned = scoring.Assignment(candidate, name, chosen.tasks[name], order)
        # Every task's labelled outputs come first, in case the cost cap ends the run.
        first.append(replace(assigned, outputs=[o for o in order if o in labels]))
        rest.append(replace(assigned, outputs=[o for o in order if o not in labels]))
    if not (work := [assigned for assigned in (*first, *rest) if assigned.outputs]):
        return llm.Tally()
    if not calling.dry_run:
        candidate.key()
    return calling.ask(
        lambda store: scoring.batches(store, work, date=calling.date, purpose=PURPOSE)
    )


def beside(stored: Evidence, file: Evidence, scale: object) -> tuple[pl.DataFrame, str]:
    """A file's verdicts as verdicts on the store's outputs, matched by their ids, and a note."""
    ids = [folded(pl.col("task")), pl.col("item"), folded(pl.col("model"))]
    known = stored.gradings.filter(LIVE, JUDGED).sort("output_id").unique(ids, keep="last")
    about_output = ["task", "model", "output_id", "cluster", "model_lab"]
    given = file.gradings.filter(JUDGED)
    rows = (
        given.with_columns(id=pl.struct(ids), file_task="task")
        .drop(about_output)
        .join(known.select(*about_output, id=pl.struct(ids)), "id", maintain_order="left")
        .with_columns(rater=pl.format("{} (file)", "judge"))
    )
    if rows.is_empty():
        raise RadarError(
            f"{file.source} holds one judge, and no row of it matches a stored output by task, "
            f"item and model. Its tasks are {listing(file.tasks)}; the store's are "
            f"{listing(stored.tasks) or 'none'}. Name its task with --set task=NAME "
            '(values={"task": …}), or give a file that holds the other judges too.'
        )
    stated = bool(parse_scales(scale))
    mapped = [_on_stored_scale(part, file, stored, stated) for part in rows.partition_by("task")]
    note = f"Matched {len(rows):,} of the {count(len(given), 'verdict')} in {file.source} to "
    return pl.concat(mapped).drop("id", "file_task"), f"{note}stored outputs."


def _on_stored_scale(
    rows: pl.DataFrame, file: Evidence, stored: Evidence, stated: bool
) -> pl.DataFrame:
    """One task's rows. Another scale is mapped if the user `stated` it, and otherwise refused."""
    name = rows["task"][0]
    own, theirs = file.tasks[rows["file_task"][0]].scale, stored.tasks[name].scale
    if stated:
        share = (pl.col("score") - own.low) / (own.high - own.low)
        return rows.with_columns(score=(share * (theirs.high - theirs.low) + theirs.low).round(10))
    off_scale = (rows["u_reason"] == "out_of_scale").sum() > MOST_OFF_SCALE * len(rows)
    # Scores from 1 to 5 fit a scale of 1 to 10, but not a panel that used its upper half.
    upper = pl.col("score") > theirs.high / 2
    panel = stored.gradings.filter(LIVE, JUDGED, upper).join(rows, "output_id", "semi")
    narrow = rows["score"].count() and rows.filter(upper).is_empty() and not panel.is_empty()
    if own != theirs or off_scale or (narrow and not theirs.binary):
        raise RadarError(
            f"The store's '{name}' is scored {theirs}, and {file.source} seems to be on another "
            "scale. Give the file's own, as in --scale 0-100 (scale=), and its scores are mapped "
            "onto the store's."
        )
    return rows
