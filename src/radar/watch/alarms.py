"""Where one judge stands on one task, and how to say so."""

import datetime as dt
import math
from dataclasses import dataclass
from enum import StrEnum

from radar.evidence.tasks import Task
from radar.outcome import count
from radar.report import number, percent
from radar.watch.drift import ALERT, OK, SEVERE, Checks, Reading, Shared

SHIFTS = {"anchors": "on the frozen anchors", "peers": "beside its peers"}
SCATTERS = {"agreement": "its peers", "consistency": "its own earlier anchor scores"}
RATES = {
    "no_score": "gave no usable verdict on {} of its work",
    "invented": "invented {} of its quotes",
    "flips": "changed {} of its verdicts on frozen snapshots",
}


class Status(StrEnum):
    OK = "ok"
    ALERT = "alert"
    SEVERE = "severe"
    WARMING_UP = "warming_up"


STATUS = {OK: Status.OK, ALERT: Status.ALERT, SEVERE: Status.SEVERE}


def in_units(check: str, value: float, task: Task | None) -> tuple[float, str]:
    """A check's measurement as a reader sees it, and the name of its unit."""
    if check in RATES:
        return 100 * value, "%"
    if check in SCATTERS:
        return math.exp(value / 2), "times the usual"
    size = task.scale.points(value) if task else value
    return (100 * size, "pp") if task and task.scale.binary else (size, "points")


def leading_shift(checks: Checks) -> str | None:
    """The alarm that speaks for a shift in level: the graver, and on a tie the anchors'."""
    alarmed = [check for check in SHIFTS if check in checks and checks[check].level]
    return max(alarmed, key=lambda check: checks[check].level, default=None)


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
    #: The night on which the change behind its alarm began.
    since: dt.date | None = None
    rubric: Task | None = None
    #: Whether it is severe on the store's latest night too, which may be after the date asked for.
    still_severe: bool = False
    #: Whether its alarm was raised under an earlier rubric.
    carried: bool = False

    @property
    def level(self) -> int:
        return max((reading.level for reading in self.checks.values()), default=OK)

    @property
    def status(self) -> Status:
        return Status.WARMING_UP if self.warm_up and not self.level else STATUS[self.level]

    @property
    def blind(self) -> bool:
        """Whether it is watched, but by no check that could see a drift."""
        return not self.warm_up and self.checks.keys().isdisjoint((*SHIFTS, "flips"))

    @property
    def gravity(self) -> float:
        """Which of two severe judges goes first, in points: silence counts as the scale's 9."""
        severe = {check: r for check, r in self.checks.items() if r.level == SEVERE}
        return max(
            (abs(r.size or 0) * (1 if c in SHIFTS else 9) for c, r in severe.items()), default=0
        )

    def message(self, date: dt.date) -> str:
        """Its alarm, as told on `date`."""
        sentences = [f"{self.judge} on {self.task} ({self.status}) {self.faults()}."]
        if self.since and self.since < self.last:
            sentences.append(f"That began on {self.since}.")
        if self.carried:
            sentences.append(
                "It was under an earlier rubric, and stands until "
                f"`radar watch --accept {self.judge}`."
            )
        elif self.last < date:
            sentences.append(f"Its last night was {self.last}.")
        return " ".join(sentences)

    def faults(self) -> str:
        """What it did, to follow its name in a sentence. A shift that two checks see is one."""
        alarms = {check: reading for check, reading in self.checks.items() if reading.level}
        told = sorted(c for c in alarms if c not in SHIFTS or c == leading_shift(alarms))
        said = "; it ".join(self._fault(check, alarms[check]) for check in told)
        quiet = min((reading.quiet for reading in alarms.values()), default=0)
        return f"{said}, but has looked normal for {count(quiet, 'night')}" if quiet else said

    def _fault(self, check: str, reading: Reading) -> str:
        size, unit = in_units(check, reading.size or 0, self.rubric)
        shared = _SHARED.get(reading.shared, "")
        if check in RATES:
            usual = "" if self.warm_up else f" (usually {percent(reading.limit)})"
            return f"{RATES[check].format(percent(reading.size))}{usual}{shared}"
        if check in SCATTERS:
            return f"scattered {size:.1f} times as widely as usual around {SCATTERS[check]}"
        amount = f"{abs(size):.0f} percentage points" if unit == "pp" else number(abs(size))
        stricter = (size > 0) == bool(self.rubric and self.rubric.lower_is_better)
        alike = [c for c, r in self.checks.items() if r.level and (r.size or 0) * size > 0]
        where = " and ".join(place for seen, place in SHIFTS.items() if seen in alike)
        return (
            f"scored {amount} {'higher' if size > 0 else 'lower'} than usual "
            f"({'stricter' if stricter else 'more lenient'}) {where}{shared}"
        )


_SHARED: dict[Shared | None, str] = {
    Shared.EVERYONE: ", as did every judge",
    Shared.SPLIT: ", though too few judges held still to say which one moved",
}
