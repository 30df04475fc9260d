"""How far judges agree with each other and with people, and how far one of them moves a score."""

import numpy as np
import polars as pl
from scipy import sparse

from radar.stats.fit import Fit
from radar.stats.intervals import Floats, Ints, Z, frame, ratio
from radar.stats.verdicts import Verdicts, dense, representatives

MIN_OUTPUTS = 20
TWIN = 0.98


def alpha(output: Ints, score: Floats) -> float | None:
    """Krippendorff's interval alpha; None unless shared outputs have differing scores."""
    paired = np.bincount(output)[output] > 1
    output, score = dense(output[paired]), score[paired]
    if not len(score) or np.ptp(score) == 0:
        return None
    n = np.bincount(output)
    inside = np.bincount(output, (score - (np.bincount(output, score) / n)[output]) ** 2)
    return float(1 - (inside * n / (n - 1)).sum() / len(score) / score.var(ddof=1))


def _rank_correlation(other: str) -> pl.Expr:
    """Spearman's correlation of `score` with `other`, over the outputs that have both."""
    known = pl.col(other).is_not_null()
    ranks = (pl.col(name).round(9).filter(known).rank() for name in ("score", other))
    return pl.when(known.sum() >= MIN_OUTPUTS).then(pl.corr(*ranks).fill_nan(None))


def upper_bound(correlation: pl.Expr, outputs: pl.Expr) -> pl.Expr:
    """The top of a rank correlation's 95% interval, by Fisher's transformation."""
    return (correlation.arctanh() + Z * (1.06 / (outputs - 3)).sqrt()).tanh()


def judges(fit: Fit, human: Floats) -> pl.DataFrame:
    """Per judge: how its live scores follow its peers' and `human`, people's mean by output."""
    v = fit.verdicts
    output, corrected = v.output[v.live], fit.corrected[v.live]
    peers = ratio(
        np.bincount(output, corrected)[output] - corrected, np.bincount(output)[output] - 1
    )
    rows = frame(judge=v.judge[v.live], score=v.score[v.live], peers=peers, people=human[output])
    score, people = pl.col("score"), pl.col("people")
    table = rows.group_by("judge").agg(
        mean=score.mean(),
        same_score=score.unique_counts().max() / pl.len(),
        peers=_rank_correlation("peers"),
        shared=pl.col("peers").count(),
        people=_rank_correlation("people"),
        labelled=people.count(),
        # Outputs on which people are evenly split are neither a pass nor a fail.
        false_pass=pl.when(fit.scale.binary).then(score.filter(people < 0.5).mean()),
        false_fail=pl.when(fit.scale.binary).then(1 - score.filter(people > 0.5).mean()),
    )
    return table.sort("judge").with_columns(
        twin=pl.lit(pl.Series(_twins(v), dtype=pl.String)).gather("judge"),
        judge=pl.lit(pl.Series(v.judges)).gather("judge"),
    )


def _twins(v: Verdicts) -> list[str | None]:
    """For each judge, the first other judge whose scores are all but a copy of its own."""
    met, score = (
        sparse.csr_array((value, (v.output, v.judge)))
        for value in (np.ones(len(v.score)), v.score - v.score.mean())
    )
    n, total = (met.T @ met).toarray(), (score.T @ met).toarray()
    spread = (n * (score.power(2).T @ met).toarray() - total**2).round(6)
    together = n * (score.T @ score).toarray() - total * total.T
    alike = (ratio(together, np.sqrt((spread * spread.T).clip(0))) > TWIN) & (n >= 5 * MIN_OUTPUTS)
    np.fill_diagonal(alike, False)
    return [v.judges[row.argmax()] if row.any() else None for row in alike]


def panel(fit: Fit, human: Floats) -> dict[str, float | None]:
    """The panel as a whole: its agreement, its use of the scale's ends, and its match to people."""
    v = fit.verdicts
    output, score = v.output[v.live], v.score[v.live]
    means = frame(score=output_means(fit), people=human).drop_nulls("score")
    return {
        "alpha": alpha(output, score),
        "at_end": float(max((score == end).mean() for end in (fit.scale.low, fit.scale.high))),
        **means.select(
            people=_rank_correlation("people"),
            above_people=(pl.col("score") - pl.col("people")).mean(),
            labelled=pl.col("people").count(),
        ).row(0, named=True),
    }


def output_means(fit: Fit) -> Floats:
    """Each output's mean corrected live score."""
    v = fit.verdicts
    return ratio(np.bincount(v.output, fit.corrected * v.live), np.bincount(v.output, v.live))


def swing(fit: Fit) -> pl.DataFrame:
    """Per judge and model: how far that judge's verdicts move the score, raw and corrected."""
    v = fit.verdicts
    output, judge, model, item = (x[v.live] for x in (v.output, v.judge, v.model, v.item))
    output, shape = dense(output), (len(v.models), len(v.judges))
    n, one = np.bincount(output), representatives(output)
    entry = dense((model * (item.max() + 1) + item)[one])
    weight = 1 / np.bincount(entry)[entry]
    alone = n[output] == 1

    def by_pair(values: Floats) -> Floats:
        pair = model * shape[1] + judge
        total = np.bincount(pair, weight[output] * values, shape[0] * shape[1])
        return np.asarray(total, float).reshape(shape)

    def moved(score: Floats) -> Floats:
        mean = np.bincount(output, score) / n
        total, size = (
            np.bincount(model[one], x, shape[0])[:, None] for x in (weight * mean, weight)
        )
        lost = by_pair(
            np.where(alone, score, (score - mean[output]) / np.maximum(n[output] - 1, 1))
        )
        return ratio(total, size) - ratio(total - lost, (size - by_pair(alone * 1.0)).round(9))

    models, judges = met = np.nonzero(by_pair(np.ones(len(output))))
    return frame(
        judge=[v.judges[j] for j in judges],
        model=[v.models[m] for m in models],
        raw=moved(v.score[v.live])[met],
        corrected=moved(fit.corrected[v.live])[met],
    )
