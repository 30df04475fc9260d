"""Following a task's dated verdicts night after night: who has changed, by how much, and when."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from radar.bench.intervals import mean_by
from radar.evidence.tasks import Task
from radar.result import floats, strings
from radar.u_reasons import OUTAGES
from radar.watch.alarms import RATES, STATUS, Standing, Status, in_units, leading_shift
from radar.watch.drift import SEVERE, Checks, Limits, Night, Reading, Shared, TaskWatch
from radar.watch.drift.alarm import RECENT, Array
from radar.watch.drift.peers import WINDOW
from radar.watch.drift.rates import design_effect

#: The nights whose measurements are kept, to be drawn.
SHOWN = 60
#: The nights that are loaded together.
BLOCK = 30
#: A measurement, between the `low` and `high` that chance usually gives.
NIGHTS = pl.Schema(
    {"date": pl.Date}
    | strings("task", "judge", "judge_version", "check", "status", "unit")
    | floats("value", "low", "high")
)
_ATTEMPT = ["judge_id", "output_id", "versus", "anchor"]


@dataclass(frozen=True)
class History:
    """One task's attempts under one rubric. `store.watch_history` describes the frames."""

    task: str
    rubric: Task | None
    judges: pl.DataFrame
    #: Each `date`, `judge_id` and `kind` of attempt: live, anchor or comparison.
    calendar: pl.DataFrame
    anchors: Sequence[int]
    refusals: pl.DataFrame
    #: Nights are loaded only if they are needed.
    attempts: Callable[[Sequence[dt.date]], pl.DataFrame]


@dataclass
class Followed:
    standings: list[Standing] = field(default_factory=list)
    #: Rows of NIGHTS.
    nights: list[tuple[Any, ...]] = field(default_factory=list)
    #: A judge's id, and the date of a shift that was accepted, outlasted the judge, or stands.
    changes: set[tuple[int, dt.date]] = field(default_factory=set)


def follow(
    history: History,
    date: dt.date,
    accepted: Sequence[tuple[dt.date, str]],
    limits: Limits,
) -> Followed:
    """Where a task's recent judges stood on `date`. `accepted` holds dates and judges' names.

    Old nights are passed over while every baseline is full and no alarm stands. If a change then
    seems to begin just after such a gap, it may have begun inside it, and all nights are followed.
    """
    ends = {date, dt.date.max, *(day for day, _ in accepted)}
    quick = _Replay(history, limits)
    found = quick.run(date, accepted, _leading_up_to(ends, history.calendar, date))
    days = set(history.calendar["date"])
    return _Replay(history, limits).run(date, accepted, days) if quick.unsure else found


def measurement(check: str, reading: Reading, rubric: Task | None) -> tuple[Any, ...]:
    """The columns of NIGHTS from `check` on."""
    value, unit = in_units(check, reading.value, rubric)
    low, high = (in_units(check, side * reading.limit, rubric)[0] for side in (-1, 1))
    return check, STATUS[reading.level].value, unit, value, 0 if check in RATES else low, high


def onset(checks: Checks, days: Sequence[dt.date]) -> dt.date | None:
    """When the earliest of these alarms began. `days` are the nights that were numbered."""
    return min((days[r.onset - 1] for r in checks.values() if r.level and r.onset), default=None)


def _leading_up_to(ends: set[dt.date], calendar: pl.DataFrame, date: dt.date) -> set[dt.date]:
    """The nights that are shown, and each judge's last window of each kind before each end."""
    recent = pl.col("date").rank("dense", descending=True).over("judge_id", "kind") <= WINDOW
    windows = (calendar.filter(pl.col("date") <= end).filter(recent)["date"] for end in ends)
    shown = calendar.filter(pl.col("date") <= date)["date"].unique().sort().tail(SHOWN)
    return set(shown).union(*windows)


class _Replay:
    """One pass over a history. Judges are numbered by their place in `history.judges`."""

    def __init__(self, history: History, limits: Limits) -> None:
        self.history, self.judges = history, history.judges.to_dicts()
        self.places = {judge["judge_id"]: place for place, judge in enumerate(self.judges)}
        self.watch, self.found = TaskWatch(len(self.judges), limits), Followed()
        self.days: list[dt.date] = []
        self.after_gaps: set[dt.date] = set()
        self.seen: dict[int, dict[str, Any]] = {}
        #: For each judge whose level has shifted: the first night of alarm, and the onset.
        self.shifts: dict[int, tuple[int, dt.date]] = {}
        self.unsure = False

    def run(
        self, date: dt.date, accepted: Sequence[tuple[dt.date, str]], needed: set[dt.date]
    ) -> Followed:
        nights: dict[dt.date, dict[str, list[int]]] = {}
        for day, judge, kind in self.history.calendar.iter_rows():
            nights.setdefault(day, {}).setdefault(kind, []).append(self.places[judge])
        shown = set(sorted(day for day in nights if day <= date)[-SHOWN:])
        loaded: dict[dt.date, Night] = {}
        standings, since_gap = {}, RECENT
        for day in sorted({*nights, date, *(day for day, _ in accepted)}):
            if day in needed or (day in nights and not self._settled(nights[day])):
                if (since_gap := since_gap + 1) <= RECENT:
                    self.after_gaps.add(day)
                if day not in loaded:
                    ahead = sorted(d for d in (needed if day in needed else nights) if d >= day)
                    loaded = _load(self.history, ahead[:BLOCK], self.places)
                self._add(day, loaded[day], shown=day in shown)
            elif day in nights:
                since_gap = 0
            for j, judge in enumerate(self.judges):
                if (day, judge["judge"]) in accepted:
                    self._keep_shift(j)
                    self.watch.restart([j])
            if day == date:
                standings = {j: self._standing(j, now) for j, now in self.watch.state().items()}
        for j in list(self.shifts):
            self._keep_shift(j)
        latest = self.watch.state()
        self.found.standings = [
            replace(s, still_severe=any(r.level == SEVERE for r in latest.get(j, {}).values()))
            for j, s in standings.items()
        ]
        return self.found

    def _settled(self, by_kind: Mapping[str, list[int]]) -> bool:
        asked = [judge for judges in by_kind.values() for judge in judges]
        return self.watch.settled(asked, by_kind.get("live", []), by_kind.get("anchor", []))

    def _add(self, day: dt.date, night: Night, *, shown: bool) -> None:
        if not night.calls.any():
            return
        self.days.append(day)
        measured, state = self.watch.add(night), self.watch.state()
        for j, (u, n, *_) in enumerate(night.calls.tolist()):
            if n:
                tonight = {"last": day, "judged": int(n - u), "undetermined": int(u)}
                self.seen[j] = self.seen.get(j, {"first": day}) | tonight
                self._date_shift(j, state[j])
        for j, check in measured if shown else ():
            point = measurement(check, state[j][check], self.history.rubric)
            who = self.judges[j]["judge"], self.judges[j]["judge_version"]
            self.found.nights.append((day, self.history.task, *who, *point))

    def _date_shift(self, j: int, checks: Checks) -> None:
        """An onset is estimated afresh in an alarm's first week, and then stays."""
        check = leading_shift(checks)
        if check is None or checks[check].shared is Shared.SPLIT:
            self.shifts.pop(j, None)
            return
        raised = self.shifts[j][0] if j in self.shifts else len(self.days)
        if len(self.days) - raised < RECENT and (since := onset({check: checks[check]}, self.days)):
            self.shifts[j] = raised, since
            self.unsure |= since in self.after_gaps

    def _keep_shift(self, j: int) -> None:
        if j in self.shifts:
            self.found.changes.add((self.judges[j]["judge_id"], self.shifts.pop(j)[1]))

    def _standing(self, j: int, checks: Checks) -> Standing:
        judge = self.judges[j]
        return Standing(
            task=self.history.task,
            judge=judge["judge"],
            version=judge["judge_version"],
            mode=judge["judge_mode"],
            lab=judge["judge_lab"],
            **self.seen[j],
            checks=checks,
            warm_up=self.watch.rates[j].lacking,
            since=self.shifts[j][1] if j in self.shifts else onset(checks, self.days),
            rubric=self.history.rubric,
        )


def _load(
    history: History, days: Sequence[dt.date], places: Mapping[int, int]
) -> dict[dt.date, Night]:
    """Each night's attempts as matrices. A comparison counts only toward the no-score rate."""
    scale, refusals = history.rubric and history.rubric.scale, history.refusals
    refused = refusals.rename({"date": "refused"}).with_columns(anchor=False)
    rows = (
        history.attempts(days)
        .join(refused, _ATTEMPT, "left", nulls_equal=True, maintain_order="left")
        .filter(
            # Asking again about a text that a judge could not handle says nothing new about it.
            (pl.col("date") <= pl.col("refused")).fill_null(True),
            pl.col("u_reason").ne_missing("not_text"),  # never sent
            pl.col("judge_id").is_in(list(places)),
        )
        .with_columns(
            night=pl.col("date").replace_strict(days, range(len(days)), return_dtype=pl.Int64),
            judge=pl.col("judge_id").replace_strict(places, return_dtype=pl.Int64),
            points=1 + (pl.col("score") - scale.low) / scale.points(1) if scale else "score",
        )
    )
    calls, frozen = _calls(rows, len(days), len(places)), np.asarray(history.anchors)
    scored = rows.drop_nulls("points").select("night", "anchor", "output_id", "judge", "points")
    parts = scored.partition_by("night", "anchor", as_dict=True)
    return {
        day: Night(
            _matrix(parts.get((night, False)), len(places)),
            _matrix(parts.get((night, True)), len(places), frozen),
            calls[night],
        )
        for night, day in enumerate(days)
    }


def _matrix(rows: pl.DataFrame | None, judges: int, outputs: Array | None = None) -> Array | None:
    """Mean points by output and judge. `outputs` fixes the ids of its rows, in order."""
    if rows is None:
        return None
    output, judge, points = (rows[name].to_numpy() for name in ("output_id", "judge", "points"))
    outputs = np.unique(output) if outputs is None else outputs
    cell = outputs.searchsorted(output) * judges + judge
    return mean_by(cell, points, len(outputs) * judges).reshape(-1, judges)


def _calls(rows: pl.DataFrame, nights: int, judges: int) -> Array:
    """The first attempt on each output counts, so running a night again changes nothing."""
    reason = pl.col("u_reason")
    counts = (
        rows.lazy()
        .unique(["night", *_ATTEMPT], keep="first")
        .with_columns(u=reason.is_not_null(), outages=reason.is_in(list(OUTAGES)))
        .group_by("night", "judge", "item")
        .agg(pl.col("u", "outages").sum(), n=pl.len())
        .group_by("night", "judge")
        .agg(pl.col("u", "n", "outages").sum(), squares=(pl.col("u") ** 2).sum(), items=pl.len())
        .collect()
    )
    night, judge, u, n, outages, squares, items = counts.to_numpy().astype(int).T
    calls = np.zeros((nights, judges, 4))
    calls[night, judge] = np.stack([u, n, outages, design_effect(u, squares, n, items)], axis=1)
    return calls


def merge_rubrics(current: Sequence[Standing], earlier: Sequence[Standing]) -> list[Standing]:
    """A task's standings, with the alarms of its earlier rubrics: an edit clears none.

    Only a judge's failures to answer are measured afresh at once. A judge's older version goes.
    """
    merged = {(s.judge, s.version): s for s in current}
    for old in earlier:
        now = merged.get((old.judge, old.version))
        checks = {c: r for c, r in old.checks.items() if c != "no_score" or not now}
        carried = replace(old, checks=checks, carried=True)
        if carried.level > (now.level if now else 0):
            merged[old.judge, old.version] = replace(carried, last=(now or old).last)
    return [
        s
        for s in merged.values()
        if not any(new.judge == s.judge and new.first > s.last for new in merged.values())
    ]


def lost_alarms(
    standings: Sequence[Standing],
    nights: pl.DataFrame,
    told: Mapping[tuple[str, str, str], dt.date],
    accepted: Sequence[tuple[dt.date, str, str | None]],
) -> list[tuple[Standing, dt.date]]:
    """The calm judges whose last alarm, `told` on some date, their NIGHTS do not show.

    Baselines are built anew from the verdicts that count. When some are taken out, a change can
    slip into a baseline, and would then pass for normal.
    """
    lost = []
    for s in standings:
        if s.level or not (date := told.get((s.judge, s.version, s.task))):
            continue
        own = nights.filter(task=s.task, judge=s.judge, judge_version=s.version)
        since = own.filter(pl.col("date") > date - dt.timedelta(RECENT))
        settled = any(d >= date and j == s.judge and t in (None, s.task) for d, j, t in accepted)
        if (own["date"] <= date).any() and (since["status"] == Status.OK).all() and not settled:
            lost.append((s, date))
    return lost
