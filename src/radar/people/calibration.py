"""People's scale for every model, gap and output, from their labels on a random sample.

An output counts with its label, or else with the label predicted for it. The first fit shrinks each
model's own effect. That gives good estimates, but partly believes judges who favour one model.
So an interval or a test must also pass in a second fit, where that effect is free.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from radar.bench import intervals
from radar.bench.board import best_first, rivals_of
from radar.bench.intervals import LEVEL, Floats, Ints, dense, frame, ratio, representatives
from radar.bench.within import adder
from radar.evidence.tasks import Scale
from radar.people.regression import Posterior, Predictors, regress

MIN_LABELS = 30
EFFECTIVE_TERMS = 10  # about how many coefficients the fit has, after shrinking
WEAKEST = 0.15  # the lowest correlation of a panel with people in the published sets


@dataclass(frozen=True)
class Calibration:
    """Both fits. An entry is one model on one item: the mean of its outputs there."""

    data: Predictors
    scale: Scale
    fits: tuple[Posterior, Posterior]
    #: Per output: the shrunk fit's prediction, for labelled ones too.
    predicted: Floats
    #: Per model: its labelled outputs.
    labels: Ints
    #: Per entry, in order of model and item.
    model: Ints
    item: Ints
    cluster: Ints
    #: Per entry: its value by the shrunk fit, by the free fit, and by inverse-probability weights.
    values: Floats
    #: Per entry: how much of each coefficient's error, its cluster's and the noise it takes on.
    by_coefficient: sparse.csr_array
    by_cluster: Floats
    by_noise: Floats
    #: The clusters that have labels, and each one's sum of their predictors.
    seen: Ints
    totals: Floats

    @classmethod
    def of(cls, data: Predictors, scale: Scale) -> "Calibration":
        """From at least MIN_LABELS labelled outputs, or from labels on them all."""
        labelled = np.isfinite(data.human)
        x, y = data.x[labelled].toarray(), data.human[labelled]
        seen, cluster = np.unique(data.cluster[labelled], return_inverse=True)
        # A floor on the noise: labels that are mostly equal may hide a rare exception of half the
        # scale. For pass/fail it allows for two, as Agresti and Coull's interval does.
        same = max(np.unique(y, return_counts=True)[1].max() - 1, 1e-6) / (len(y) - 1)
        least = (2 if scale.binary else same * (scale.high - scale.low) ** 2 / 4) / len(y)
        centre = y.mean()
        fits = regress(x, y - centre, cluster, data.priors(), data.columns("model"), least)
        totals = adder(cluster, np.ones(len(y))) @ x

        def predict(fit: Posterior) -> tuple[Floats, Floats]:
            plain = centre + data.x @ fit.coefficients
            effect = np.zeros(data.cluster.max() + 1)
            effect[seen] = fit.gain * np.bincount(cluster, y - plain[labelled])
            return plain, plain + effect[data.cluster]

        (_, shrunk), (plain, free) = map(predict, fits)
        labels = np.bincount(data.model[labelled], minlength=len(data.models))
        weight = ratio(np.bincount(data.model), labels)[data.model]
        values = np.column_stack([shrunk, free, plain])
        values[labelled] = y[:, None]
        values[labelled, 2] += ((weight - 1) * (data.human - plain))[labelled]

        entry = dense(data.model * (data.item.max() + 1) + data.item)
        share, one = 1 / np.bincount(entry)[entry], representatives(entry)
        # A label is not corrected, so the strictness of whoever gave it is part of its error.
        people = sparse.diags_array(1.0 * data.columns("person"))
        exposure = adder(entry, share * ~labelled) @ data.x - adder(entry, share) @ data.x @ people
        return cls(
            data=data,
            scale=scale,
            fits=fits,
            predicted=shrunk,
            labels=labels,
            model=data.model[one],
            item=data.item[one],
            cluster=data.cluster[one],
            values=np.asfortranarray(adder(entry, share) @ values),
            by_coefficient=sparse.csr_array(exposure),
            by_cluster=np.asarray(np.bincount(entry, share * ~labelled), float),
            by_noise=np.asarray(np.bincount(entry, share**2 * ~labelled), float),
            seen=seen,
            totals=totals,
        )

    @property
    def outputs(self) -> Floats:
        """Each output's label, or else the one predicted for it.

        Errors in the coefficients cancel in a model's mean, but not in one output. So this keeps
        the panel's order of the outputs, except as far as the labels show a better one.
        """
        human, panel = self.data.human, self.data.panel
        labelled = np.isfinite(human)
        y, centre = human[labelled] - human[labelled].mean(), self.predicted.mean()
        if not y.std() > 0:
            return np.where(labelled, human, human[labelled][0])
        slope = np.mean((self.predicted - centre) * panel)
        rest = self.predicted - centre - slope * panel
        # Where most labels are the top score, the few others carry all that can be learnt.
        effective = 2 * len(y) / max(np.mean(y**4) / y.var() ** 2 - 1, 2)
        error = EFFECTIVE_TERMS * np.var(y - slope * panel[labelled]) / effective
        trust = ratio(rest.var(), rest.var() + error + 1e-12)
        # A slope under the weakest usual one is taken for chance, by up to two standard errors.
        slope += np.clip(WEAKEST * y.std() - slope, 0, 2 * y.std() / np.sqrt(len(y)))
        predicted = centre + slope * panel + trust * rest
        return np.where(labelled, human, predicted.clip(self.scale.low, self.scale.high))

    def scores(self) -> pl.DataFrame:
        """A row a model, in the order of their names. One with no label has no interval."""
        everything = np.arange(len(self.model))
        found = self._estimate(self.model, len(self.labels), everything)
        return found.select(
            pl.when(pl.Series(self.labels > 0)).then(pl.col("low", "high")),
            "items",
            "least_variance",
            model=pl.Series(self.data.models),
            score="estimate",
            labels=pl.Series(self.labels),
        )

    def gaps(self, scores: pl.DataFrame, lower_is_better: bool) -> pl.DataFrame:
        """For two or more models' `scores`: `model` less `other`, in the pairs of `board.gaps`."""
        ranked = best_first(scores, lower_is_better)["model"].to_list()
        starts = np.searchsorted(self.model, np.arange(len(self.labels) + 1))
        order = np.searchsorted(self.data.models, ranked)
        entries = [np.arange(starts[m], starts[m + 1]) for m in order]
        sides, plus, minus = [], [], []
        for i, own in enumerate(entries[:-1]):
            mine = np.full(self.item.max() + 1, -1)
            mine[self.item[own]] = own
            for j in rivals_of(i, len(ranked)):
                met = mine[self.item[entries[j]]]
                sides.append((i, j))
                plus.append(met[met >= 0])
                minus.append(entries[j][met >= 0])
        group = np.repeat(np.arange(len(sides)), [len(shared) for shared in plus])
        pairs = self._estimate(group, len(sides), np.concatenate(plus), np.concatenate(minus))
        known = pl.Series(self.labels[order[np.array(sides)]].all(axis=1))
        pairs = pairs.rename({"estimate": "gap"}).with_columns(
            pl.when(known).then(pl.col("low", "high", "p", "p_free")),
            model=pl.Series([ranked[i] for i, _ in sides]),
            other=pl.Series([ranked[j] for _, j in sides]),
        )
        holm = intervals.holm(pairs["p"].to_numpy(), math.comb(len(ranked), 2))
        adjusted = pl.Series(np.maximum(holm, pairs["p_free"].to_numpy()), nan_to_null=True)
        ahead = pl.when((pl.col("gap") > 0) != lower_is_better).then("model").otherwise("other")
        return pairs.with_columns(p_adjusted=adjusted, better=pl.when(adjusted < LEVEL).then(ahead))

    def _estimate(
        self, group: Ints, groups: int, plus: Ints, minus: Ints | None = None
    ) -> pl.DataFrame:
        """Each group's mean of entries, or of differences between them, with an interval and tests.

        `group` is sorted. `least_variance` is the variance with every output labelled.
        """
        span, clusters = self.scale.high - self.scale.low, self.cluster.max() + 1
        ends = (self.scale.low, self.scale.high) if minus is None else (-span, span)
        sizes = np.bincount(group, minlength=groups)
        share, starts = 1 / sizes[group], np.r_[0, sizes.cumsum()]

        def averaging(weight: Floats | int, column: Ints, width: int) -> sparse.csr_array:
            return sparse.csr_array((share * weight, column, starts), (groups, width), copy=True)

        def each(values: Floats, sign: int = -1) -> Floats:
            return values[plus] if minus is None else values[plus] + sign * values[minus]

        exposure = (averaging(1, plus, len(self.model)) @ self.by_coefficient).toarray()
        if minus is not None:
            exposure -= (averaging(1, minus, len(self.model)) @ self.by_coefficient).toarray()
        noisy = ratio(np.bincount(group, each(self.by_noise, 1), groups), sizes**2)
        cluster = self.cluster[plus]
        by_cluster = averaging(each(self.by_cluster), cluster, clusters)
        by_cluster.eliminate_zeros()
        by_cluster.sum_duplicates()
        values = [each(v) for v in self.values.T]
        shrunk, weighted = (
            intervals.means(group, v, cluster, by_cluster.shape) for v in values[::2]
        )
        free = replace(shrunk, mean=ratio(np.bincount(group, values[1], groups), sizes))
        spread = shrunk.variance

        def variance(fit: Posterior) -> Floats:
            effect_variance = np.full(clusters, fit.cluster_variance)
            effect_variance[self.seen] = fit.gain
            w = exposure - by_cluster[:, self.seen] @ (fit.gain[:, None] * self.totals)
            missed = fit.noise * (noisy + by_cluster.power(2) @ effect_variance)
            strictness = exposure @ (fit.coefficients * self.data.columns("person"))
            # What predictions miss counts twice: in their error, and in the spread over items.
            errors = ((w @ fit.covariance) * w).sum(axis=1) + 2 * missed + strictness**2
            return np.asarray(spread + errors)

        variances = list(map(variance, self.fits))
        # The fits take all labels to be equally noisy. These models' own residuals may say more.
        inflation = np.fmax(ratio(weighted.variance, variances[1]), 1)
        df = np.minimum(weighted.df, self.labels.sum() - 2)
        low, high, p = np.empty((3, 2, groups))
        for k, found in enumerate(replace(f, df=df) for f in (shrunk, free)):
            total = variances[k] * inflation
            low[k], high[k] = intervals.bounded(found, total, *ends)
            signs = intervals.against_zero(found, total, span)
            p[k] = np.where(
                total > (1e-9 * span) ** 2, intervals.p_value(found.mean, total, df), signs
            )
        return frame(
            estimate=shrunk.mean.clip(*ends),
            low=low.min(axis=0),
            high=high.max(axis=0),
            p=p[0],
            p_free=np.where(shrunk.mean * free.mean > 0, p[1], np.maximum(p[1], 1)),
            items=sizes,
            least_variance=spread + self.fits[0].noise * noisy,
        )
