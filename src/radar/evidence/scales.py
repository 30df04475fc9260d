"""A scale that no one declared, and scores that do not fit their scale."""

import math

import polars as pl

from radar.evidence.tasks import Scale
from radar.outcome import Doubt, count, listing

# Scores that stop short of both ends most likely come from a usual scale.
_USUAL = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_RARER = ((0, 2), (0, 3), (1, 3), (0, 4), (1, 7))
# Fewer scores than this may stay low by chance.
_ENOUGH = 20


def derive(scores: pl.Series) -> Scale:
    """The narrowest usual scale that holds these scores."""
    values = scores.drop_nulls().unique().sort()
    if values.is_in([0.0, 1.0]).all():
        return Scale(0, 1, binary=not values.is_empty())
    low, high = values[0], values[-1]
    if (low, high) in _RARER:
        return Scale(low, high)
    fitting = (Scale(*ends) for ends in _USUAL if ends[0] <= low and high <= ends[1])
    return next(fitting, Scale(min(math.floor(low), 0), max(math.ceil(high), 0)))


def misfit(task: str, gradings: pl.DataFrame, declared: Scale | None) -> str | None:
    """Why these scores seem to be of no one scale.

    Either a few lie far from the rest, or one judge stops at the top of a smaller scale.
    """
    tally = gradings.group_by("judge", "score").len("n").drop_nulls("score")
    usual = derive(_central(tally))
    far = (pl.col("score") > 2 * (1 if usual.high == 1 else max(usual.high, 5))) | (
        pl.col("score") < min(usual.low, 0)
    )
    strays = tally.filter(far)["score"].unique().sort()
    # Slips and codes for a failure have few values. A real tail has many.
    if not declared and usual.low >= 0 and _central(tally).n_unique() > 1 and 0 < len(strays) < 5:
        return (
            f"Nearly all scores of '{task}' fit the scale {usual}, but some are "
            f"{listing((f'{score:g}' for score in strays), 4)}. Pass --scale {_option(usual)} to "
            "count those as U, or the wider scale if they are real."
        )
    judges = tally.sort("judge").group_by("judge", maintain_order=True)
    ranges = {judge: _central(own) for (judge,), own in judges if own["n"].sum() >= _ENOUGH}
    top = max((scores[-1] for scores in ranges.values()), default=0)
    scale = declared or usual
    for judge, scores in ranges.items():
        own = derive(scores)
        if scores[0] < scores[-1] == own.high and top >= max(4, 1.8 * own.high):
            return (
                f"The judges of '{task}' may not share a scale: {judge} keeps to {own}, and others "
                f"reach {top:g}. Pass --scale '{judge}={_option(own)}' to map its scores onto the "
                f"task's scale, or --scale '{judge}={_option(scale)}' if it is only strict."
            )
    return None


def on_scale(task: str, gradings: pl.DataFrame, scale: Scale) -> tuple[pl.DataFrame, list[str]]:
    """Make U of the task's scores that lie off its scale, and say so."""
    off = (pl.col("task") == task) & ~pl.col("score").is_between(scale.low, scale.high)
    if (strays := gradings.filter(off)).is_empty():
        return gradings, []
    whose = listing(strays["judge"].unique().sort(), 4)
    note = f"{task}: counted as U {count(len(strays), 'score')} off the scale, from {whose}."
    marked = gradings.with_columns(
        score=pl.when(off).then(None).otherwise("score"),
        u_reason=pl.when(off).then(pl.lit("out_of_scale")).otherwise("u_reason"),
    )
    return marked, [Doubt(note)]


def _central(tally: pl.DataFrame) -> pl.Series:
    """The scores in order, without the outer 5% at each end."""
    share = pl.col("n").cum_sum() / pl.col("n").sum()
    return tally.sort("score").filter(share > 0.05, share.shift(fill_value=0) < 0.95)["score"]


def _option(scale: Scale) -> str:
    return "binary" if scale.binary else f"{scale.low:g}-{scale.high:g}"
