"""Grading a table of outputs with the live panel."""

import datetime as dt
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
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
from radar.panel import routes, scoring
from radar.params import RunDate, checked
from radar.read import loading
from radar.read.columns import Layout
from radar.read.flat import flatten, spelled
from radar.read.reading import Columns
from radar.read.scales import Versions
from radar.result import Result
from radar.store import gradings
from radar.store.batches import Names
from radar.store.intake import Intake, Terms
from radar.workspace import Workspace

# What other tools call the two texts that a judge needs.
_OTHER_NAMES = {
    "input": re.compile("(user_?)?(prompt|question|instruction|query|request|input)s?"),
    "output": re.compile("(response|answer|completion|reply|generation|prediction|output)s?"),
}
# Such a column is filled just where a model gave nothing, and that is a result to grade.
_FAILURE = re.compile("error|exception|fail|status|reason|refus")


@dataclass(frozen=True, repr=False)
class Grading(Result):
    """`earlier` verdicts were settled before this run; `tally` is what the run did, or would do."""

    tally: Tally
    earlier: int = 0
    judges: Sequence[Model] = ()
    dry_run: bool = False
    notes: Sequence[str] = ()
    #: Earlier outputs that have left, since these correct them or their file lacks them now.
    replaced: int = 0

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
    back changed replaces its earlier outputs, unless it is a `repeat`. So does a frame under the
    same `name`, and a file that `replaces` another.
    """
    terms = Terms("grade", Workspace(workspace).root, name, replaces, repeat)
    return grade_on(
        terms, table, reading, route, sample, date or dt.date.today(), max_cost, dry_run
    )


def grade_on(
    terms: Terms,
    table: Any,
    reading: Columns,
    route: routes.Route,
    sample: float,
    date: dt.date,
    max_cost: float | None = None,
    dry_run: bool = False,
) -> Grading:
    """`grade`, on these terms for taking the table in."""
    home = Workspace(terms.root)
    tasks = home.tasks()
    with home.store(create=False) as store:
        judges = scoring.live_judges(home, store, keys=not dry_run)
        names = gradings.names(store) | {"task": list(tasks)}
    if max_cost is not None:
        require_prices(judges)
    tables = loading.load(table, Layout.of(reading), kind="outputs")
    rows, notes = spelled(tables, names)
    frame = _with_tasks(rows["outputs"], tasks)
    _require_texts(frame, tasks, reading.get("values") or {})
    if empty := rows["outputs"]["output"].null_count():
        notes.append(f"Kept {count(empty, 'empty output')}.")
    # What is graded is known by its text alone, whatever key an export gave it.
    frame = frame.with_columns(pl.col("output").fill_null(""), output_key=pl.lit(None, pl.String))
    flat = flatten(tables, rows | {"outputs": frame}, notes, Versions({}, tasks), {})
    wanted = routes.sampled(flat.rows.mentions, sample)
    notes = [*flat.notes, *_warnings(wanted, judges, route)]
    terms = replace(terms, shown={name: task.columns for name, task in tasks.items()})
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(home.lock("grade"))
        store = stack.enter_context(home.store())
        if dry_run:
            stack.enter_context(store.transaction(keep=False))
        with store.transaction():
            taken = Intake(store, flat, terms)
        stored = pl.col("output_id").replace_strict(taken.ids, return_dtype=pl.Int64)
        work = list(routes.assign(route, wanted.with_columns(stored), judges, tasks))
        todo = scoring.batches(store, work, date=date, purpose="live")
        earlier = sum(map(len, work)) - sum(batch.size for batch in todo)
        if dry_run:
            tally = llm.estimate(store, todo, purpose="live")
        else:
            tally = llm.ask(store, todo, date=date, purpose="live", max_cost=max_cost)
    if taken.runs and not (terms.repeat or terms.replaces):
        notes.append(
            "Another file has outputs for the same items and models. Both count, as two runs. For "
            "a correction, run `radar grade FILE --replaces OLD`."
        )
    if tally.cost is None:
        notes.append("A cost needs each judge's `price` in models.yaml, and its token counts.")
    return Grading(tally, earlier, judges, dry_run, notes, taken.removed["outputs"])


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
    """Pay for no row whose input or output stands under another name."""
    shown = {column.lower() for name in frame["task"].unique() for column in tasks[name].columns}
    others = {name.removeprefix(EXTRA) for name in frame.columns if name.startswith(EXTRA)} - shown
    for text in {"input", "output"}.difference(given):
        empty = frame[text].fill_null("") == ""
        for other in sorted(name for name in others if not _FAILURE.search(name)):
            filled = frame[EXTRA + other].is_not_null()
            # Where every row lacks the text, only its name can tell a column from any other.
            named = _OTHER_NAMES[text].fullmatch(other) and (empty | ~filled).all()
            if filled.any() and (named or (not empty.all() and (filled == empty).all())):
                raise RadarError(
                    f"The judges would not see the {text} of {count(int(filled.sum()), 'row')}, "
                    f"which have `{other}` instead. Rename it, or pass --column {text}={other}. "
                    f"To grade without it, pass --set {text}=."
                )
        if text == "output" and empty.all() and len(frame) > 1:
            raise RadarError("Every output is empty. Name their column with --column output=NAME.")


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
