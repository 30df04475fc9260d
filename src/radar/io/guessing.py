"""Telling a task's scale from its scores, where nothing states it."""

import math

import polars as pl

from radar.errors import RadarError
from radar.outcome import Doubt, count, listing
from radar.tasks import Scale

# Scores that stop short of both ends most likely come from a usual scale.
_USUAL = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_RARER = ((0, 2), (0, 3), (1, 3), (0, 4), (1, 7))
# One judge's top score and range over another's: may be another scale, and surely is.
_WIDER, _FAR_WIDER = 1.8, 4
_SCORE = pl.col("score")


def guess(low: float | None, high: float, binary: bool) -> Scale:
    if low is None or binary:
        return Scale(0, 1, binary=low is not None)
    if (low, high) in _RARER:
        return Scale(low, high)
    fitting = (Scale(*ends) for ends in _USUAL if ends[0] <= low and high <= ends[1])
    return next(fitting, Scale(min(math.floor(low), 0), max(math.ceil(high), 0)))


def check(task: str, rows: pl.LazyFrame) -> list[str]:
    """Refuse scores that no one scale explains: a guess would spoil every figure."""
    tally = rows.drop_nulls("score").group_by("judge", "score").agg(n=pl.len()).collect()
    notes = _ranges(task, tally) if len(tally) else []
    for stray in _strays(tally):
        usual, odd = tally.filter(~stray)["score"], tally.filter(stray)
        if usual.n_unique() > 1 and 0 < 10 * odd["n"].sum() <= tally["n"].sum():
            low, high = usual.sort()[[0, -1]]
            scale = guess(low, high, usual.is_in([0.0, 1.0]).all())
            option = "binary" if scale.binary else f"{scale.low:g}-{scale.high:g}"
            values = listing((f"{value:g}" for value in odd["score"].unique().sort()), 4)
            raise RadarError(
                f"The scores of '{task}' run from {low:g} to {high:g}, but for "
                f"{count(int(odd['n'].sum()), 'score')} of {values}. Pass --scale {option} to "
                "count those as U, or the wider scale if they are real."
            )
    return notes


def _strays(tally: pl.DataFrame) -> list[pl.Expr]:
    """Slips and codes for a failure: far above a usual top, or the only negative value."""
    values = tally["score"].unique()
    above = [top for top in (1, 5, 10, 100) if not values.is_between(top, 2 * top, "right").any()]
    coded = (values < 0).sum() == 1 and (values >= 4).any()
    return [top < _SCORE for top in above] + [_SCORE < 0] * coded


def _ranges(task: str, tally: pl.DataFrame) -> list[str]:
    # Without the outer 2%, so that one slip is not taken for a judge's range.
    share = pl.col("n").cum_sum() / pl.col("n").sum()
    ends = {"low": _SCORE.filter(share > 0.02).first(), "high": _SCORE.filter(share > 0.98).first()}
    judges = tally.sort("score").group_by("judge").agg(pl.sum("n"), **ends)
    varied = judges.filter(pl.col("n") >= 20, pl.col("high") > pl.col("low").clip(0))
    if len(varied) < 2:
        return []
    narrow, wide = varied.sort("high", "judge")[[0, -1]].to_dicts()
    spans = (wide["high"] - wide["low"]) / (narrow["high"] - narrow["low"])
    times = min(wide["high"] / narrow["high"], spans)
    said = ", and ".join("{judge} {low:g} to {high:g}".format(**j) for j in (narrow, wide))
    problem = f"The judges of '{task}' may not share a scale. Their usual scores: {said}."
    if times >= _FAR_WIDER:
        raise RadarError(f"{problem} Put them on one scale, or pass --scale if they are.")
    return [Doubt(problem)] * (times >= _WIDER and wide["high"] > 5)
