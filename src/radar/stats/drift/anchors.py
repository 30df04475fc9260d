"""One judge against its own earlier scores of the same frozen outputs."""

import math

import numpy as np

from radar.stats.drift.alarm import (
    ALERT,
    LEAST_VARIANCE,
    Array,
    Cusum,
    Limits,
    Reading,
    leading,
    ratio,
    slack_for,
)

FEWEST = 5


class Anchors:
    """The checks `anchors` (a shift in level) and `consistency` (more scatter) for one judge."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._runs: list[Array] = []
        self._held: list[Array] = []
        self._sides = [Cusum(limits, 1), Cusum(limits, -1)]
        self._scatter = Cusum(limits)

    def add(self, scores: Array) -> dict[str, Reading]:
        """Take a night's score for each anchor, NaN where there is none."""
        if np.count_nonzero(~np.isnan(scores)) < FEWEST:
            return {}
        readings = self._read(scores) if len(self._runs) >= self.limits.warm_up_nights else {}
        cusums = [*self._sides, self._scatter]
        if any(cusum.level for cusum in cusums):
            self._held = []
        elif len(self._runs) < self.limits.baseline_nights:
            # Nights that may begin a change wait until that is known.
            self._held.append(scores)
            if not any(cusum.stirring for cusum in cusums):
                self._runs, self._held = self._runs + self._held, []
                self._fit()
        return readings

    def _fit(self) -> None:
        runs = np.stack(self._runs)
        seen = ~np.isnan(runs)
        times, sizes = seen.sum(0), seen.sum(1)
        self._usual = np.where(times > 1, ratio(np.nansum(runs, 0), times), np.nan)
        gaps = np.nan_to_num(runs - self._usual)
        variance = ratio((gaps**2).sum(), np.maximum(times - 1, 0).sum())
        self._variance = max(float(variance), LEAST_VARIANCE)
        self._between = float(ratio(((gaps.sum(1) / sizes) ** 2).sum(), len(runs) - 1))
        self._tails = max(float((sizes * (gaps.var(1) - gaps.var()) ** 2).mean()), 0)

    def _read(self, scores: Array) -> dict[str, Reading]:
        gaps = scores - self._usual
        gaps = gaps[~np.isnan(gaps)]
        if (n := len(gaps)) < FEWEST:
            return {}
        widen, scatter = 1 + 1 / len(self._runs), float(gaps.var(ddof=1))
        usual = self._variance * widen
        se = math.sqrt(max(usual / n, scatter / n, self._between * widen))
        shift = float(gaps.mean()), se, float(slack_for(se, self.limits))
        for side in self._sides:
            side.add(*shift)
        # A point's worth is added to both, so that a few flips of a steady judge are no alarm.
        se = math.sqrt(max(2, self._tails / self._variance**2) / n)
        slack = max(math.log(self.limits.scatter_ratio), se)
        rise = math.log((scatter + 1) / (usual + 1)), se, slack
        self._scatter.add(*rise)
        return {
            "anchors": leading(self._sides).reading(*shift),
            "consistency": self._scatter.reading(*rise, most=ALERT),
        }
