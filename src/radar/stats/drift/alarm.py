"""When a run of nightly measurements is a change. Scores here run from 1 to 10, in points."""

from collections import deque
from dataclasses import dataclass
from statistics import fmean, median_high, median_low
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from radar.params import Params

Array = NDArray[Any]

OK, ALERT, SEVERE = 0, 1, 2
RECENT = 7
# Variance of a judge that repeats itself exactly: no measurement is infinitely sure.
LEAST_VARIANCE = 0.1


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


@dataclass(frozen=True)
class Reading:
    """One check of one judge on one night.

    `value` is the night's measurement and `limit` the most that chance usually gives. While an
    alarm stands, `size` is the change behind it and `quiet` counts the nights since it last showed.
    """

    value: float
    limit: float
    level: int = OK
    size: float | None = None
    quiet: int = 0
    #: "split" when the judges differ and none can be blamed, "everyone" when all are hit alike.
    shared: str | None = None


def steps(shift: Any, se: Any, slack: Any) -> Any:
    """What a night adds to a CUSUM.

    With a slack of one standard error or more this is the textbook `z - k`. Below that it is half
    the log likelihood ratio, which keeps false alarms as rare on thin data.
    """
    k = slack / se
    return np.minimum(k, 1) * (shift / se - k)


def slack_for(se: Any, limits: Limits) -> Any:
    """One standard error, but never so little that trifles alarm nor so much that a point hides."""
    return np.maximum(np.minimum(se, 0.5), limits.slack)


class Cusum:
    """Evidence that a measurement has risen (or with `sign` -1, fallen), and the alarm on it."""

    def __init__(self, limits: Limits, sign: int = 1) -> None:
        self.limits, self.sign = limits, sign
        self._restart()

    def _restart(self) -> None:
        self.total, self.nights, self.quiet, self.level = 0.0, 0, 0, OK
        self._run: deque[tuple[float, float]] = deque(maxlen=RECENT)
        self._loud: deque[float] = deque(maxlen=RECENT)

    def add(self, value: float, se: float, slack: float) -> None:
        limits, shift = self.limits, self.sign * value
        if not self.total and not self.level and shift <= slack:
            return
        step = float(steps(shift, se, slack))
        self.total = max(0.0, self.total + step)
        self.nights += 1
        self._run.append((shift, step))
        # Quiet is nearer to the baseline than to the change, as far as noise lets one tell.
        halfway = fmean(self._loud) / 2 if self.level else 0
        if shift > min(max(halfway, slack), slack + 1.5 * se):
            self.quiet = 0
            self._loud.append(shift)
        else:
            self.quiet += 1
        if self.quiet >= limits.quiet_nights if self.level else not self.total:
            self._restart()
        elif self.level or self.total > limits.alert:
            self.level = SEVERE if self._severe(se) else ALERT

    def _severe(self, se: float) -> bool:
        """Large, still there, and so even without its worst night: one night is never severe."""
        shifts, gains = zip(*self._run, strict=True)
        return bool(
            not self.quiet
            and self.total > self.limits.severe
            and self.total - max(gains) > self.limits.alert / 2
            and median_low(shifts) - se / len(shifts) ** 0.5 >= self.limits.severe_shift
        )

    @property
    def stirring(self) -> bool:
        """Whether the latest nights may be the start of a change, and so no baseline."""
        return bool(self.level) or self.total > self.limits.alert / 4

    def reading(self, value: float, se: float, slack: float, most: int = SEVERE) -> Reading:
        size = self.sign * median_high(self._loud) if self.level else None
        return Reading(value, slack + 1.5 * se, min(self.level, most), size, self.quiet)


def leading(sides: list[Cusum]) -> Cusum:
    """Of a measurement's two CUSUMs, the one with more to say."""
    return max(sides, key=lambda side: (side.level, -side.quiet * side.level, side.total))


def ratio(top: Any, bottom: Any) -> Any:
    """A quotient that is 0 where there is nothing to divide by; such places carry no weight."""
    return top / np.where(bottom > 0, bottom, np.inf)
