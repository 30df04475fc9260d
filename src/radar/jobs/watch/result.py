"""What the watch found on one date."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from radar.jobs.watch.removal import Decision
from radar.jobs.watch.standing import Standing
from radar.llm import Tally
from radar.outcome import Outcome, count, listing, worst_exit


@dataclass(frozen=True, repr=False)
class Watch:
    """`nights` holds every measurement so far; `tally` is this run's calls on frozen texts."""

    date: dt.date
    standings: Sequence[Standing]
    nights: pl.DataFrame
    decision: Decision
    served: Sequence[Mapping[str, Any]]
    tally: Tally
    notes: Sequence[str]

    @property
    def current(self) -> list[Standing]:
        """The judges that have not been retired, the worst first."""
        working = (s for s in self.standings if s not in self.decision.retired)
        return sorted(working, key=lambda s: (-s.level, s.task, s.judge))

    @property
    def alarms(self) -> list[Standing]:
        return [standing for standing in self.current if standing.level]

    @property
    def judges(self) -> pl.DataFrame:
        return pl.DataFrame(self.to_json()["judges"], infer_schema_length=None).drop(
            "checks", strict=False
        )

    @property
    def outcome(self) -> Outcome:
        refused = self.tally.problems() if self.tally.exit_code or self.tally.unasked else []
        attention = (*map(self.message, self.alarms), *self._advice(), *refused)
        needed = bool(self.alarms or self.decision.removed)
        return Outcome(
            "Judge watch",
            self._headline(),
            f"{self.date}/judge_watch",
            attention,
            worst_exit([self.tally.exit_code, 3 * needed]),
            any(standing.mode == "simulated" for standing in self.standings),
        )

    def message(self, alarm: Standing) -> str:
        when = f" That was on {alarm.last}, its last night." * (alarm.last < self.date)
        return f"{alarm.judge} on {alarm.task} ({alarm.status}) {alarm.faults()}.{when}"

    def to_json(self) -> dict[str, Any]:
        return {
            "date": self.date.isoformat(),
            "headline": self._headline(),
            "judges": [self._row(standing) for standing in self.current],
            "removed": [self.decision.removed] if self.decision.removed else [],
            "kept_as_last_of_lab": list(self.decision.kept),
            "served_changes": list(self.served),
            "calls": self.tally.calls,
            "cost": self.tally.cost,
            "simulated": self.outcome.simulated,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *(f"- {line}" for line in self.outcome.attention)])

    def _ipython_display_(self) -> None:
        from radar.jobs.watch import views

        views.whole(self)._ipython_display_()

    def _row(self, standing: Standing) -> dict[str, Any]:
        named = ("judge", "task", "status", "lab", "judged", "undetermined", "warm_up")
        return {name: getattr(standing, name) for name in named} | {
            "judge_version": standing.version,
            "last_night": standing.last.isoformat(),
            "message": self.message(standing) if standing.level else None,
            "checks": {c: ("ok", "alert", "severe")[r.level] for c, r in standing.checks.items()},
        }

    def _headline(self) -> str:
        decision, judges = self.decision, {standing.judge for standing in self.current}
        if decision.removed and decision.seated:
            return f"{decision.removed} has changed severely, and was removed from the panel."
        if decision.removed:
            return f"{decision.removed} has changed severely, and is struck off: stop using it."
        if decision.kept:
            stays = (
                "stays as its lab's last judge"
                if len(decision.kept) == 1
                else "stay as their labs' last"
            )
            return f"{listing(decision.kept)} changed severely, but {stays}."
        if severe := list(dict.fromkeys(a.judge for a in self.alarms if a.status == "severe")):
            return f"{listing(severe, 4)} changed severely."
        if alarmed := list(dict.fromkeys(alarm.judge for alarm in self.alarms)):
            who = "Every judge" if len(alarmed) == len(judges) > 1 else listing(alarmed, 4)
            return f"{who} need{'s' * (len(alarmed) in (1, len(judges)))} a look."
        if not judges:
            return f"There is nothing to watch yet: no judge has given a verdict by {self.date}."
        watched = [standing for standing in self.current if not standing.warm_up]
        if not watched:
            nights = count(min(standing.warm_up for standing in self.current), "more night")
            return f"It is too early to tell: the first baseline needs {nights}."
        newest = max(standing.last for standing in watched)
        since = f" up to {newest}, the last night with verdicts" * (newest < self.date)
        if all(standing.blind for standing in watched):
            blind = "Drift cannot be seen until peers or anchors have a baseline."
            return f"No judge fails more often{since}. {blind}"
        return f"No judge shows a change{since}."

    def _advice(self) -> list[str]:
        removed, lines = self.decision.removed, []
        if removed and self.decision.seated:
            lines.append(
                f"{removed} is off the panel; its past verdicts stay in the bench. Rehearse a "
                f"successor with `radar replay NEW --replaces {removed}`, or seat it again with "
                "`radar panel set`."
            )
        elif removed:
            lines.append(f"radar does not call {removed}: take it out of the tool that does.")
        return lines + [
            f"No other judge is known to be from {name}'s lab, so it stays. Replace it (`radar "
            f"replay NEW --replaces {name}`), or accept the change (`radar watch --accept {name}`)."
            for name in self.decision.kept
        ]
