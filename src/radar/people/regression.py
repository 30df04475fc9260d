"""The Bayesian regression that predicts people's label of an output.

    label = a + b·panel + Σ w[judge]·(z[judge] − panel) + c·strength + d·ease + e·length
            + u[model] + strictness[person] + cluster + noise

`z` is a judge's score less its offset, and `panel` their mean, which stands in for a missing one.
`strength` and `ease` are the means of `panel` by model and by item. All are standardised.

With noise of variance σ², a coefficient's prior variance is (sd·σ)², and a cluster's is λσ². Few
labels cannot tell the sds or λ, so the fit is averaged over a grid of them by marginal likelihood.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from radar.bench.intervals import Flags, Floats, Ints, codes, mean_by, standardised
from radar.bench.within import adder

FLAT = 100.0  # a prior sd that leaves a term free
# The prior sds to try for each term. The judges' is divided among them, so that a large panel is
# no easier to overfit.
PRIORS = {
    "intercept": (FLAT,),
    "panel": (2.0,),
    "judge": (0.1, 0.7),
    "strength": (0.05, 0.3),
    "ease": (0.1,),
    "length": (0.02, 0.3),
    "unjudged": (0.5,),
    "model": (0.05, 0.12, 0.3, 0.8),
    "person": (0.1, 0.7),
}
CLUSTER_VARIANCES = (0.0, 0.1, 0.4, 1.6, 6.4)  # λ, for intraclass correlations from 0 to 0.86
NEGLIGIBLE = 0.02  # a grid point with less than this share of the best likelihood is dropped
LABELS_FOR_STRICTNESS = 5  # with fewer, a person's strictness is left in the noise


@dataclass(frozen=True)
class Predictors:
    """A row of `x` for each output. `terms` names the kind of each column, as in PRIORS."""

    models: list[str]
    model: Ints
    item: Ints
    cluster: Ints
    x: sparse.csr_array
    terms: list[str]
    panel: Floats
    #: People's mean label, or NaN.
    human: Floats

    @classmethod
    def of(cls, outputs: pl.DataFrame, scores: pl.DataFrame, labels: pl.DataFrame) -> "Predictors":
        """`outputs` has `model`, `item`, `cluster` and `length`. The judges' `scores` and people's
        `labels` have a `score`, a `rater` counted from 0, and an `output`, a row of `outputs`.
        """
        n = len(outputs)
        model, models = codes(outputs["model"])
        item = cluster = codes(outputs["item"])[0]
        if not outputs["cluster"].equals(outputs["item"]):
            cluster = codes(outputs.select(pl.col("cluster").min().over("item")).to_series())[0]

        output, judge = scores["output"].to_numpy(), scores["rater"].to_numpy()
        z = standardised(scores["score"].to_numpy())
        mean = mean_by(output, z, n)
        panel, known = standardised(mean), np.isfinite(mean)

        voted, person = labels["output"].to_numpy(), labels["rater"].to_numpy()
        human = mean_by(voted, labels["score"].to_numpy(), n)
        columns = {
            "intercept": np.ones(n),
            "panel": panel,
            "strength": standardised(mean_by(model[known], panel[known], len(models))[model]),
            "ease": standardised(mean_by(item, panel)[item]) * (len(models) > 1),
            "length": standardised(np.log(outputs["length"].to_numpy())).clip(-3, 3),
            "unjudged": 1.0 * ~known,
        }
        blocks = {name: sparse.csr_array(x[:, None]) for name, x in columns.items() if x.any()}
        if judge.max():
            blocks["judge"] = _sparse(output, judge, z - mean[output], n)
        if len(models) > 1:
            blocks["model"] = _sparse(np.arange(n), model, np.ones(n), n)
        if len(person) and person.max():
            shares = _sparse(voted, person, 1 / np.bincount(voted)[voted], n)
            shares = shares[:, np.bincount(person) >= LABELS_FOR_STRICTNESS]
            # Centred, so that an unlabelled output is predicted for the usual mix of people.
            labelled = np.isfinite(human)
            usual = sparse.csr_array(shares.sum(axis=0)[None, :] / labelled.sum())
            mix = shares - sparse.csr_array(1.0 * labelled[:, None]) @ usual
            if mix.nnz and abs(mix).max() > 1e-9:
                blocks["person"] = mix
        terms = [name for name, block in blocks.items() for _ in range(block.shape[1])]
        x = sparse.hstack(list(blocks.values()), format="csr")
        return cls(models, model, item, cluster, x, terms, panel, human)

    def columns(self, term: str) -> Flags:
        return np.asarray(np.array(self.terms) == term)

    def priors(self) -> list[Floats]:
        """Every combination of the prior sds, each with an sd for every column."""
        names, term, counts = np.unique(self.terms, return_inverse=True, return_counts=True)
        shared = np.where(names == "judge", counts**-0.5, 1)
        grid = itertools.product(*(PRIORS[name] for name in names))
        return [(np.array(sds) * shared)[term] for sds in grid]


def _sparse(row: Ints, column: Ints, value: Floats, rows: int) -> sparse.csr_array:
    return sparse.csr_array((value, (row, column)), shape=(rows, column.max() + 1))


@dataclass(frozen=True)
class Posterior:
    """`covariance` is that of the `coefficients`, `noise` is σ², and `cluster_variance` is λ.

    A cluster's effect is its `gain` times the sum of its residuals, with variance `gain` × σ².
    """

    coefficients: Floats
    covariance: Floats
    noise: float
    cluster_variance: float
    gain: Floats


def regress(
    x: Floats, y: Floats, cluster: Ints, priors: Sequence[Floats], free: Flags, least_noise: float
) -> tuple[Posterior, Posterior]:
    """The fit, and the same with the columns in `free` not shrunk.

    Each of `priors` has an sd for every column. `cluster` counts from 0.
    """
    both = np.column_stack([x, y])
    sizes = np.bincount(cluster)
    totals = adder(cluster, np.ones(len(y))) @ both
    products = both.T @ both

    gains = [variance / (1 + variance * sizes) for variance in CLUSTER_VARIANCES]
    moments = [products - totals.T @ (gain[:, None] * totals) for gain in gains]

    grid = list(itertools.product(range(len(gains)), priors))
    likelihood, noise = np.empty((2, len(grid)))
    for point, (k, sd) in enumerate(grid):
        # The factor's last entry is the root of the penalised sum of squares.
        root = np.linalg.cholesky(moments[k] + np.diag([*sd**-2.0, least_noise])).diagonal()
        volume = np.log(root[:-1] * sd).sum() + np.log1p(CLUSTER_VARIANCES[k] * sizes).sum() / 2
        likelihood[point] = -volume - (len(y) - 1) * np.log(root[-1])
        noise[point] = max(root[-1] ** 2 / (len(y) - 1), least_noise)
    weights = np.exp(likelihood - likelihood.max())
    kept = np.flatnonzero(weights > NEGLIGIBLE)
    weights, noise = weights[kept] / weights[kept].sum(), noise[kept]
    chosen = [grid[point][0] for point in kept]

    def average(unshrunk: Flags) -> Posterior:
        fits, covariance = np.empty((len(kept), len(free))), np.zeros((len(free), len(free)))
        for n, (k, sd) in enumerate(grid[point] for point in kept):
            penalty = np.diag(np.where(unshrunk, FLAT, sd) ** -2.0)
            inverse = np.linalg.inv(moments[k][:-1, :-1] + penalty)
            fits[n] = inverse @ moments[k][:-1, -1]
            covariance += weights[n] * noise[n] * inverse
        apart = fits - weights @ fits
        return Posterior(
            coefficients=weights @ fits,
            covariance=covariance + (weights * apart.T) @ apart,
            noise=float(weights @ noise),
            cluster_variance=float(weights @ np.take(CLUSTER_VARIANCES, chosen)),
            gain=weights @ np.take(gains, chosen, axis=0),
        )

    return average(np.zeros_like(free)), average(free)
