"""The watch job: grade the frozen texts, follow the history, and act on the latest night."""

import datetime as dt
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import Field

from radar.errors import RadarError, nearest
from radar.outcome import tracked
from radar.params import RunDate, checked
from radar.watch import anchors as frozen
from radar.watch import daily_judge, removal
from radar.watch import records as records
from radar.watch.drift import DEFAULTS, Limits
from radar.watch.follow import NIGHTS, lost_alarms
from radar.watch.result import Watch
from radar.watch.rubrics import Histories
from radar.workspace import Workspace


@checked
def watch(
    *,
    date: RunDate | None = None,
    anchors: Annotated[int, Field(ge=0)] = frozen.SIZE,
    max_cost: Annotated[float, Field(ge=0)] | None = None,
    thresholds: Limits | None = None,
    workspace: str | Path | None = None,
) -> Watch:
    """Check every judge against its own past. A severe one leaves the panel, unless its lab's last.

    First each judge grades a task's `anchors` frozen outputs afresh, for at most `max_cost` dollars
    in all; with `anchors=0` no model is called. `thresholds` is a dict such as `{"alert": 4}`.
    Running a `date` again changes nothing.
    """
    home, date, limits = Workspace(workspace), date or dt.date.today(), thresholds or DEFAULTS
    tally, notes = frozen.grade_anchors(home.root, date, anchors, max_cost)
    with home.store(create=False) as store:
        with store.snapshot():
            histories, accepted = Histories(home, store, date), records.acceptances(store)
            found = {daily_judge.TASK: daily_judge.follow(store, date, accepted, limits)}
            for name in tracked("Watch", histories.names, "tasks"):
                found[name] = histories.follow(name, accepted, limits)
        standings = [standing for task in found.values() for standing in task.standings]
        changes = {(name, *change) for name, task in found.items() for change in task.changes}
        with store.transaction():
            records.set_changes(store, date, changes)
            decision = removal.decide(store, standings, home.models(), date)
            current = [standing for standing in standings if standing not in decision.retired]
            current.sort(key=lambda s: (-s.level, s.task, s.judge))
            for alarm in filter(lambda standing: standing.level, current):
                told = alarm.judge, alarm.version, alarm.task, alarm.status, alarm.message(date)
                records.add_alert(store, date, *told)
            rows = [row for task in found.values() for row in task.nights]
            nights = pl.DataFrame(rows, NIGHTS, orient="row")
            alerts = records.last_alerts(store, date) if histories.gone.height else {}
            return Watch.of(
                date,
                current,
                decision,
                nights=nights,
                lost=lost_alarms(current, nights, alerts, accepted),
                served=records.served_changes(store, date),
                edits=list(filter(None, map(histories.edited, histories.names))),
                tally=tally,
                notes=notes + histories.notes,
            )


@checked
def accept(
    judges: Sequence[str],
    *,
    task: str | None = None,
    date: RunDate | None = None,
    workspace: str | Path | None = None,
) -> None:
    """Take these judges as they are now: alarms clear, and later nights make a new baseline.

    It holds on one `task` or on all, from the night after `date`: by default, the judge's last.
    """
    with Workspace(workspace).store(create=False) as store, store.transaction():
        known, tasks = records.watched(store)
        if task not in (None, daily_judge.TASK, *tasks):
            raise RadarError(f"The store has no task '{task}'. {nearest(str(task), tasks)}")
        for judge in judges:
            if judge not in known:
                raise RadarError(f"The store has no judge '{judge}'. {nearest(judge, known)}")
            records.accept(store, judge, task, date)
