"""Grading a table of outputs with the live panel."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Unpack

import polars as pl
from pydantic import Field

from radar import llm
from radar.errors import RadarError, nearest
from radar.evidence.columns import EXTRA
from radar.evidence.tasks import Task
from radar.llm import Tally
from radar.llm.costs import require_prices
from radar.models import Model
from radar.outcome import Outcome, count, dollars, listing
from radar.panel import roster, routes, scoring
from radar.params import RunDate, checked
from radar.read.overlap import Lineage, Names
from radar.read.reading import Columns, outputs_to_grade
from radar.result import Result
from radar.store import Store, imports
from radar.store.intake import Intake, take_in
from radar.workspace import Workspace

# What other tools call the two texts that a judge needs.
_OTHER_NAMES = {
    "input": ("prompt", "question", "instruction", "query", "request", "inputs", "user_input"),
    "output": ("response", "answer", "completion", "reply", "generation", "prediction", "outputs"),
}


@dataclass(frozen=True, repr=False)
class Grading(Result):
    """`earlier` verdicts were settled before this run; `tally` is what the run did, or would do."""

    tally: Tally
    earlier: int = 0
    judges: Sequence[Model] = ()
    dry_run: bool = False
    notes: Sequence[str] = ()
    #: Earlier outputs that these correct.
    replaced: int = 0
    intake: Intake | None = None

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
        if self.replaced:
            verb = "would replace" if self.dry_run else "replaces"
            headline += f" This {verb} {count(self.replaced, 'earlier output')}."
        simulated = any(judge.mode == "simulated" for judge in self.judges)
        outcome = Outcome("Grading", headline, "", tuple(attention), tally.exit_code, simulated)
        return outcome.having_read(self.notes)

    @property
    def findings(self) -> Sequence[str]:
        return self.outcome.notes

    def to_json(self) -> dict[str, Any]:
        return {
            "judged": self.judged,
            "undetermined": self.tally.undetermined,
            "calls": self.tally.calls,
            "cost": self.tally.cost,
            "unasked": self.tally.unasked,
            "replaced": self.replaced,
            "dry_run": self.dry_run,
            "judges": {judge.name: judge.mode for judge in self.judges},
            "notes": list(self.notes),
        }


@checked
def grade(
    table: Any,
    *,
    route: routes.Route = "panel",
    sample: Annotated[float, Field(gt=0, le=1)] = 1,
    max_cost: Annotated[float, Field(ge=0)] | None = None,
    dry_run: bool = False,
    date: RunDate | None = None,
    replaces: Names = None,
    repeat: bool = False,
    name: str | None = None,
    workspace: str | Path | None = None,
    **reading: Unpack[Columns],
) -> Grading:
    """Have the panel grade a file or frame of outputs. What is already settled costs nothing.

    An output that names no task is graded on every task in `params/tasks.yaml`. A file that comes
    back changed corrects its earlier outputs, unless it is a `repeat`. So does a frame under the
    same `name`, and a file that `replaces` another.
    """
    home, date = Workspace(workspace), date or dt.date.today()
    tasks = home.tasks()
    with home.store(create=False) as store:
        judges = roster.live_judges(home, store, keys=not dry_run)
        names = imports.names(store) | {"task": list(tasks)}
    if max_cost is not None:
        require_prices(judges)
    found = outputs_to_grade(table, reading, names)
    frame = routes.sampled(_with_tasks(found.rows["outputs"], tasks), sample)
    _require_texts(frame, tasks, reading.get("values") or {})
    found = replace(found, rows={"outputs": frame})
    notes = [*found.notes, *_warnings(frame, judges, route)]

    def plan(store: Store) -> tuple[list[llm.Batch], int, Intake]:
        with store.transaction():
            lineage = Lineage.of(store, home.root, "grade", found.tables, name, replaces, repeat)
            intake = take_in(store, found, tasks, lineage, repeat=repeat)
        work = list(routes.assign(route, intake.work, judges, tasks))
        todo = scoring.batches(store, work, date=date, purpose="live")
        return todo, sum(map(len, work)) - sum(batch.size for batch in todo), intake

    if dry_run:
        with home.store() as store, store.transaction(keep=False):
            todo, earlier, intake = plan(store)
            tally = llm.estimate(store, todo, purpose="live")
    else:
        with home.lock("grade"), home.store() as store:
            todo, earlier, intake = plan(store)
            tally = llm.ask(store, todo, date=date, purpose="live", max_cost=max_cost)
    notes += intake.notes
    if intake.revived:
        notes.append(f"This brings back {count(intake.revived, 'retracted or replaced output')}.")
    if tally.cost is None:
        notes.append("A cost needs each judge's `price` in models.yaml, and its token counts.")
    return Grading(tally, earlier, judges, dry_run, notes, intake.replaced, intake=intake)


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
        scoring.require_columns(name, tasks[name], frame.filter(task=name))
    return frame


def _require_texts(frame: pl.DataFrame, tasks: Mapping[str, Task], given: Collection[str]) -> None:
    """Pay for no row that lacks a text which stands under another name."""
    shown = {column.lower() for name in frame["task"].unique() for column in tasks[name].columns}
    for text, others in _OTHER_NAMES.items():
        empty = frame[text].fill_null("") == ""
        for other in () if text in given else others:
            if other in shown or EXTRA + other not in frame:
                continue
            # A column that is filled beside the text too is something else, such as a reference.
            filled = frame[EXTRA + other].is_not_null()
            if filled.any() and (empty | ~filled).all():
                raise RadarError(
                    f"The judges would not see the {text} of {count(int(filled.sum()), 'row')}, "
                    f"which have `{other}` instead. Rename it, or pass --column {text}={other}. "
                    f"To grade without it, pass --set {text}=."
                )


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
