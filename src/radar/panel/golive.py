"""The gate on going live: a new judge's strictness must be known before its scores are pooled."""

import math
from collections.abc import Sequence

import polars as pl

from radar.bench import effects
from radar.bench.fit import Verdicts, fit
from radar.bench.graded import counted
from radar.evidence import JUDGED, LIVE, SCORED, Evidence
from radar.models import Model
from radar.outcome import count
from radar.panel.prompts import judge_version
from radar.workspace import Workspace

MIN_SHARED_ITEMS = 30
MAX_HALF_WIDTH = 0.25  # in points of a 1-10 scale
RATE_HALF_WIDTH = 0.05  # what that default means for a pass rate


def rater_of(evidence: Evidence, judge: Model) -> str | None:
    """What the evidence calls this judge as it is configured now, if it has graded."""
    rows = evidence.gradings.lazy().filter(judge=judge.name, judge_version=judge_version(judge))
    rater: str | None = rows.select(pl.first("rater")).collect().item()
    return rater


def replayable(home: Workspace, evidence: Evidence) -> pl.DataFrame:
    """The live scores that a candidate can be set against: of known texts, on today's rubrics."""
    tasks = [
        name
        for name, task in home.tasks().items()
        if task.gradable and task.same_version(evidence.tasks.get(name))
    ]
    scores = evidence.gradings.filter(pl.col("task").is_in(tasks), LIVE, SCORED, JUDGED)
    return scores.join(
        evidence.readable(scores["output_id"].unique().to_list()),
        "output_id",
        "semi",
        maintain_order="left",
    )


def shortfalls(
    evidence: Evidence,
    tasks: Sequence[str],
    judge: Model,
    min_shared_items: int = MIN_SHARED_ITEMS,
    max_half_width: float = MAX_HALF_WIDTH,
) -> list[str]:
    """A sentence for each task on which this judge is not measured well enough."""
    rater, short = rater_of(evidence, judge), []
    for name in tasks:
        scale = evidence.tasks[name].scale
        limit = scale.points(max_half_width)
        if scale.binary:
            limit = RATE_HALF_WIDTH * max_half_width / MAX_HALF_WIDTH
        v = Verdicts.of(counted(evidence.gradings.filter(task=name), candidates=True))
        zero = evidence.zero[name]
        offsets = effects.offsets(fit(v, scale, zero))
        own = next(iter(offsets.filter(pl.col("judge").eq_missing(rater)).to_dicts()), None)
        shared = own["shared_items"] if own else 0
        where = f"{judge.name} on {name}:"
        if v.judges == [rater]:
            continue
        if not own or shared < min_shared_items or own["low"] is None:
            items = count(shared, "item")
            short.append(
                f"{where} it shares {items} with other judges, and needs {min_shared_items}."
            )
        elif own["group"] not in offsets.filter(pl.col("judge").is_in(zero))["group"]:
            short.append(f"{where} no shared output links it to the judges who set the zero point.")
        elif (half := (own["high"] - own["low"]) / 2) > limit:
            more = count(math.ceil(shared * ((half / limit) ** 2 - 1)), "more item")
            short.append(
                f"{where} its offset is known to ±{half:.3f}, and needs ±{limit:.3f}, which takes "
                f"about {more}."
            )
    return short
