"""How each pair of judges relates on the outputs that both scored.

A baseline for each pair, not for each judge against a panel mean, is what makes the watch
indifferent to who is absent, new or gone. Matrices are judge by peer.
"""

from dataclasses import dataclass

import numpy as np

from radar.stats.drift.alarm import LEAST_VARIANCE, Array, ratio

# Sums that add up over nights. WITHIN and BETWEEN are squares about, and of, each night's mean.
NIGHTS, N, SUM, WITHIN, WITHIN_CROSS, BETWEEN, BETWEEN_CROSS, GAP_SQUARED, AT_ENDS = range(9)
# How much two judges' slopes on quality may differ, before any data.
SLOPE_SD = 0.5
# A pair with few shared outputs borrows this many from the average pair.
BORROWED = 10


def sums(scores: Array) -> Array:
    """One night's sums, from an output by judge matrix with NaN for no score."""
    seen = (~np.isnan(scores)).astype(float)
    y = np.nan_to_num(scores)
    apart = 1 - np.eye(scores.shape[1])
    n, total = seen.T @ seen * apart, y.T @ seen * apart
    mean = ratio(total, n)
    between, between_cross = total * mean, total * mean.T
    within = (y * y).T @ seen * apart - between
    within_cross = y.T @ y * apart - between_cross
    gap_squared = ratio(squares(np.ones_like(n), within, within_cross) ** 2, n - 1)
    at_ends = (np.abs(scores - 5.5) > 4.49).T @ seen * apart
    squared = within, within_cross, between, between_cross, gap_squared
    return np.stack([n > 0, n, total, *squared, (at_ends + at_ends.T) / 2])


def squares(weight: Array, own: Array, cross: Array) -> Array:
    """The sum of squares of each pair's gap, `weight * judge - weight.T * peer`."""
    half: Array = weight * (weight * own - weight.T * cross)
    return np.asarray(np.maximum(half + half.T, 0))


@dataclass(frozen=True)
class Baseline:
    """What is usual for each pair."""

    n: Array
    mean: Array
    #: A judge's weight in the gap. The two weights sum to 2, and cancel the work's quality.
    weight: Array
    slope_sd: Array
    #: Variance of the gap on one output, and what a night's mean gap varies by beyond that.
    variance: Array
    excess: Array
    usual_n: Array
    #: Variance of the plain difference, and of its log on a night times the night's size.
    plain: Array
    tails: Array
    #: For each judge, the correlation of its gaps with two peers on one output.
    overlap: Array

    @classmethod
    def fit(cls, base: Array) -> "Baseline":
        n, nights, total = base[N], base[NIGHTS], base[SUM]
        mean, free = ratio(total, n), np.maximum(n - 1, 0)
        between = base[BETWEEN] - total * mean, base[BETWEEN_CROSS] - total * mean.T
        own, cross = base[WITHIN] + between[0], base[WITHIN_CROSS] + between[1]
        spread = ratio(own.sum(1), free.sum(1)) + LEAST_VARIANCE / 2
        covariance = ratio(cross, free)
        weight, slope_sd = _weights(covariance, spread, free)

        every = squares(weight, own, cross)
        pooled = ratio(every.sum(), free.sum())
        variance = np.maximum((every + BORROWED * pooled) / (free + BORROWED), LEAST_VARIANCE)
        by_night = ratio(squares(weight, *between), nights - 1)
        gaps = squares(np.ones_like(n), base[WITHIN], base[WITHIN_CROSS])
        usual = ratio(gaps, n - nights)
        tails = ratio(base[GAP_SQUARED] - gaps * usual, (nights - 1) * usual**2)
        return cls(
            n=n,
            mean=mean,
            weight=weight,
            slope_sd=slope_sd,
            variance=variance,
            # A few nights may understate it.
            excess=np.maximum(by_night - variance, 0) * (1 + ratio(5, nights - 1)),
            usual_n=ratio(n, nights),
            plain=usual,
            tails=np.maximum(tails, 2),
            overlap=_overlap(weight, covariance, spread, n > 1),
        )


def _weights(covariance: Array, spread: Array, free: Array) -> tuple[Array, Array]:
    """Compare two judges' slopes by how each follows the others.

    Regressing their gap on their own mean would take a noisy judge for a steep one. With few
    outputs, or no third judge, the slopes stay near equal and the doubt is returned.
    """
    met = free > 0
    thirds = met.astype(float) @ met
    follows = np.maximum((covariance * np.sqrt(free)) @ np.sqrt(free), 0)
    both = follows + follows.T
    difference = 2 * ratio(follows - follows.T, both)
    paths = np.sqrt(free) @ np.sqrt(free)
    third_spread = ratio((met * spread) @ met, thirds)
    strength = ratio(ratio(both, 2 * paths) ** 2, third_spread * (spread + spread[:, None]) / 2)
    precision = ratio(paths, thirds) * strength / (2 - 2 * np.minimum(np.sqrt(strength), 0.9))
    doubt = 1 / (precision + SLOPE_SD**-2)
    return 1 - np.clip(difference * precision * doubt, -1.6, 1.6) / 2, np.sqrt(doubt)


def _overlap(weight: Array, covariance: Array, spread: Array, met: Array) -> Array:
    """From the variance of a judge's summed gaps against the sum of their variances."""
    full = np.where(met, covariance, ratio(covariance.sum(), met.sum()))
    np.fill_diagonal(full, spread)
    contrast = np.diag((weight * met).sum(1)) - weight.T * met
    together = ((contrast @ full) * contrast).sum(1)
    alone = (squares(weight, spread[:, None], full) * met).sum(1)
    return np.asarray(np.clip(ratio(ratio(together, alone) - 1, met.sum(1) - 1), 0.3, 1))
