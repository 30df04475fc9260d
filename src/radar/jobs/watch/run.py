"""The watch job: grade the frozen texts, follow the history, and act on the latest night."""

import datetime as dt
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import Field

from radar.errors import RadarError, nearest
from radar.jobs.watch import anchors as frozen
from radar.jobs.watch import daily_judge, history, removal
from radar.jobs.watch.result import Watch
from radar.outcome import count
from radar.params import RunDate, checked
from radar.progress import progress
from radar.stats.drift import DEFAULTS, Limits
from radar.stats.verdicts import HUMAN
from radar.store import watch as records
from radar.workspace import Workspace

MAX_JUDGES = 100


@checked
def watch(
    *,
    date: RunDate | None = None,
    anchors: Annotated[int, Field(ge=0)] = frozen.SIZE,
    max_cost: Annotated[float, Field(ge=0)] | None = None,
    thresholds: Limits | None = None,
    workspace: str | Path = ".",
) -> Watch:
    """Check every judge against its own past. A severe one leaves the panel, unless its lab's last.

    With `anchors=0` no model is called.
    """
    home, date, limits = Workspace(workspace), date or dt.date.today(), thresholds or DEFAULTS
    tally, notes = frozen.grade_anchors(home.root, date, anchors, max_cost)
    evidence = home.evidence(["live", "anchor"])
    notes += evidence.notes
    undated = evidence.gradings.select((~HUMAN & pl.col("date").is_null()).sum()).item()
    if undated:
        notes.append(f"Left out {count(undated, 'verdict')} without a date.")
    attempts = history.attempts(evidence)
    tasks = attempts.group_by("task").agg(pl.n_unique("rater")).sort("task").collect()
    with home.store(create=False) as store, progress("Watch", len(tasks), "tasks") as bar:
        accepted = records.acceptances(store)
        found = [daily_judge.follow(store, date, accepted, limits)]
        for name, judges in tasks.iter_rows():
            if judges > MAX_JUDGES:
                notes.append(f"{name} is not watched: it has over {MAX_JUDGES} judges.")
                continue
            scale = evidence.tasks[name].scale if name in evidence.tasks else None
            rows = attempts.filter(task=name).collect()
            found.append(history.follow(rows, scale, date, accepted, limits))
            bar.update()
        standings = [standing for own, _ in found for standing in own]
        nights = pl.concat(trail for _, trail in found)
        with store.transaction():
            decision = removal.decide(store, standings, home.models(), date)
            served = records.served_changes(store, date)
            result = Watch(date, standings, nights, decision, served, tally, notes)
            for alarm in result.alarms:
                told = alarm.judge, alarm.version, alarm.task, alarm.status, result.message(alarm)
                records.add_alert(store, date, *told)
    return result


@checked
def accept(
    judges: Sequence[str],
    *,
    task: str | None = None,
    date: RunDate | None = None,
    workspace: str | Path = ".",
) -> None:
    """Take these judges as they are now: alarms clear, and later nights make a new baseline."""
    with Workspace(workspace).store(create=False) as store, store.transaction():
        known, tasks = records.watched(store)
        if task not in (None, daily_judge.TASK, *tasks):
            raise RadarError(f"The store has no task '{task}'. {nearest(str(task), tasks)}")
        for judge in judges:
            if judge not in known:
                raise RadarError(f"The store has no judge '{judge}'. {nearest(judge, known)}")
            records.accept(store, judge, task, date)
