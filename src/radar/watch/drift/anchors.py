"""One judge against its own earlier scores of the same frozen outputs.

Over m baseline nights each anchor has a mean score. Let v be the pooled variance about those means,
and b the variance of a night's mean deviation. Tonight's n deviations have mean d and variance s².

    anchors      d,                        se² = max(v·c / n, s² / n, b·c),   c = 1 + 1/m
    consistency  log((s² + 1) / (v·c + 1)),  se² = max(2, κ) / n

c allows for the baseline's own error. κ is n·Var(s²) / v² over the baseline, 2 for normal scores.
The 1 on both sides of the ratio keeps a few flips of a very steady judge from being an alarm.
"""

import math

import numpy as np

from radar.watch.drift.alarm import (
    ALERT,
    LEAST_VARIANCE,
    Array,
    Cusum,
    Limits,
    Reading,
    divide_or_zero,
    leading,
    slack_for,
)

# A night with fewer scored anchors gives no usable variance, and is not read.
FEWEST = 5


class Anchors:
    """The checks `anchors` (a shift in level) and `consistency` (more scatter) for one judge."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._baseline: list[Array] = []
        self._held: list[Array] = []
        self._sides = [Cusum(limits, 1), Cusum(limits, -1)]
        self._scatter = Cusum(limits)

    @property
    def growing(self) -> bool:
        return len(self._baseline) < self.limits.baseline_nights

    def add(self, night: int, scores: Array) -> dict[str, Reading]:
        """Take a night's score for each anchor, NaN where there is none."""
        if np.count_nonzero(~np.isnan(scores)) < FEWEST:
            return {}
        warm = len(self._baseline) >= self.limits.warm_up_nights
        readings = self._read(night, scores) if warm else {}
        cusums = [*self._sides, self._scatter]
        if any(cusum.level for cusum in cusums):
            self._held = []
        elif self.growing:
            # Nights that may begin a change wait until that is known.
            self._held.append(scores)
            if not any(cusum.suspected for cusum in cusums):
                self._baseline, self._held = self._baseline + self._held, []
                self._fit()
        return readings

    def _fit(self) -> None:
        scores = np.stack(self._baseline)
        seen = ~np.isnan(scores)
        repeats, n = seen.sum(0), seen.sum(1)
        self._means = np.where(repeats > 1, divide_or_zero(np.nansum(scores, 0), repeats), np.nan)
        deviations = np.nan_to_num(scores - self._means)
        variance = divide_or_zero((deviations**2).sum(), np.maximum(repeats - 1, 0).sum())
        self._variance = max(float(variance), LEAST_VARIANCE)
        self._between = float(divide_or_zero(((deviations.sum(1) / n) ** 2).sum(), len(n) - 1))
        of_variance = float((n * (deviations.var(1) - deviations.var()) ** 2).mean())
        self._kappa = max(2, of_variance / self._variance**2)

    def _read(self, night: int, scores: Array) -> dict[str, Reading]:
        deviations = scores - self._means
        deviations = deviations[~np.isnan(deviations)]
        if (n := len(deviations)) < FEWEST:
            return {}
        c, tonight = 1 + 1 / len(self._baseline), float(deviations.var(ddof=1))
        usual = self._variance * c
        se = math.sqrt(max(usual / n, tonight / n, self._between * c))
        shift = float(deviations.mean()), se, float(slack_for(se, self.limits))
        for side in self._sides:
            side.add(night, *shift)
        se = math.sqrt(self._kappa / n)
        slack = max(math.log(self.limits.scatter_ratio), se)
        rise = math.log((tonight + 1) / (usual + 1)), se, slack
        self._scatter.add(night, *rise)
        return {
            "anchors": leading(self._sides).reading(*shift),
            "consistency": self._scatter.reading(*rise, most=ALERT),
        }
