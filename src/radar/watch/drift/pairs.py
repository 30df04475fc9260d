"""How each pair of judges relates on the outputs that both scored. Matrices are judge by peer.

Judge j scores an output of quality q as y(j) = a(j) + b(j)·q + noise. The gap of a pair,

    g(j,k) = w(j,k)·y(j) - w(k,j)·y(k),   w(j,k) = 2·b(k) / (b(j) + b(k)),

holds no q, so harder work does not move it. A baseline for each pair, and not for each judge
against a panel mean, makes the watch indifferent to who is absent, new or gone.
"""

from dataclasses import dataclass

import numpy as np

from radar.watch.drift.alarm import LEAST_VARIANCE, Array, divide_or_zero

# The layers of an array of sufficient statistics, which add up over nights.
(
    NIGHTS,  # nights with a shared output
    N,  # shared outputs
    SUM,  # Σ y(j)
    WITHIN,  # Σ (y(j) - its mean that night)²
    WITHIN_CROSS,  # the same, as a product with the peer's deviation
    BETWEEN,  # n · (that mean)²
    BETWEEN_CROSS,  # n · that mean · the peer's
    FOURTH,  # (n - 1) · s⁴, where s² is the night's variance of y(j) - y(k)
    AT_ENDS,  # scores of 1 or 10, averaged over the two judges
) = range(9)
# The ends lie 4.5 from the middle. The hundredth is room for rounding in a rescaled score.
MIDDLE, TO_AN_END = 5.5, 4.49
# The prior sd of the relative difference in slope, δ = 2·(b(j) - b(k)) / (b(j) + b(k)).
SLOPE_SD = 0.5
# δ is held to slopes of 9 to 1. A weight is 1 - δ/2, so neither judge's falls below 0.2.
MOST_DELTA = 1.6
# A correlation is capped, since one of 1 would claim that the slopes are known exactly.
MOST_CORRELATION = 0.9
# Two gaps that share a judge correlate by 0.5 if judges are equally noisy. This floor on the
# estimate keeps a standard error from shrinking as if the gaps were independent.
LEAST_GAP_CORRELATION = 0.3
# A pair's variance is shrunk to that of all pairs, with this many prior degrees of freedom.
PRIOR_DF = 10
# A variance between m nights is often too low, and is raised by the factor 1 + this / (m - 1).
FEW_NIGHTS = 5


def sums(scores: Array) -> Array:
    """One night's sufficient statistics, from an output by judge matrix with NaN for no score."""
    seen = (~np.isnan(scores)).astype(float)
    y = np.nan_to_num(scores)
    apart = 1 - np.eye(scores.shape[1])
    n, total = seen.T @ seen * apart, y.T @ seen * apart
    mean = divide_or_zero(total, n)
    between, between_cross = total * mean, total * mean.T
    within = (y * y).T @ seen * apart - between
    within_cross = y.T @ y * apart - between_cross
    fourth = divide_or_zero(gap_squares(np.ones_like(n), within, within_cross) ** 2, n - 1)
    at_ends = (np.abs(scores - MIDDLE) > TO_AN_END).T @ seen * apart
    squares = within, within_cross, between, between_cross
    return np.stack([n > 0, n, total, *squares, fourth, (at_ends + at_ends.T) / 2])


def gap_squares(weight: Array, squares: Array, products: Array) -> Array:
    """Σ g² for each pair, from the judges' sums of squares and of products."""
    half: Array = weight * (weight * squares - weight.T * products)
    return np.asarray(np.maximum(half + half.T, 0))


@dataclass(frozen=True)
class Baseline:
    """What is usual for each pair."""

    n: Array
    nightly_n: Array
    #: The judge's mean score on the shared outputs.
    mean: Array
    #: w, and the posterior sd of δ.
    weight: Array
    slope_sd: Array
    #: Var(g) on one output, and what n·Var(a night's mean g) exceeds that by.
    variance: Array
    excess: Array
    #: Var(y(j) - y(k)) within a night, and n·Var(log of it): 2 for normal scores.
    unweighted_variance: Array
    kappa: Array
    #: For each judge, the correlation of its gaps with two peers on one output.
    gap_correlation: Array

    @classmethod
    def fit(cls, base: Array) -> "Baseline":
        n, nights, total = base[N], base[NIGHTS], base[SUM]
        mean, df = divide_or_zero(total, n), np.maximum(n - 1, 0)
        between = base[BETWEEN] - total * mean, base[BETWEEN_CROSS] - total * mean.T
        squares, products = base[WITHIN] + between[0], base[WITHIN_CROSS] + between[1]
        score_variance = divide_or_zero(squares.sum(1), df.sum(1)) + LEAST_VARIANCE / 2
        covariance = divide_or_zero(products, df)
        weight, slope_sd = _weights(covariance, score_variance, df)

        gaps = gap_squares(weight, squares, products)
        pooled = divide_or_zero(gaps.sum(), df.sum())
        variance = np.maximum((gaps + PRIOR_DF * pooled) / (df + PRIOR_DF), LEAST_VARIANCE)
        between_nights = divide_or_zero(gap_squares(weight, *between), nights - 1)
        excess = np.maximum(between_nights - variance, 0)

        differences = gap_squares(np.ones_like(n), base[WITHIN], base[WITHIN_CROSS])
        unweighted = divide_or_zero(differences, n - nights)
        kappa = divide_or_zero(
            base[FOURTH] - differences * unweighted, (nights - 1) * unweighted**2
        )
        return cls(
            n=n,
            nightly_n=divide_or_zero(n, nights),
            mean=mean,
            weight=weight,
            slope_sd=slope_sd,
            variance=variance,
            excess=excess * (1 + divide_or_zero(FEW_NIGHTS, nights - 1)),
            unweighted_variance=unweighted,
            kappa=np.maximum(kappa, 2),
            gap_correlation=_gap_correlation(weight, covariance, score_variance, n > 1),
        )


def _weights(covariance: Array, variance: Array, df: Array) -> tuple[Array, Array]:
    """w and the sd of δ, with third judges as instruments: b(j) / b(k) = Cov(j, l) / Cov(k, l).

    Regressing the gap on the pair's own mean would take a noisy judge for a steep one. With r the
    correlation of either judge with a third, δ has precision n·r² / (2·(1 - r)), and is shrunk to
    0 under its prior. So with few outputs, or no third judge, the weights stay near 1.
    """
    met = df > 0
    thirds = met.astype(float) @ met
    shared = np.sqrt(df) @ np.sqrt(df)
    with_thirds = np.maximum((covariance * np.sqrt(df)) @ np.sqrt(df), 0)
    both = with_thirds + with_thirds.T
    delta = 2 * divide_or_zero(with_thirds - with_thirds.T, both)
    variances = divide_or_zero((met * variance) @ met, thirds) * (variance + variance[:, None]) / 2
    r_squared = divide_or_zero(divide_or_zero(both, 2 * shared) ** 2, variances)
    r = np.minimum(np.sqrt(r_squared), MOST_CORRELATION)
    precision = divide_or_zero(shared, thirds) * r_squared / (2 - 2 * r)
    posterior_variance = 1 / (precision + SLOPE_SD**-2)
    shrunk = np.clip(delta * precision * posterior_variance, -MOST_DELTA, MOST_DELTA)
    return 1 - shrunk / 2, np.sqrt(posterior_variance)


def _gap_correlation(weight: Array, covariance: Array, variance: Array, met: Array) -> Array:
    """Solve Var(Σ g) = Σ Var(g) · (1 + (peers - 1)·r) for r, summing over a judge's peers."""
    full = np.where(met, covariance, divide_or_zero(covariance.sum(), met.sum()))
    np.fill_diagonal(full, variance)
    contrast = np.diag((weight * met).sum(1)) - weight.T * met
    of_sum = ((contrast @ full) * contrast).sum(1)
    summed = (gap_squares(weight, variance[:, None], full) * met).sum(1)
    r = divide_or_zero(divide_or_zero(of_sum, summed) - 1, met.sum(1) - 1)
    return np.asarray(np.clip(r, LEAST_GAP_CORRELATION, 1))
