"""A share of failures (no score, an invented quote, a flip) against its baseline."""

from collections import deque
from typing import Any

import numpy as np
from scipy.special import betainc

from radar.stats.drift.alarm import ALERT, OK, RECENT, SEVERE, Limits, Reading, ratio

SEVERE_P = 1e-6
# An outage takes at least half of a night's calls, and at least this many.
FEWEST = 3


class Rate:
    """One judge's rate of one kind of failure."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._base: list[tuple[float, float]] = []
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT)
        self._level, self._quiet, self._grave = OK, 0, 0
        self._size: float | None = None
        self._shared: str | None = None

    @property
    def lacking(self) -> int:
        """The nights that its baseline still needs."""
        return max(self.limits.warm_up_nights - len(self._base), 0)

    @property
    def ready(self) -> bool:
        return not self.lacking

    @property
    def usual(self) -> float | None:
        return _share(self._base) if self.ready else None

    def add(
        self, hits: float, n: float, outages: float = 0, lumps: float = 1, *, everyone: bool = False
    ) -> Reading:
        """Take a night. `outages` are the hits that were the provider's, not the judge's.

        `lumps` is how many hits count as one, where the outputs of one item fail together.
        A night on which `everyone` failed alike says nothing against this judge.
        """
        limits, rate = self.limits, hits / n
        night = hits / lumps, n / lumps
        self._recent.append(night)
        down = outages >= max(FEWEST, n / 2)
        usual = self.usual
        risen = usual is not None and rate - usual >= limits.rate_rise
        p = self._chance([night]) if risen else 1
        # A few calls a night show a rise only together.
        pooled = self._chance(list(self._recent)) if risen else 1
        if down or min(p, pooled) < limits.rate_p:
            grave = down or (p < SEVERE_P and rate >= limits.severe_rate)
            self._grave = self._grave + 1 if grave and not everyone else 0
            needed = limits.outage_nights if outages > hits / 2 else 2
            self._level, self._quiet = SEVERE if self._grave >= needed else ALERT, 0
            self._size, self._shared = rate, "everyone" if everyone else None
            if down or p < limits.rate_p:
                # It has spoken for itself, and must not keep the nights after it alarming.
                self._recent.pop()
        elif self._level:
            self._grave, self._quiet = 0, self._quiet + 1
            self._level = ALERT if self._quiet < limits.quiet_nights else OK
            if not self._level:
                self._recent.clear()
        # While a baseline grows, it takes a night only once the night looks like the others.
        if not down and (not self.ready or (not self._level and min(p, pooled) > 0.01)):
            self._base += [(hits, n)][: limits.baseline_nights - len(self._base)]
        if not self._level:
            return Reading(rate, usual or 0)
        return Reading(rate, usual or 0, self._level, self._size, self._quiet, self._shared)

    def _chance(self, nights: list[tuple[float, float]]) -> float:
        """The one-sided exact test of two rates, allowing for a baseline that varied by night."""
        hits, n = map(sum, zip(*nights, strict=True))
        before, of = map(sum, zip(*self._base, strict=True))
        usual = before / of
        spread = sum((h - m * usual) ** 2 / m for h, m in self._base) / (len(self._base) - 1)
        thin = max(1, spread / (usual * (1 - usual))) if 0 < usual < 1 else 1
        return float(betainc(hits / thin, before / thin + 1, n / (n + of)))


def lumps(hits: Any, hits_squared: Any, n: Any, items: Any) -> Any:
    """How many failures come as one, from the sum of each item's squared count: 1 by chance."""
    return np.maximum(ratio(hits_squared, hits) - (ratio(n, items) - 1) * ratio(hits, n), 1)


def _share(nights: list[tuple[float, float]]) -> float:
    return sum(hits for hits, _ in nights) / sum(n for _, n in nights)
