"""Scores on people's scale, from a random sample of their labels and the judges' scores (PPI++)."""

import dataclasses

import numpy as np
import polars as pl

from radar.stats import intervals
from radar.stats.agreement import output_means
from radar.stats.fit import Fit
from radar.stats.intervals import Floats, Ints, frame, means
from radar.stats.verdicts import representatives
from radar.tasks import Scale

MIN_LABELS = 20


def calibrate(fit: Fit, human: Floats) -> pl.DataFrame:
    """One row a model. `human` is people's mean score of each output, NaN where there is none."""
    v = fit.verdicts
    one = representatives(v.output)
    outputs = frame(
        model=v.model[one], item=v.item[one], cluster=v.cluster[one], f=output_means(fit), y=human
    )
    f, y = pl.col("f"), pl.col("y")
    items = (
        outputs.drop_nulls("f")
        .filter(y.is_not_null() | (y.count().over("model", "item") == 0))
        .group_by("model", "item", maintain_order=True)
        .agg(f.mean(), y.mean(), pl.col("cluster").first())
        .sort("model", maintain_order=True)
    )
    rows = [
        {"model": v.models[part["model"][0]]}
        | ppi(part["y"].to_numpy(), part["f"].to_numpy(), part["cluster"].to_numpy(), fit.scale)
        for part in items.partition_by("model")
    ]
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


def ppi(human: Floats, judged: Floats, cluster: Ints, scale: Scale) -> dict[str, object]:
    """People's mean over all items, from their labels on some (the rest are NaN)."""
    labelled = ~np.isnan(human)
    y, f, g = human[labelled], judged[labelled], judged[~labelled]
    n = len(y)
    if n < MIN_LABELS:
        need = f"Uncalibrated: people need to label {MIN_LABELS - n} more of its items, at random."
        return {"labels": n, "note": need}

    def mean(values: Floats, rows: intervals.Flags) -> intervals.Means:
        return means(np.zeros(len(values), np.intp), values, cluster[rows], (1, cluster.max() + 1))

    weight, note = 0.0, None
    if len(g) > 1 and np.ptp(judged) > 1e-9 * (scale.high - scale.low):
        weight = np.clip(np.cov(y, f)[0, 1] / ((1 + n / len(g)) * judged.var(ddof=1)), 0, 1)
        if abs(f.mean() - g.mean()) > 4 * judged.std() * np.sqrt(1 / n + 1 / len(g)):
            note = "The labelled items score unlike the rest: were they a random sample?"
    found = mean(y - weight * f, labelled)
    estimate, errors, freedom = found.mean, found.errors, found.freedom
    if weight:
        rest = mean(weight * g, ~labelled)
        estimate = estimate + rest.mean
        errors = errors * np.sqrt((n - 1) / (n - 2)) + rest.errors
        freedom = np.minimum(freedom, n - 2)
        # Judges that matched every label so far may yet miss: that counts as constant data.
        found = min(found, mean(y - f, labelled), key=lambda m: m.variance[0])
    found = dataclasses.replace(found, mean=estimate, freedom=freedom)
    variance = errors.power(2).sum(axis=1)
    if scale.binary:
        # Disagreements are rare events here, so one more than was seen is allowed for.
        low, high = intervals.wilson(found, variance + (weight / n) ** 2)
    else:
        low, high = intervals.bounded(found, variance, scale.low, scale.high)
    score = np.clip(estimate[0], scale.low, scale.high)
    return {"score": score, "low": low[0], "high": high[0], "labels": n, "note": note}
