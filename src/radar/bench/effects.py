"""A fit's offsets and preferences as tables, with what to collect where there is no answer."""

import numpy as np
import polars as pl

from radar.bench.fit import Fit
from radar.bench.intervals import (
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
from radar.bench.solve import MODELS_FOR_SLOPES, Solution, columns, term
from radar.bench.verdicts import Verdicts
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
