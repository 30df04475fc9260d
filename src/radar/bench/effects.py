"""A fit's offsets and preferences as tables, with what to collect where there is no answer."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from radar.bench.agreement import MIN_OUTPUTS
from radar.bench.fit import MODELS_FOR_SLOPES, Fit, Solution, Verdicts, columns, term
from radar.bench.intervals import (
    LEVEL,
    Flags,
    Floats,
    Ints,
    frame,
    holm,
    mean_by,
    p_value,
    quantile,
    ratio,
)
from radar.evidence.tasks import Task
from radar.outcome import listing

BRIDGE = "Have a second judge grade the same outputs on about 10% of the items."
_WHOSE = {"self": "its own model", "lab": "another model of its lab"}


def tilts(v: Verdicts) -> Floats:
    """The usual measure of strictness: each judge's mean live score less the mean of all."""
    score = v.score[v.live]
    return mean_by(v.judge[v.live], score, len(v.judges)) - (score.mean() if len(score) else np.nan)


def offsets(fit: Fit) -> pl.DataFrame:
    """Per judge: its offset (positive is lenient), its group of linked judges, its shared items."""
    v, linked = fit.verdicts, np.bincount(fit.group)[fit.group] > 1
    offset = term("offset", v)
    estimate = np.where(linked, fit.effects[offset], np.nan)
    variance = fit.covariance.diagonal()[offset].clip(0)
    variance += fit.effects[term("stretch", v)] ** 2 * fit.step_variance
    # Judges that have agreed on a few outputs may still differ on the next.
    unseen = 0.5 if fit.scale.binary else fit.scale.points(2)
    shared = np.bincount(v.judge[fit.shared], minlength=len(v.judges))
    variance = np.fmax(variance, ratio(np.asarray(unseen), shared) ** 2)
    half = quantile(fit.df[offset]) * np.sqrt(variance)

    def note(judge: int) -> str | None:
        peers = [name for name, g in zip(v.judges, fit.group, strict=True) if g == fit.group[judge]]
        if len(v.judges) == 1:
            return f"One judge has nobody to be compared with. {BRIDGE}"
        if len(peers) == 1:
            return f"It shares no output with another judge. {BRIDGE}"
        if len(peers) < len(v.judges):
            return f"Measured among {listing(peers)} only, who share no output with the rest."
        if np.isnan(half[judge]):
            return "It shares too few independent items with other judges for an interval."
        return None

    return frame(
        judge=v.judges,
        offset=estimate,
        low=estimate - half,
        high=estimate + half,
        tilt=tilts(v),
        p_adjusted=holm(p_value(estimate, variance, fit.df[offset])),
        shared_items=_items(v, fit.shared),
        group=fit.group.astype(int) + 1,
        note=[note(judge) for judge in range(len(v.judges))],
    )


def preferences(fit: Solution) -> pl.DataFrame:
    """Self and same-lab preference: pooled (judge null), then for each judge that met its kin."""
    v, tables = fit.verdicts, []
    for (kind, whose), related, pooled in zip(
        _WHOSE.items(), (v.own, v.sibling), fit.pooled, strict=True
    ):
        items = _items(v, related)
        judges = np.flatnonzero(items)
        places = columns(kind, v)[judges]
        weights = np.vstack([pooled, np.eye(len(pooled))[places]])
        known = np.r_[True, fit.measured[places]]
        estimate = np.where(known, weights @ fit.effects, np.nan)
        variance = ((weights @ fit.covariance) * weights).sum(axis=1).clip(0)
        clusters = len(np.unique(v.cluster[related]))
        df = np.r_[clusters - 1 if clusters > 1 else np.nan, fit.df[places]]
        half = quantile(df) * np.sqrt(variance)
        p = p_value(estimate, variance, df)
        unknown = (
            "It cannot be told apart from strictness, quality or another judge's preference. "
            "Have a judge from an unrelated lab grade this model and others on the same items."
            if len(judges)
            else f"No judge is known to have graded {whose}."
        )
        thin = "It rests on too few independent items for an interval."
        blunt = (
            "With two models, a judge that spreads scores wider looks partial to the better one."
            if len(v.models) < MODELS_FOR_SLOPES
            else None
        )
        tables.append(
            frame(
                kind=[kind] * len(weights),
                judge=[None, *(v.judges[judge] for judge in judges)],
                estimate=estimate,
                low=estimate - half,
                high=estimate + half,
                p_adjusted=np.r_[p[0], holm(p[1:])],
                items=np.r_[len(np.unique(v.item[related])), items[judges]],
                note=[
                    unknown if np.isnan(e) else thin if np.isnan(h) else blunt
                    for e, h in zip(estimate, half, strict=True)
                ],
            )
        )
    return pl.concat(tables)


def tastes(fit: Fit) -> pl.DataFrame:
    """How far above its peers a judge puts an unrelated model, where that is marked."""
    v, (models, judges) = fit.verdicts, np.nonzero(fit.taste)
    return frame(
        judge=[v.judges[judge] for judge in judges],
        model=[v.models[model] for model in models],
        estimate=fit.taste[models, judges],
    )


def _items(v: Verdicts, chosen: Flags) -> Ints:
    """On how many items each judge gave one of the chosen verdicts."""
    pairs = pl.Series(v.item[chosen] * len(v.judges) + v.judge[chosen]).unique().to_numpy()
    return np.bincount(pairs % len(v.judges), minlength=len(v.judges))


WEAK = 0.25  # a rank correlation that is surely below this tells little
NO_SCORE = 0.1
LEAN = 0.6  # of decided comparisons, for one position
OFFSET, FAVOUR = 0.5, 0.2  # in points of a 1-10 scale
FAVOUR_IN_WINS = 0.03

# No correction repairs these. Of the rest, a taste is diluted by the panel, and the others are
# removed from scores or cancel over both orders.
SERIOUS = ("people", "peers", "constant", "flips", "silent")
LIKINGS = ("self", "lab", "self_wins", "lab_wins")


def concerns(frames: Mapping[str, pl.DataFrame], tasks: Mapping[str, Task]) -> pl.DataFrame:
    """One row for each rule that a judge breaks on a task, with the figure that breaks it."""
    c, judges, position = pl.col, frames["judges"], frames["position"]
    points = {name: task.scale.points(1) for name, task in tasks.items()}
    point = c("task").replace_strict(points, default=None, return_dtype=pl.Float64)
    sure = c("p_adjusted") < LEVEL
    # A provider's outage or an expired key is no fault of the judge, and the next run mends it.
    unusable = c("undetermined") - c("outages")
    silence = unusable / (c("judged") + unusable)
    mute = (unusable >= 5) | ((c("judged") == 0) & (unusable > 0))
    # Of two judges that disagree, neither can be blamed; and people outrank peers.
    outvoted = (c("peers").count().over("task", "compares") > 2) & c("people").is_null()
    alone_in_that = (c("same_score").min().over("task") < 0.9) & (c("judged") >= MIN_OUTPUTS)
    # Where most outputs pass, a judge like the others passes a short run of them by chance.
    usual = c("same_score").filter(c("same_score") <= 0.99).mean().over("task")
    alone_in_that &= usual ** c("judged") < 0.001
    steady = c("consistent_rate")
    flipping = (steady < 0.5) & (c("both_orders") >= MIN_OUTPUTS)
    offsets, offset = frames["offsets"], c("offset")
    turned = c("task").is_in([name for name, task in tasks.items() if task.lower_is_better])
    kindness = pl.when(turned).then(-offset).otherwise(offset)

    rules = [
        ("people", judges, c("people"), c("people_high") < WEAK),
        ("peers", judges, c("peers"), outvoted & (c("peers_high") < WEAK)),
        ("constant", judges, c("same_score"), alone_in_that & (c("same_score") > 0.99)),
        ("flips", position, 1 - steady, flipping),
        ("silent", judges, silence, mute & (silence > NO_SCORE)),
        ("first", position, c("lean"), (c("lean") > LEAN) & (c("low") > 0.5)),
        ("second", position, 1 - c("lean"), (c("lean") < 1 - LEAN) & (c("high") < 0.5)),
        ("lenient", offsets, offset, sure & (kindness > OFFSET * point)),
        ("strict", offsets, offset, sure & (kindness < -OFFSET * point)),
        ("taste", frames["tastes"], c("estimate"), pl.lit(True)),
        ("twin", judges, pl.lit(None), c("twin").is_not_null()),
    ]
    for kind in ("self", "lab"):
        matters = sure & (c("kind") == kind) & c("judge").is_not_null()
        size = c("estimate").abs()
        rules += [
            (kind, frames["preference"], c("estimate"), matters & (size > FAVOUR * point)),
            (
                f"{kind}_wins",
                frames["pair_preference"],
                c("estimate"),
                matters & (size > FAVOUR_IN_WINS),
            ),
        ]
    return pl.concat(
        table.filter(broken).select(
            "task",
            "judge",
            kind=pl.lit(kind),
            value=value.cast(pl.Float64),
            serious=kind in SERIOUS,
        )
        for kind, table, value, broken in rules
    )
