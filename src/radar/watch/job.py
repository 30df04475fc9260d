"""The watch job: grade the frozen texts, follow every task, and remove a severe judge."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import Field

from radar import dates
from radar.errors import RadarError, nearest
from radar.evidence import Evidence
from radar.evidence.tasks import Task
from radar.models import Model
from radar.outcome import tracked
from radar.params import RunDate, checked
from radar.store import Store, gradings, panels
from radar.store.evidence import load
from radar.watch import daily_judge, records
from radar.watch.alarms import DEFAULTS, OK, SEVERE, Limits
from radar.watch.anchors import ANCHORS, grade_anchors
from radar.watch.checks import SHIFTS
from radar.watch.follow import Followed, follow
from radar.watch.result import JUDGES, NIGHTS, REMOVALS, SERVED, JudgeState, Watch
from radar.workspace import Workspace

_PURPOSES = "live", "anchor"
#: Each model name or fingerprint that a judge's provider first gave after its first night.
_SERVED_CHANGES = """
    SELECT * FROM (
        SELECT judge, min(date) AS date, served_model, fingerprint,
            lag(served_model) OVER turn AS model_before,
            lag(fingerprint) OVER turn AS fingerprint_before,
            min(min(date)) OVER (PARTITION BY judge) AS since
        FROM served WHERE date <= ? GROUP BY judge, served_model, fingerprint
        WINDOW turn AS (PARTITION BY judge ORDER BY min(date), min(rowid)))
    WHERE date > since ORDER BY date DESC, judge"""
#: Each judge's last removal by a date.
_REMOVALS = """SELECT max(date) AS last, judge, reason, since FROM removals WHERE date <= ?
               GROUP BY judge ORDER BY last"""


@checked
def watch(
    *,
    date: RunDate | None = None,
    anchors: Annotated[int, Field(ge=0)] = ANCHORS,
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
    tally, notes = grade_anchors(home.root, date, anchors, max_cost)
    tasks, models = home.tasks(), home.models()
    with home.store(create=False) as store:
        evidence, edits = load(store, tasks, models, _PURPOSES), []
        found = {daily_judge.TASK: daily_judge.follow(store, date, limits)}
        for name in tracked("Watch", evidence.task_names, "tasks"):
            part = evidence.only(name)
            found[name] = task = _follow_rubrics(store, name, part, models, date, limits)
            if task.last_night and task.last_night <= date:
                edits += _rubric_change(store, name, part.tasks.get(name), tasks.get(name), date)
            del part  # or two tasks would be in memory while the next one loads
        states = [state for task in found.values() for state in task.states]
        with store.transaction():
            shifts = [(name, *shift) for name, task in found.items() for shift in task.shifts]
            records.set_changes(store, date, shifts)
            _remove_worst(store, states, models, date)
            states = sorted(_in_use(store, states, date), key=lambda s: (-s.level, s.task, s.judge))
            store.db.executemany(
                "INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [
                    (str(date), s.judge, s.judge_version, s.task, s.status, s.message)
                    for s in states
                    if s.level
                ],
            )
        seated = [seat.name for seat in panels.seated(store)]
        removals = store.frame(_REMOVALS, REMOVALS, (str(date),))
        severe = {state.judge for state in _severe_on_panel(store, states)}
        charted = [row for task in found.values() for row in task.charted]
        nights = pl.DataFrame(charted, NIGHTS, orient="row")
        return Watch(
            date=date,
            judges=pl.DataFrame({c: [getattr(s, c) for s in states] for c in JUDGES}, JUDGES),
            removed=removals.filter(date=date)["judge"].to_list(),
            kept_as_last_of_lab=sorted(severe & _last_of_lab(store, models)),
            removals=removals.filter(~pl.col("judge").is_in(seated)),
            served_changes=store.frame(_SERVED_CHANGES, SERVED, (str(date),)),
            rubric_changes=edits,
            notes=notes + [note for task in found.values() for note in task.notes],
            nights=nights.sort("task", "check", "judge", "date"),
            states=states,
            tally=tally,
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
    sql = """SELECT name FROM judges WHERE mode != 'human'
             UNION SELECT judge FROM verdicts WHERE call_id IS NOT NULL"""
    with Workspace(workspace).store(create=False) as store, store.transaction():
        known = {name for (name,) in store.db.execute(sql)}
        tasks = {name for (name,) in store.db.execute("SELECT name FROM tasks")}
        if task not in (None, daily_judge.TASK, *tasks):
            raise RadarError(f"The store has no task '{task}'. {nearest(str(task), tasks)}")
        for judge in judges:
            if judge not in known:
                raise RadarError(f"The store has no judge '{judge}'. {nearest(judge, known)}")
            records.accept(store, judge, task, date)


def _follow_rubrics(
    store: Store,
    name: str,
    evidence: Evidence,
    models: Mapping[str, Model],
    date: dt.date,
    limits: Limits,
) -> Followed:
    """Follow a task, and keep the alarms of drift under its earlier rubrics: no edit clears one."""
    accepted = records.acceptances(store, name)
    found = follow(name, evidence, date, accepted, limits)
    states = {(state.judge, state.judge_version): state for state in found.states}
    now = evidence.tasks.get(name)
    for version in gradings.versions(store).values():
        is_earlier = version.name == name and not version.any_rubric and not version.is_of(now)
        if not (is_earlier and version.task and now):
            continue
        rubric = version.task.model_copy(update={"lower_is_better": now.lower_is_better})
        earlier = load(store, {name: rubric}, models, _PURPOSES).only(name)
        graded = replace(earlier, comparisons=earlier.comparisons.clear())
        for old in follow(name, graded, date, accepted, limits).states:
            current = states.get((old.judge, old.judge_version))
            drift = {check: m for check, m in old.checks.items() if check != "no_score"}
            carried = replace(old, checks=drift, last_night=(current or old).last_night)
            if carried.level > (current.level if current else OK):
                states[old.judge, old.judge_version] = replace(carried, under_earlier_rubric=True)
    return replace(found, states=list(states.values()))


def _rubric_change(
    store: Store, name: str, used: Task | None, configured: Task | None, date: dt.date
) -> list[str]:
    """Record the task's rubric, and return an alert if it differs from the watch before.

    `used` is the rubric of the task's verdicts. An edit of the `configured` one counts at once,
    before anything is graded under it.
    """
    graded_here = used and used.gradable and configured and configured.gradable
    now = gradings.version_of(store, name, configured if graded_here else used).hash
    before = records.rubric_before(store, name, date) or gradings.version_of(store, name, used).hash
    with store.transaction():
        if records.rubric_before(store, name, date + dt.timedelta(1)) != now:
            store.insert("rubrics_in_force", date=str(date), task=name, hash=now)
    # Verdicts that name no rubric go on counting, and their scale may be derived anew.
    if now == before or not (used and used.gradable):
        return []
    return [
        f"The rubric, prompt or scale of {name} has changed. Its earlier verdicts and labels "
        "leave the bench, and its baselines and anchors start again; alarms of drift stand. "
        "If that was not meant, restore params/tasks.yaml to the letter, and they come back."
    ]


def _remove_worst(
    store: Store, states: Sequence[JudgeState], models: Mapping[str, Model], date: dt.date
) -> None:
    """Take the worst severe judge off the panel, unless one has left on this date or after it."""

    def harm(state: JudgeState) -> float:
        """The size of its change in points. Giving no score at all counts as the scale's 9."""
        severe = {c: alarm for c, alarm in state.checks.items() if alarm.level == SEVERE}
        return max(abs(alarm.size or 0) * (1 if c in SHIFTS else 9) for c, alarm in severe.items())

    removals, kept = records.removals(store), _last_of_lab(store, models)
    severe = [s for s in _severe_on_panel(store, states) if s.still_severe and s.judge not in kept]
    if not severe or date in removals or dates.following(removals, date):
        return
    worst, panel = min(severe, key=lambda s: (-harm(s), s.judge)), panels.history(store)[-1]
    reason, since = f"on {worst.task} it {worst.faults}", worst.since and str(worst.since)
    store.insert("removals", date=str(date), judge=worst.judge, reason=reason, since=since)
    staying = [seat.id for seat in panel.seats if seat.name != worst.judge]
    why, effective = f"the watch removed {worst.judge}: {reason}", max(date, panel.effective)
    panels.add_panel(store, staying, effective, why, provisional=panel.provisional, by_watch=True)


def _severe_on_panel(store: Store, states: Sequence[JudgeState]) -> list[JudgeState]:
    """The severe states of the seated versions, under the names of their seats."""
    seated = {seat.version: seat.name for seat in panels.seated(store)}
    severe = [s for s in states if s.level == SEVERE and s.judge_version in seated]
    return [replace(state, judge=seated[state.judge_version]) for state in severe]


def _last_of_lab(store: Store, models: Mapping[str, Model]) -> set[str]:
    """The seated judges that are not known to share their lab with another."""
    labs = {}
    for seat in panels.seated(store):
        configured = models[seat.name].lab if seat.name in models else None
        labs[seat.name] = (configured or seat.lab or "").lower()
    return {name for name, lab in labs.items() if not lab or list(labs.values()).count(lab) == 1}


def _in_use(store: Store, states: Sequence[JudgeState], date: dt.date) -> list[JudgeState]:
    """Drop the judges that left the panel and have not graded since, and superseded versions."""
    removals, seated = records.removals(store), [seat.version for seat in panels.seated(store)]
    departures = list(removals.items())
    for before, after in pairwise(panels.history(store)):
        departures += [(after.effective, s.name) for s in before.seats if s not in after.seats]

    def has_left(s: JudgeState) -> bool:
        if s.task == daily_judge.TASK or s.judge_version in seated or s.judge == removals.get(date):
            return False
        return any(name == s.judge and s.last_night <= day <= date for day, name in departures)

    def is_superseded(old: JudgeState) -> bool:
        versions = (s for s in states if (s.task, s.judge) == (old.task, old.judge))
        return any(version.first_night > old.last_night for version in versions)

    return [state for state in states if not has_left(state) and not is_superseded(state)]
