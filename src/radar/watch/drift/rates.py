"""A share of failures (no score, an invented quote, a flip) against its baseline.

Tonight has x failures in n, and the baseline y in m. Given x + y, and no change, x is binomial with
probability n / (n + m): the conditional test of two Poisson rates, which is cautious for shares.
Both counts are first divided by the baseline's Pearson dispersion, if that is over 1.
"""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betainc

from radar.watch.drift.alarm import (
    ALERT,
    OK,
    RECENT,
    SEVERE,
    Limits,
    Reading,
    Shared,
    divide_or_zero,
)

# A removal must not come by chance in years of nights, judges and tasks.
SEVERE_P = 1e-6
# A night joins a growing baseline only if it is this likely under it.
ORDINARY_P = 0.01
# An outage takes at least half of a night's calls, and at least this many.
FEWEST = 3


class Rate:
    """One judge's rate of one kind of failure."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._base: list[tuple[float, float]] = []
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT)
        self._alarm: Reading | None = None
        self._grave_nights = 0

    @property
    def lacking(self) -> int:
        """The nights that its baseline still needs."""
        return max(self.limits.warm_up_nights - len(self._base), 0)

    @property
    def ready(self) -> bool:
        return not self.lacking

    @property
    def growing(self) -> bool:
        return len(self._base) < self.limits.baseline_nights

    def add(
        self,
        hits: float,
        n: float,
        outages: float = 0,
        design_effect: float = 1,
        *,
        everyone: bool = False,
        night: int | None = None,
    ) -> Reading:
        """Take a night. `outages` are the hits that were the provider's, not the judge's.

        A night on which `everyone` failed alike says nothing against this judge.
        """
        limits, rate, alarm = self.limits, hits / n, self._alarm
        effective = hits / design_effect, n / design_effect
        self._recent.append(effective)
        down = outages >= max(FEWEST, n / 2)
        usual = sum(y for y, _ in self._base) / sum(m for _, m in self._base) if self.ready else 0
        risen = self.ready and rate - usual >= limits.rate_rise
        p = p_value([effective], self._base) if risen else 1
        # A few calls a night show a rise only together.
        pooled = p_value(list(self._recent), self._base) if risen else 1
        if down or min(p, pooled) < limits.rate_p:
            grave = down or (p < SEVERE_P and rate >= limits.severe_rate)
            self._grave_nights = self._grave_nights + 1 if grave and not everyone else 0
            needed = limits.outage_nights if outages > hits / 2 else 2
            level = SEVERE if self._grave_nights >= needed else ALERT
            shared, onset = Shared.EVERYONE if everyone else None, alarm.onset if alarm else night
            alarm = Reading(rate, usual, level, rate, 0, shared, onset)
            if down or p < limits.rate_p:
                # It has spoken for itself, and must not keep the nights after it alarming.
                self._recent.pop()
        elif alarm:
            self._grave_nights = 0
            alarm = replace(alarm, value=rate, limit=usual, level=ALERT, quiet=alarm.quiet + 1)
            if alarm.quiet >= limits.quiet_nights:
                alarm = None
                self._recent.clear()
        ordinary = not self.ready or (not alarm and min(p, pooled) > ORDINARY_P)
        if self.growing and ordinary and not down:
            self._base.append((hits, n))
        self._alarm = alarm
        return alarm or Reading(rate, usual, OK)


def p_value(nights: list[tuple[float, float]], base: list[tuple[float, float]]) -> float:
    """P(X ≥ x), as an incomplete beta function, which takes counts that are not whole."""
    x, n = map(sum, zip(*nights, strict=True))
    y, m = map(sum, zip(*base, strict=True))
    usual = y / m
    variance = sum((hits - of * usual) ** 2 / of for hits, of in base) / (len(base) - 1)
    dispersion = max(1, variance / (usual * (1 - usual))) if 0 < usual < 1 else 1
    return float(betainc(x / dispersion, y / dispersion + 1, n / (n + m)))


def design_effect(hits: Any, hits_squared: Any, n: Any, items: Any) -> Any:
    """How many failures come as one, where the outputs of an item fail together.

    With h failures in an item, Σh² / Σh is 1 + (outputs of an item - 1) · rate by chance alone.
    """
    by_chance = (divide_or_zero(n, items) - 1) * divide_or_zero(hits, n)
    return np.maximum(divide_or_zero(hits_squared, hits) - by_chance, 1)
