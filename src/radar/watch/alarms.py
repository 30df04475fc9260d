"""Turn nightly measurements into alarms: Page's CUSUM for scores, and an exact test for rates.

Scores are in points of a 1-10 scale. Night t gives a shift x with standard error se. With the
slack k, the shift that is tolerated,

    S(t) = max(0, S(t-1) + min(k / se, 1) · (x - k) / se).

Where k ≥ se this is the textbook standardised CUSUM. Below that, the increment is half the log
likelihood ratio of a shift of 2k against none, which keeps false alarms as rare on thin data.
S > `alert` raises an alarm, which stands until `quiet_nights` in a row look like the baseline.
"""

import datetime as dt
from collections import deque
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean, median_high, median_low
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator
from scipy.special import betainc

from radar.params import Params

Array = NDArray[Any]

OK, ALERT, SEVERE = 0, 1, 2
STATUS = "ok", "alert", "severe"
# An alarm's size and severity rest on its last week.
RECENT = 7
# Rounding to whole scores alone has variance 1/12, so no judge is taken to be surer than this.
LEAST_VARIANCE = 0.1
# A shift of one point must show however thin the data, and a CUSUM is tuned to twice its slack.
MOST_SLACK = 0.5
# A night is ordinary within the slack plus this many standard errors: 2.5 in all, as a rule.
ORDINARY_SE = 1.5
# Once S passes this share of the alert threshold, new nights wait before they join a baseline.
SUSPECTED = 0.25
# The p-value of a severe rate: a removal must not come by chance in years of nights.
SEVERE_P = 1e-6
# A night joins a rate's baseline only if its p-value is above this.
ORDINARY_P = 0.01
# An outage fails at least half of a night's calls, and at least this many.
MIN_OUTAGE = 3


class Limits(Params):
    """The `thresholds` of `params/judge_watch.yaml`."""

    baseline_nights: int = Field(28, ge=3)
    warm_up_nights: int = Field(7, ge=3)
    quiet_nights: int = Field(3, ge=1)
    alert: float = Field(3.5, gt=0)
    severe: float = Field(8, gt=0)
    slack: float = Field(0.15, gt=0)
    severe_shift: float = Field(0.75, ge=0)
    scatter_ratio: float = Field(1.3, gt=1)
    rate_rise: float = Field(0.05, ge=0, le=1)
    rate_p: float = Field(0.0002, gt=0, lt=1)
    severe_rate: float = Field(0.25, gt=0, le=1)
    outage_nights: int = Field(3, ge=1)

    @model_validator(mode="after")
    def _warms_up_within_the_baseline(self) -> Self:
        if self.warm_up_nights > self.baseline_nights:
            raise ValueError("warm_up_nights cannot be more than baseline_nights")
        return self


DEFAULTS = Limits()


class Shared(StrEnum):
    """Why an alarm is not this judge's alone."""

    SPLIT = "split"  # The judges differ, and none can be blamed.
    EVERYONE = "everyone"  # All are hit alike.


@dataclass(frozen=True)
class Measurement:
    """One check of one judge on one night.

    `limit` is the largest `value` that chance usually gives, or for a rate the usual rate. During
    an alarm, `size` is the change behind it, `onset` is the night on which that began, and `quiet`
    counts the nights since it last showed.
    """

    value: float
    limit: float
    level: int = OK
    size: float | None = None
    quiet: int = 0
    shared: Shared | None = None
    onset: dt.date | None = None


def increment(shift: Any, se: Any, slack: Any) -> Any:
    """What a night adds to S."""
    k = slack / se
    return np.minimum(k, 1) * (shift / se - k)


def slack_for(se: Any, limits: Limits) -> Any:
    """One standard error, kept between the `slack` threshold and MOST_SLACK."""
    return np.maximum(np.minimum(se, MOST_SLACK), limits.slack)


class Cusum:
    """Evidence that a measurement has risen (or with `sign` -1, fallen), and the alarm on it."""

    def __init__(self, limits: Limits, sign: int = 1) -> None:
        self.limits, self.sign = limits, sign
        self._restart()

    def _restart(self) -> None:
        self.total, self.quiet, self.level = 0.0, 0, OK
        #: The nights since S left zero, with their shifts and increments.
        self.nights: list[dt.date] = []
        self._shifts: list[float] = []
        self._increments: list[float] = []
        self._showing: deque[float] = deque(maxlen=RECENT)

    def add(self, night: dt.date, value: float, se: float, slack: float) -> None:
        limits, shift = self.limits, self.sign * value
        if not self.total and not self.level and shift <= slack:
            return
        self.nights.append(night)
        self._shifts.append(shift)
        self._increments.append(float(increment(shift, se, slack)))
        self.total = max(0.0, self.total + self._increments[-1])
        # A quiet night is nearer to the baseline than to the change, allowing for noise.
        halfway = fmean(self._showing) / 2 if self.level else 0
        if shift > min(max(halfway, slack), slack + ORDINARY_SE * se):
            self.quiet = 0
            self._showing.append(shift)
        else:
            self.quiet += 1
        over = self.quiet >= limits.quiet_nights if self.level else not self.total
        if over:
            self._restart()
        elif self.level or self.total > limits.alert:
            self.level = SEVERE if self._severe(se) else ALERT

    def _severe(self, se: float) -> bool:
        """Whether the change is large, shows tonight, and holds without its worst night."""
        shifts = self._shifts[-RECENT:]
        return bool(
            not self.quiet
            and self.total > self.limits.severe
            and self.total - max(self._increments[-RECENT:]) > self.limits.alert / 2
            and median_low(shifts) - se / len(shifts) ** 0.5 >= self.limits.severe_shift
        )

    @property
    def suspected(self) -> bool:
        """Whether the latest nights may be the start of a change."""
        return bool(self.level) or self.total > self.limits.alert * SUSPECTED

    def measurement(self, value: float, se: float, slack: float, cap: int = SEVERE) -> Measurement:
        """The onset is the least-squares change point for a step d: argmin Σ (x - d/2) before."""
        limit = slack + ORDINARY_SE * se
        if not self.level:
            return Measurement(value, limit, quiet=self.quiet)
        size = median_high(self._showing)
        before = np.cumsum([0, *(shift - size / 2 for shift in self._shifts[:-1])])
        onset = self.nights[int(before.argmin())]
        level = min(self.level, cap)
        return Measurement(value, limit, level, self.sign * size, self.quiet, onset=onset)


def leading(sides: list[Cusum]) -> Cusum:
    """Of the rising and the falling CUSUM, the one with the stronger alarm or evidence."""
    return max(sides, key=lambda side: (side.level, -side.quiet * side.level, side.total))


def divide_or_zero(top: Any, bottom: Any) -> Any:
    """Divide, giving 0 where the divisor is 0. Callers give such cells no weight."""
    return top / np.where(bottom > 0, bottom, np.inf)


class Rate:
    """One judge's rate of one kind of failure, such as no score, against its baseline."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._base: list[tuple[float, float]] = []
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT)
        self._alarm: Measurement | None = None
        self._grave_nights = 0

    @property
    def warm_up(self) -> int:
        """The nights that its baseline still needs."""
        return max(self.limits.warm_up_nights - len(self._base), 0)

    def add(
        self,
        night: dt.date,
        hits: float,
        n: float,
        outages: float = 0,
        design_effect: float = 1,
        *,
        everyone: bool = False,
    ) -> Measurement:
        """Add `hits` failures in `n` calls, of which `outages` were the provider's.

        A night on which `everyone` failed alike cannot make this judge severe.
        """
        limits, rate, alarm, ready = self.limits, hits / n, self._alarm, not self.warm_up
        effective = hits / design_effect, n / design_effect
        self._recent.append(effective)
        down = outages >= max(MIN_OUTAGE, n / 2)
        usual = sum(y for y, _ in self._base) / sum(m for _, m in self._base) if ready else 0
        risen = ready and rate - usual >= limits.rate_rise
        p = p_value([effective], self._base) if risen else 1
        # With few calls a night, only the last week as a whole can show a rise.
        pooled = p_value(list(self._recent), self._base) if risen else 1
        if down or min(p, pooled) < limits.rate_p:
            grave = down or (p < SEVERE_P and rate >= limits.severe_rate)
            self._grave_nights = self._grave_nights + 1 if grave and not everyone else 0
            needed = limits.outage_nights if outages > hits / 2 else 2
            level = SEVERE if self._grave_nights >= needed else ALERT
            shared, onset = Shared.EVERYONE if everyone else None, alarm.onset if alarm else night
            alarm = Measurement(rate, usual, level, rate, 0, shared, onset)
            if down or p < limits.rate_p:
                # This night alarmed by itself. In the pool it would alarm for a week more.
                self._recent.pop()
        elif alarm:
            self._grave_nights = 0
            alarm = replace(alarm, value=rate, limit=usual, level=ALERT, quiet=alarm.quiet + 1)
            if alarm.quiet >= limits.quiet_nights:
                alarm = None
                self._recent.clear()
        ordinary = not ready or (not alarm and min(p, pooled) > ORDINARY_P)
        if len(self._base) < limits.baseline_nights and ordinary and not down:
            self._base.append((hits, n))
        self._alarm = alarm
        return alarm or Measurement(rate, usual)


def p_value(nights: list[tuple[float, float]], base: list[tuple[float, float]]) -> float:
    """The one-sided conditional test of two Poisson rates, on (failures, calls) by night.

    With x failures in n calls now, and y in m at baseline, x given x + y is binomial with
    probability n / (n + m). Counts are first divided by the baseline's Pearson dispersion.
    """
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
