"""Following each task in the store under each of its rubrics, and telling when one is edited."""

import datetime as dt
from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from radar import dates
from radar.evidence.assembly import by_force
from radar.evidence.columns import lab_of
from radar.outcome import Doubt, count, listing
from radar.store import Store, batches, gradings
from radar.watch import follow as drift
from radar.watch import history as watch_history
from radar.watch import records as watch
from radar.watch.drift import Limits
from radar.workspace import Workspace

# Pairs of judges are followed in matrices, whose cost grows with the square.
MAX_JUDGES = 100


class Histories:
    """The store's tasks as the watch of `date` sees them. `notes` say what it leaves out."""

    def __init__(self, home: Workspace, store: Store, date: dt.date) -> None:
        self.store, self.date, self.tasks = store, date, home.tasks()
        self.versions = gradings.versions(store, self.tasks)
        self.gone = batches.verdicts_aside(store)
        lab = pl.coalesce("judge_lab", lab_of("judge", home.models()))
        self.judges = watch_history.judges(store).with_columns(judge_lab=lab)
        calendar = watch_history.calendar(store).join(self.judges, "judge_id")
        self.order = by_force(self.versions, calendar)
        self.notes: list[str] = []
        if undated := calendar.filter(pl.col("date").is_null())["rows"].sum():
            self.notes.append(f"Left out {count(int(undated), 'verdict')} without a date.")
        nights = calendar["date"].drop_nulls().unique().sort()
        self.later = dates.following(nights, date)
        if slips := [night for night in nights if night > date and night not in self.later]:
            self.notes.append(f"Left out the verdicts dated {listing(map(str, slips))}.")
        compared = pl.when(table="comparisons").then(pl.lit("comparison"))
        self.calendar = calendar.filter(pl.col("date") <= max([date, *self.later])).with_columns(
            kind=compared.otherwise("purpose"),
            task=pl.col("task_id").replace_strict(
                {n: version.name for n, version in self.versions.items()}, return_dtype=pl.String
            ),
        )
        self.names: list[str] = sorted(set(self.calendar["task"]))

    def follow(
        self, name: str, accepted: Sequence[watch.Acceptance], limits: Limits
    ) -> drift.Followed:
        """A task under the rubric in force, with the alarms that stand under earlier ones."""
        if self.calendar.filter(task=name)["judge_id"].n_unique() > MAX_JUDGES:
            self.notes.append(Doubt(f"{name} is not watched: it has over {MAX_JUDGES} judges."))
            return drift.Followed()
        resets = [(day, judge) for day, judge, task in accepted if task in (None, name)]
        used = {table: self._used(name, table) for table in ("gradings", "comparisons")}
        in_force = {table: ids[-1] for table, ids in used.items() if ids}
        found, *earlier = (
            drift.follow(self._history(name, ids), self.date, resets, limits)
            for ids in (in_force, *({"gradings": n} for n in used["gradings"][:-1]))
        )
        alarms = [standing for followed in earlier for standing in followed.standings]
        found.standings = drift.merge_rubrics(found.standings, alarms)
        return found

    def edited(self, name: str) -> str | None:
        """An alert, if this task's rubric is not the one of the watch before. It is recorded."""
        if self.later:
            return None
        used = self._used(name, "gradings") or self._used(name, "comparisons")
        version, task = self.versions[used[-1]], self.tasks.get(name)
        now = str(version.hash)
        if version.task and version.task.gradable and task and task.gradable:
            now = gradings.task_hash(name, task)
        # With no watch before, the latest earlier verdicts say which rubric was in force.
        earlier = self.calendar.filter(pl.col("task_id").is_in(used), pl.col("date") < self.date)
        then = earlier.sort("date", "task_id")["task_id"].last() or used[-1]
        before = watch.rubric_before(self.store, name, self.date) or self.versions[then].hash  # type: ignore[index]
        watch.note_rubric(self.store, name, self.date, now)
        if before == now:
            return None
        return (
            f"The rubric, prompt or scale of {name} has changed. Its earlier verdicts and labels "
            "leave the bench, and its baselines and anchors start again; alarms of drift stand. "
            "If that was not meant, restore params/tasks.yaml to the letter, and they come back."
        )

    def _used(self, name: str, table: str) -> list[int]:
        """The ids of a task's rubrics that have rows in this table, the one in force last."""
        used = set(self.calendar.filter(task=name, table=table)["task_id"])
        return [task for task in self.order if task in used]

    def _history(self, name: str, ids: Mapping[str, int]) -> drift.History:
        own = pl.concat(self.calendar.filter(table=table, task_id=n) for table, n in ids.items())
        return drift.History(
            name,
            self.versions[next(iter(ids.values()))].task,
            self.judges.filter(pl.col("judge_id").is_in(own["judge_id"].implode())),
            own.select("date", "judge_id", "kind").unique(),
            watch_history.anchored(self.store, ids.get("gradings")),
            watch_history.refusals(self.store, ids),
            partial(watch_history.attempts, self.store, ids, self.gone),
        )
