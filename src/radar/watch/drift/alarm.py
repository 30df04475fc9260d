"""When a run of nightly measurements is a change: Page's CUSUM.

Night t gives a shift x with standard error se. With the slack k in the units of x,

    S(t) = max(0, S(t-1) + min(k / se, 1) · (x - k) / se).

Where k ≥ se this is the textbook standardised CUSUM. Below that, the increment is half the log
likelihood ratio of a shift of 2k against none, which keeps false alarms as rare on thin data.
S > `alert` raises an alarm, which stands until `quiet_nights` in a row look like the baseline.
"""

from collections import deque
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean, median_high, median_low
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from radar.params import Params

Array = NDArray[Any]

OK, ALERT, SEVERE = 0, 1, 2
# An alarm's size and severity rest on its last week.
RECENT = 7
# Rounding to whole scores alone has variance 1/12, so no judge is taken to be surer than this.
LEAST_VARIANCE = 0.1
# A shift of one point must show however thin the data, and a CUSUM is tuned to twice its slack.
MOST_SLACK = 0.5
# A night is ordinary within the slack plus this many standard errors: 2.5 in all, as a rule.
ORDINARY_SE = 1.5
# From this share of the alert threshold, a change is suspected and nights wait outside a baseline.
SUSPECTED = 0.25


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
class Reading:
    """One check of one judge on one night.

    `value` is the night's measurement and `limit` the most that chance usually gives. While an
    alarm stands, `size` is the change behind it, `onset` the number of the night on which that
    began, and `quiet` counts the nights since it last showed.
    """

    value: float
    limit: float
    level: int = OK
    size: float | None = None
    quiet: int = 0
    shared: Shared | None = None
    onset: int | None = None


def increment(shift: Any, se: Any, slack: Any) -> Any:
    """What a night adds to S."""
    k = slack / se
    return np.minimum(k, 1) * (shift / se - k)


def slack_for(se: Any, limits: Limits) -> Any:
    """One standard error, but never so little that trifles alarm nor so much that a point hides."""
    return np.maximum(np.minimum(se, MOST_SLACK), limits.slack)


class Cusum:
    """Evidence that a measurement has risen (or with `sign` -1, fallen), and the alarm on it."""

    def __init__(self, limits: Limits, sign: int = 1) -> None:
        self.limits, self.sign = limits, sign
        self._restart()

    def _restart(self) -> None:
        self.total, self.quiet, self.level = 0.0, 0, OK
        #: The numbers of the nights since S left zero, with their shifts and increments.
        self.nights: list[int] = []
        self._shifts: list[float] = []
        self._increments: list[float] = []
        self._showing: deque[float] = deque(maxlen=RECENT)

    def add(self, night: int, value: float, se: float, slack: float) -> None:
        limits, shift = self.limits, self.sign * value
        if not self.total and not self.level and shift <= slack:
            return
        self.nights.append(night)
        self._shifts.append(shift)
        self._increments.append(float(increment(shift, se, slack)))
        self.total = max(0.0, self.total + self._increments[-1])
        # Quiet is nearer to the baseline than to the change, as far as noise lets one tell.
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
        """Large, still there, and so even without its worst night: one night is never severe."""
        shifts = self._shifts[-RECENT:]
        return bool(
            not self.quiet
            and self.total > self.limits.severe
            and self.total - max(self._increments[-RECENT:]) > self.limits.alert / 2
            and median_low(shifts) - se / len(shifts) ** 0.5 >= self.limits.severe_shift
        )

    @property
    def suspected(self) -> bool:
        """Whether the latest nights may be the start of a change, and so no baseline."""
        return bool(self.level) or self.total > self.limits.alert * SUSPECTED

    def reading(self, value: float, se: float, slack: float, most: int = SEVERE) -> Reading:
        """The onset is the least-squares change point for a step d: argmin Σ (x - d/2) before."""
        limit = slack + ORDINARY_SE * se
        if not self.level:
            return Reading(value, limit, quiet=self.quiet)
        size = median_high(self._showing)
        before = np.cumsum([0, *(shift - size / 2 for shift in self._shifts[:-1])])
        onset = self.nights[int(before.argmin())]
        level = min(self.level, most)
        return Reading(value, limit, level, self.sign * size, self.quiet, onset=onset)


def leading(sides: list[Cusum]) -> Cusum:
    """Of a measurement's two CUSUMs, the one with more to say."""
    return max(sides, key=lambda side: (side.level, -side.quiet * side.level, side.total))


def divide_or_zero(top: Any, bottom: Any) -> Any:
    """A quotient that is 0 where there is nothing to divide by; such places carry no weight."""
    return top / np.where(bottom > 0, bottom, np.inf)
