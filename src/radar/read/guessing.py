"""Telling a scale from `--scale` or from the scores, and refusing scores that fit no one scale."""

import math
from collections.abc import Mapping

import polars as pl

from radar.errors import RadarError
from radar.evidence.tasks import Scale
from radar.outcome import Doubt, count, listing

# Scores that stop short of both ends most likely come from a usual scale.
_USUAL = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_RARER = ((0, 2), (0, 3), (1, 3), (0, 4), (1, 7))
# One judge's top score and range over another's: a little under the 2 of 1-10 over 1-5, and the 5
# of 1-5 over pass/fail.
_WIDER, _FAR_WIDER = 1.8, 4
# Fewer scores than this may stay low by chance.
_ENOUGH = 20
_SCORE = pl.col("score")


def parse_scales(option: object) -> dict[str | None, Scale]:
    """Each judge's own scale, and under None the task's: from "1-10", "JUDGE=1-5" or several."""
    if isinstance(option, Mapping):
        given = dict(option)
    elif isinstance(option, list | tuple) and not (len(option) == 2 and _is_scale(option)):
        pairs = [o.rpartition("=")[::2] if isinstance(o, str) else ("", o) for o in option]
        if len(given := dict(pairs)) < len(pairs):
            raise RadarError("--scale gives two scales for the task, or for one judge. Keep one.")
    else:
        return {} if option is None else parse_scales([option])
    scales = {}
    for judge, scale in given.items():
        try:
            scales[None if judge in (None, "", "*") else str(judge).strip()] = Scale.parse(scale)
        except ValueError as error:
            raise RadarError(f"--scale cannot be '{scale}': {error}.") from None
    return scales


def _is_scale(ends: list[object] | tuple[object, ...]) -> bool:
    """Whether a pair is one scale's two ends, as `[1, 5]` is, and not two scales."""
    return all(str(end).lstrip("-").replace(".", "", 1).isdigit() for end in ends)


def guess(low: float | None, high: float, binary: bool) -> Scale:
    if low is None or binary:
        return Scale(0, 1, binary=low is not None)
    if (low, high) in _RARER:
        return Scale(low, high)
    fitting = (Scale(*ends) for ends in _USUAL if ends[0] <= low and high <= ends[1])
    return next(fitting, Scale(min(math.floor(low), 0), max(math.ceil(high), 0)))


def check_strays(task: str, tally: pl.DataFrame) -> None:
    """Refuse a few scores far from the rest: a scale guessed from them would spoil every figure."""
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


def _strays(tally: pl.DataFrame) -> list[pl.Expr]:
    """Slips and codes for a failure: far above a usual top, a lone negative, or means with -1."""
    values, share = tally["score"].unique(), tally["n"] / tally["n"].sum()

    def stops_at(top: int) -> bool:
        """Nothing lies just past it, or scores pile up on it and a thin tail runs far beyond."""
        piled = share.filter(tally["score"] == top).sum() >= 0.1
        thin = share.filter(tally["score"] > top).sum() <= 0.05 and (values > 2 * top).any()
        return (piled and thin) or not values.is_between(top, 2 * top, "right").any()

    coded = ((values < 0).sum() == 1 or (values >= -1).all()) and (values >= 4).any()
    below = _SCORE.lt(0 if coded else -math.inf)
    tops = [top for top in (1, 5, 10, 100) if stops_at(top) and (values > top).any()]
    return [*((top < _SCORE) | below for top in tops), below]


def check_judges(task: str, tally: pl.DataFrame, scale: Scale, stated: list[str]) -> list[str]:
    """Refuse a judge that seems to use a smaller scale than another, unless its own is `stated`."""
    # Without the outer 2%, so that one slip is not taken for a judge's range.
    share = pl.col("n").cum_sum() / pl.col("n").sum()
    low, high = _SCORE.filter(share > 0.02).first(), _SCORE.filter(share > 0.98).first()
    at_top = pl.col("n").filter(_SCORE.eq(_SCORE.max())).sum() / pl.col("n").sum()
    judges = (
        tally.sort("score")
        .group_by("judge")
        .agg(pl.sum("n"), low=low, high=high, bottom=_SCORE.min(), top=_SCORE.max(), at_top=at_top)
        .filter(pl.col("n") >= _ENOUGH, pl.col("high") > pl.col("low").clip(0))
        .sort("high", "judge")
        .to_dicts()
    )
    doubts: list[str] = []
    for judge in (judge for judge in judges if judge["judge"] not in stated):
        wide, name = judges[-1], judge["judge"]
        tops = wide["high"] / judge["high"]
        spans = (wide["high"] - wide["low"]) / (judge["high"] - judge["low"])
        # A strict judge's scores thin out towards its highest. On a smaller scale they pile up.
        capped = judge["top"] in (1, 5, 10) and judge["at_top"] >= 0.1
        times = tops if capped else min(tops, spans)
        own = guess(judge["low"], judge["high"], False)
        if own.high >= scale.high:
            continue
        if (own.low, own.high) not in _USUAL + _RARER:
            own = guess(judge["bottom"], judge["top"], False)  # With no known ends, none is a slip.
        advice = (
            f"Pass --scale '{name}={own.low:g}-{own.high:g}' to map its scores onto the task's "
            f"scale, or --scale '{name}={scale.low:g}-{scale.high:g}' if it is only strict."
        )
        if times >= _FAR_WIDER or (times >= _WIDER and wide["high"] > 5):
            said = ", and ".join("{judge} {low:g} to {high:g}".format(**j) for j in (judge, wide))
            raise RadarError(
                f"The judges of '{task}' may not share a scale. Their usual scores: {said}. "
                f"{advice}"
            )
        if capped and judge["top"] > 1 and scale.high >= 2 * judge["top"] and len(judges) == 1:
            said = f"{name} often gives {judge['top']:g} and never more, on a scale of {scale}"
            doubts.append(Doubt(f"{task}: {said}. {advice}"))
    return doubts
