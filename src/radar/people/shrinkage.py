"""A regression whose terms are shrunk as far as the data suggest.

    y = x β + cluster + noise,   β[k] ~ N(0, (sd[k] σ)²),   cluster ~ N(0, λ σ²),   noise ~ N(0, σ²)

Few labels cannot tell the prior sds or λ, so the fit is averaged over a grid of them, each point
weighed by its marginal likelihood.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radar.bench.intervals import Flags, Floats, Ints
from radar.bench.within import adder

FLAT = 100.0  # a prior sd that leaves a term free
CLUSTER_VARIANCES = (0.0, 0.1, 0.4, 1.6, 6.4)  # λ, for intraclass correlations from 0 to 0.86
NEGLIGIBLE = 0.02  # of the best point's likelihood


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
