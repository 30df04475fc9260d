"""Grading a table of outputs with the live panel."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import Field

from radar import llm
from radar.errors import RadarError, nearest
from radar.io import read_outputs
from radar.jobs import roster, routes, scoring
from radar.llm import Tally
from radar.llm.costs import require_prices
from radar.models import Model
from radar.outcome import Outcome, count, dollars, listing
from radar.params import RunDate, checked
from radar.store import Store, gradings, outputs
from radar.tasks import Task
from radar.workspace import Workspace

RETRY_NIGHTS = 3


@dataclass(frozen=True)
class Graded:
    """`earlier` verdicts were settled before this run; `tally` is what the run did, or would do."""

    tally: Tally
    earlier: int = 0
    judges: Sequence[Model] = ()
    dry_run: bool = False
    notes: Sequence[str] = ()

    @property
    def judged(self) -> int:
        return self.earlier + self.tally.judged

    @property
    def outcome(self) -> Outcome:
        tally = self.tally
        cost = "an unknown cost" if tally.cost is None else dollars(tally.cost)
        before = f" ({self.earlier:,} from earlier runs)" if self.earlier else ""
        done = (
            f"{count(self.judged, 'verdict')} judged{before} and {tally.undetermined:,} U, "
            f"with {count(tally.calls, 'call')} for {cost}."
        )
        headline, attention = tally.forecast() if self.dry_run else done, tally.problems()
        simulated = any(judge.mode == "simulated" for judge in self.judges)
        return Outcome("Grading", headline, "", tuple(attention), tally.exit_code, simulated)

    def to_json(self) -> dict[str, Any]:
        return {
            "judged": self.judged,
            "undetermined": self.tally.undetermined,
            "calls": self.tally.calls,
            "cost": self.tally.cost,
            "unasked": self.tally.unasked,
            "dry_run": self.dry_run,
            "judges": {judge.name: judge.mode for judge in self.judges},
            "notes": list(self.notes),
        }

    def _ipython_display_(self) -> None:
        from radar import report

        report.Blocks(report.opening(self.outcome, findings=self.notes))._ipython_display_()


@checked
def grade(
    table: Any,
    *,
    route: routes.Route = "panel",
    sample: Annotated[float, Field(gt=0, le=1)] = 1,
    max_cost: Annotated[float, Field(ge=0)] | None = None,
    dry_run: bool = False,
    date: RunDate | None = None,
    columns: dict[str, str] | None = None,
    values: dict[str, str] | None = None,
    workspace: str | Path = ".",
) -> Graded:
    """Have the panel grade a file or frame of outputs. What is already settled costs nothing.

    An output that names no task is graded on every task in `params/tasks.yaml`.
    """
    home, date = Workspace(workspace), date or dt.date.today()
    tasks = home.tasks()
    with home.store(create=False) as store:
        judges = roster.live_judges(home, store, keys=not dry_run)
    if max_cost is not None:
        require_prices(judges)
    frame, notes = read_outputs(table, columns=columns, values=values)
    frame = routes.sampled(_with_tasks(frame, tasks), sample)
    notes = [*notes, *_warnings(frame, judges, route)]

    def plan(store: Store) -> tuple[list[llm.Batch], int]:
        ids = pl.Series(outputs.add_outputs(store, frame.iter_rows(named=True)), dtype=pl.Int64)
        stored = frame.select("task", "item", "model", output_id=ids)
        work = list(routes.assign(route, stored.unique(maintain_order=True), judges, tasks))
        todo = scoring.batches(store, work, date=date, purpose="live")
        return todo, sum(map(len, work)) - sum(batch.size for batch in todo)

    if dry_run:
        with home.store() as store, store.transaction(keep=False):
            todo, earlier = plan(store)
            tally = llm.estimate(store, todo, purpose="live")
    else:
        with home.lock("grade"), home.store() as store:
            todo, earlier = plan(store)
            tally = llm.ask(store, todo, date=date, purpose="live", max_cost=max_cost)
    if tally.cost is None:
        notes.append("A cost needs each judge's `price` in models.yaml, and its token counts.")
    return Graded(tally, earlier, judges, dry_run, notes)


def ask_again(home: Workspace, date: dt.date, max_cost: float | None = None) -> Graded:
    """Ask the seated judges about their open U rows, each on at most three later nights."""
    with home.lock("grade"), home.store() as store:
        judges = roster.live_judges(home, store)
        work: list[scoring.Assignment | scoring.Pairing] = []
        seats = []
        for name, task in home.tasks().items():
            for judge in judges:
                ids = gradings.task_id(store, name, task), scoring.register(store, judge)
                seats.append(ids)
                for route, todo in gradings.open_u(store, *ids, date, RETRY_NIGHTS).items():
                    work.append(scoring.Assignment(judge, name, task, todo, route))
                if pairs := gradings.open_u_pairs(store, *ids, date, RETRY_NIGHTS):
                    work.append(scoring.Pairing(judge, name, task, pairs))
        batches = scoring.batches(store, work, date=date, purpose="live")
        tally = llm.ask(store, batches, date=date, purpose="live", max_cost=max_cost)
        left = sum(gradings.given_up(store, *ids, RETRY_NIGHTS) for ids in seats)
    note = f"Given up on {count(left, 'earlier U verdict')}: `radar grade FILE` asks again."
    return Graded(tally, judges=judges, notes=[note] * bool(left))


def _with_tasks(frame: pl.DataFrame, tasks: Mapping[str, Task]) -> pl.DataFrame:
    if not tasks:
        raise RadarError("There is no task to grade on. Give one a rubric in params/tasks.yaml.")
    unnamed = frame.filter(pl.col("task").is_null())
    each = [unnamed.with_columns(task=pl.lit(name)) for name in tasks]
    frame = pl.concat([frame.drop_nulls("task"), *each])
    for name in frame["task"].unique(maintain_order=True):
        if name not in tasks:
            raise RadarError(
                f"The outputs name the task '{name}', which params/tasks.yaml lacks. Add it, or "
                f"pass --set task=NAME. {nearest(name, tasks)}"
            )
        scoring.require_rubric(name, tasks[name])
    return frame


def _warnings(frame: pl.DataFrame, judges: Sequence[Model], route: routes.Route) -> list[str]:
    """Say which outputs no judge will see."""
    if route == "panel":
        unseen = frame.filter(*map(routes.is_own, judges))
        why = "every judge on the panel is that model. Add a judge, or use --route drawn"
    else:
        alone = pl.col("model").n_unique().over("task", "item") < 2
        unseen = frame.filter(alone & pl.lit(route == "pairwise"))
        why = "no other model in the table answered the same item"
    if unseen.is_empty():
        return []
    models = listing(unseen["model"].unique(maintain_order=True))
    message = f"Not graded: {count(len(unseen), 'output')} of {models}, since {why}."
    if len(unseen) == len(frame):
        raise RadarError(message)
    return [message]
