"""Where one judge stands on one task, and how to say so."""

import datetime as dt
import math
from dataclasses import dataclass

import polars as pl

from radar.outcome import count
from radar.report import number, percent, percentage_points
from radar.stats.drift import ALERT, OK, SEVERE, Checks, Reading
from radar.tasks import Scale

# Every measurement of every night. A shift is in the task's own units.
TRAIL = pl.Schema(
    {"date": pl.Date}
    | dict.fromkeys(("task", "judge", "check"), pl.String)
    | {"value": pl.Float64, "limit": pl.Float64, "level": pl.Int64}
)
SHIFTS, SCATTERS = ("peers", "anchors"), ("agreement", "consistency")
_RATES = {
    "no_score": "gave no usable verdict on {} of its calls",
    "invented": "invented {} of its quotes",
    "flips": "changed {} of its verdicts on frozen snapshots",
}


@dataclass(frozen=True)
class Standing:
    """`checks` are the latest readings; `judged` and `undetermined` count its `last` night."""

    task: str
    judge: str
    version: str
    mode: str
    lab: str | None
    first: dt.date
    last: dt.date
    judged: int
    undetermined: int
    checks: Checks
    #: Nights that its baseline still needs before it can be watched.
    warm_up: int
    scale: Scale | None = None
    #: Whether it is severe on the store's latest night too, which may be after the date asked for.
    still_severe: bool = False

    @property
    def level(self) -> int:
        return max((reading.level for reading in self.checks.values()), default=OK)

    @property
    def status(self) -> str:
        calm = "warming_up" if self.warm_up else "ok"
        return {ALERT: "alert", SEVERE: "severe"}.get(self.level, calm)

    @property
    def blind(self) -> bool:
        """Whether it is watched, but by no check that could see a drift."""
        return not self.warm_up and self.checks.keys().isdisjoint((*SHIFTS, "flips"))

    @property
    def gravity(self) -> float:
        """Which of two severe judges goes first: silence counts as the whole scale."""
        severe = {check: r for check, r in self.checks.items() if r.level == SEVERE}
        return max(
            (abs(r.size or 0) * (1 if c in SHIFTS else 9) for c, r in severe.items()), default=0
        )

    def shift(self, points: float, *, signed: bool = False) -> str:
        """A shift in points of a 1-10 scale, in this task's own units."""
        scale = self.scale or Scale(1, 10)
        size = scale.points(points)
        if scale.binary:
            return percentage_points(size, signed=signed)
        return number(size, signed=signed)

    def faults(self) -> str:
        """What it did, to follow its name in a sentence."""
        alarms = [(check, reading) for check, reading in self.checks.items() if reading.level]
        said = "; it ".join(self._fault(*alarm) for alarm in sorted(alarms, key=lambda a: a[0]))
        quiet = min((reading.quiet for _, reading in alarms), default=0)
        return f"{said}, but has been quiet for {count(quiet, 'night')}" if quiet else said

    def _fault(self, check: str, reading: Reading) -> str:
        size = reading.size or 0
        alike = ", as did every judge" * (reading.shared == "everyone")
        if check in _RATES:
            usual = f" (usually {percent(reading.limit)})" * (not self.warm_up)
            return f"{_RATES[check].format(percent(size))}{usual}{alike}"
        if check in SCATTERS:
            around = "its peers" if check == "agreement" else "its own earlier anchor scores"
            return f"scattered {math.exp(size / 2):.1f} times as widely as usual around {around}"
        moved = f"{self.shift(abs(size))} {'higher' if size > 0 else 'lower'} than usual"
        if check == "anchors":
            return f"scored the frozen anchors {moved}{alike}"
        unsure = ", though too few judges held still to say which one moved" * bool(reading.shared)
        return f"scored {moved} beside its peers{unsure}"
