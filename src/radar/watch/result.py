"""What the watch found on one date."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import polars as pl

from radar.llm import Tally
from radar.outcome import Doubt, Outcome, count, dollars, listing, worst_exit
from radar.result import Result, frame, hidden, ints, strings
from radar.watch.alarms import STATUS, Standing, Status
from radar.watch.follow import NIGHTS, SHOWN
from radar.watch.records import SERVED, Removal
from radar.watch.removal import Decision

JUDGES = (
    strings("judge", "task", "status", "lab")
    | ints("judged", "undetermined", "warm_up")
    | {"judge_version": pl.String, "last_night": pl.Date, "since": pl.Date, "message": pl.String}
)
REMOVALS = {"date": pl.Date, "judge": pl.String, "reason": pl.String, "since": pl.Date}


@dataclass(frozen=True, repr=False, kw_only=True)
class Watch(Result):
    """Where each judge stands, the worst first.

    `judges` has a row for each judge and task, and `nights` each check's measurements on the last
    60 nights. `removed` names the judge that left on this date, and `removals` all that have left
    and not come back. `tally` is this run's calls on frozen texts.
    """

    date: dt.date
    headline: str
    judges: pl.DataFrame = frame(JUDGES)
    removed: Sequence[str]
    kept_as_last_of_lab: Sequence[str]
    removals: pl.DataFrame = frame(REMOVALS)
    served_changes: pl.DataFrame = frame(SERVED)
    rubric_changes: Sequence[str]
    lost_alarms: Sequence[str]
    notes: Sequence[str]
    nights: pl.DataFrame = hidden(schema=NIGHTS)
    standings: Sequence[Standing] = hidden()
    advice: Sequence[str] = hidden()
    tally: Tally = hidden()

    @classmethod
    def of(
        cls,
        date: dt.date,
        standings: Sequence[Standing],
        decision: Decision,
        *,
        nights: pl.DataFrame,
        lost: Sequence[tuple[Standing, dt.date]],
        served: pl.DataFrame,
        edits: Sequence[str],
        tally: Tally,
        notes: Sequence[str],
    ) -> Self:
        judges = [
            vars(s)
            | {"status": s.status.value, "judge_version": s.version, "last_night": s.last}
            | {"message": s.message(date) if s.level else None}
            for s in standings
        ]
        return cls(
            date=date,
            headline=_headline(date, standings, decision, [s for s, _ in lost]),
            judges=pl.DataFrame({name: [row[name] for row in judges] for name in JUDGES}, JUDGES),
            removed=[decision.removed] if decision.removed else [],
            kept_as_last_of_lab=list(decision.kept),
            removals=pl.DataFrame(list(map(asdict, decision.removals)), REMOVALS),
            served_changes=served,
            rubric_changes=edits,
            lost_alarms=[_lost(*alarm) for alarm in lost],
            notes=notes,
            nights=nights.sort("task", "check", "judge", "date"),
            standings=standings,
            advice=_advice(decision),
            tally=tally,
        )

    @property
    def outcome(self) -> Outcome:
        alarms = [*self.judges["message"].drop_nulls(), *self.lost_alarms]
        unanswered = [f"{line} (These were the anchors.)" for line in self.tally.alerts()]
        operator = 3 if alarms or self.removed or self.rubric_changes else 0
        return Outcome(
            "Judge watch",
            self.headline,
            f"{self.date}/judge_watch",
            (*alarms, *self.advice, *self.rubric_changes, *unanswered),
            worst_exit([self.tally.exit_code, operator]),
            any(standing.mode == "simulated" for standing in self.standings),
        ).having_read(self.notes)

    @property
    def subtitle(self) -> str:
        sizes = (count(self.judges[noun].n_unique(), noun) for noun in ("judge", "task"))
        return " · ".join([str(self.date), *sizes])

    @property
    def findings(self) -> list[str]:
        lines = [
            _gone(removal)
            for removal in (Removal(*row) for row in self.removals.reverse().rows())
            if _on_the_charts(removal, self.date) and _gone(removal) not in self.headline
        ]
        alarmed = pl.col("judge").is_in([s.judge for s in self.standings if s.level])
        news = self.served_changes.filter(alarmed | (pl.col("date") == self.date))
        for change in news.unique("judge", keep="first", maintain_order=True).to_dicts():
            lines.append(f"On {change['date']} {change['judge']}'s provider {_serves(change)}.")
        if blind := sorted({standing.task for standing in self.standings if standing.blind}):
            lines.append(
                f"On {listing(blind)} some judges have no baseline on peers or anchors yet, so "
                "only their rate of U is watched."
            )
        if self.tally.calls:
            cost = "an unknown cost" if self.tally.cost is None else dollars(self.tally.cost)
            lines.append(f"The frozen texts took {count(self.tally.calls, 'call')}, for {cost}.")
        return lines + [note for note in self.notes if not isinstance(note, Doubt)]

    def to_json(self) -> dict[str, Any]:
        fields = super().to_json()
        for row, standing in zip(fields["judges"], self.standings, strict=True):
            row["checks"] = {check: STATUS[r.level].value for check, r in standing.checks.items()}
        paid = {"calls": self.tally.calls, "cost": self.tally.cost}
        return fields | paid | {"date": str(self.date), "simulated": self.outcome.simulated}


def _headline(
    date: dt.date, standings: Sequence[Standing], decision: Decision, lost: Sequence[Standing]
) -> str:
    if decision.removed and decision.seated:
        return f"{decision.removed} has changed severely, and was removed from the panel."
    if decision.removed:
        return f"{decision.removed} has changed severely, and is struck off: stop using it."
    if kept := decision.kept:
        stays = "stays as its lab's last judge" if len(kept) == 1 else "stay as their labs' last"
        return f"{listing(kept)} changed severely, but {stays}."
    if severe := dict.fromkeys(s.judge for s in standings if s.status == Status.SEVERE):
        return f"{listing(severe, 4)} changed severely."
    if alarmed := list(dict.fromkeys(s.judge for s in standings if s.level or s in lost)):
        if len(alarmed) == len({s.judge for s in standings}) > 1:
            return "Every judge needs a look."
        return f"{listing(alarmed, 4)} {'needs' if len(alarmed) == 1 else 'need'} a look."
    gone = [_gone(removal) for removal in decision.removals if _on_the_charts(removal, date)]
    return " ".join([*gone[-1:], _calm(date, standings, "other judge" if gone else "judge")])


def _calm(date: dt.date, standings: Sequence[Standing], judge: str) -> str:
    """No alarm stands: say how much that means."""
    if not standings:
        return f"There is nothing to watch yet: no {judge} has given a verdict by {date}."
    if not (watched := [standing for standing in standings if not standing.warm_up]):
        nights = count(min(standing.warm_up for standing in standings), "more night")
        return f"It is too early to tell: the first baseline needs {nights}."
    newest = max(standing.last for standing in watched)
    until = f" up to {newest}, the last night with verdicts" if newest < date else ""
    if all(standing.blind for standing in watched):
        blind = "Drift cannot be seen until peers or anchors have a baseline."
        return f"No {judge} fails more often{until}. {blind}"
    return f"No {judge} shows a change{until}."


def _on_the_charts(removal: Removal, date: dt.date) -> bool:
    return 0 < (date - removal.date).days < SHOWN


def _gone(removal: Removal) -> str:
    since = f", having changed since {removal.since}" if removal.since else ""
    return f"{removal.judge} was removed on {removal.date}{since}: {removal.reason}."


def _lost(standing: Standing, date: dt.date) -> str:
    return (
        f"{standing.judge} on {standing.task} raised an alarm on {date}, which no longer shows: "
        "verdicts have been retracted or corrected, and its baseline may now hold the change. If "
        f"the alarm came from those verdicts, run `radar watch --accept {standing.judge}`."
    )


def _serves(change: dict[str, Any]) -> str:
    if change["served_model"] != change["model_before"]:
        return f"began to serve {change['served_model']}, after {change['model_before']}"
    new, old = (change[key] or "none" for key in ("fingerprint", "fingerprint_before"))
    return f"gave the new fingerprint {new}, after {old}"


def _advice(decision: Decision) -> list[str]:
    removed, lines = decision.removed, []
    if removed and decision.seated:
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
        for name in decision.kept
    ]
