"""Having judges score stored outputs, for grading, anchors, replay and evolution alike."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from radar.errors import RadarError
from radar.evidence.tasks import Task
from radar.llm import Answer, Batch, Question, ReplyFormat, Unusable
from radar.models import Model
from radar.panel import prompts
from radar.store import Store, gradings, outputs

#: Takes an output's id, and the answer that holds its score and reason.
Recorder = Callable[[int, Answer[tuple[float, str | None]]], None]


@dataclass(frozen=True)
class Assignment:
    """One judge is to score these outputs, which have texts, on one task."""

    judge: Model
    task_name: str
    task: Task
    outputs: Sequence[int]
    route: str = "panel"

    def __len__(self) -> int:
        return len(self.outputs)


@dataclass(frozen=True)
class Pairing:
    """One judge is to compare these pairs of outputs, each in the order given."""

    judge: Model
    task_name: str
    task: Task
    pairs: Sequence[tuple[int, int]]

    def __len__(self) -> int:
        return len(self.pairs)


def register(store: Store, judge: Model) -> int:
    """The store's id for this judge as it is configured now."""
    version = prompts.judge_version(judge)
    return gradings.judge_id(store, judge.name, version, judge.mode, judge.id, judge.lab)


def require_rubric(name: str, task: Task) -> None:
    if not task.gradable:
        raise RadarError(f"The task '{name}' has no rubric. Give it one in params/tasks.yaml.")


def require_columns(name: str, task: Task, work: pl.DataFrame) -> None:
    """Refuse a prompt that names a column which is missing, or empty in all the task's rows."""
    filled = [column for column in work.columns if work[column].null_count() < len(work)]
    prompts.require_columns(name, task, filled)


def batches(
    store: Store, assignments: Iterable[Assignment | Pairing], *, date: dt.date, purpose: str
) -> list[Batch]:
    """What is left to do, one batch a judge, for `llm.ask` or `llm.estimate`.

    An output that the judge has scored for this purpose is skipped; a U is asked again. An anchor
    is asked afresh, once a date.
    """
    work: dict[str, list[Batch]] = {}
    for assigned in assignments:
        require_rubric(assigned.task_name, assigned.task)
        _require_its_route(assigned)
        with store.transaction():
            task = gradings.task_id(store, assigned.task_name, assigned.task)
            judge = register(store, assigned.judge)
        row = {
            "task_id": task,
            "judge_id": judge,
            "judge_mode": assigned.judge.mode,
            "date": date.isoformat(),
            "purpose": purpose,
        }
        if isinstance(assigned, Pairing):
            compared = gradings.settled_pairs(store, task, judge)
            pairs = [pair for pair in assigned.pairs if pair not in compared]
            batch = Batch(assigned.judge, _comparisons(store, assigned, pairs, row), len(pairs))
        else:
            if purpose == "shadow":
                _require_stored_columns(store, assigned)
            where = (store, task, judge, purpose, assigned.outputs)
            done = gradings.tried(*where, date) if purpose == "anchor" else gradings.settled(*where)
            todo = [output for output in dict.fromkeys(assigned.outputs) if output not in done]
            batch = Batch(assigned.judge, _gradings(store, assigned, todo, row), len(todo))
        work.setdefault(assigned.judge.name, []).append(batch)
    return [
        Batch(own[0].model, chain(*(b.questions for b in own)), sum(b.size for b in own))
        for own in work.values()
    ]


def unrecorded(store: Store, assigned: Assignment, record: Recorder) -> Batch:
    """Questions whose calls are stored, and whose answers go only to `record`."""
    _require_its_route(assigned)
    _require_stored_columns(store, assigned)
    questions = _score_questions(store, assigned, assigned.outputs, record)
    return Batch(assigned.judge, questions, len(assigned))


def fits_its_route(assigned: Assignment | Pairing) -> bool:
    """A prompt for scores cannot compare, and radar's own would not be the task's prompt."""
    shown = {name.lower() for name in assigned.task.columns}
    return not shown or ("output_a" in shown) == isinstance(assigned, Pairing)


def _require_its_route(assigned: Assignment | Pairing) -> None:
    if not fits_its_route(assigned):
        wanted = "{output_a} and {output_b}" if isinstance(assigned, Pairing) else "{output}"
        raise RadarError(
            f"The prompt of the task '{assigned.task_name}' does not fit this route, which needs "
            f"{wanted}. Use another --route, or another task in params/tasks.yaml."
        )


def _require_stored_columns(store: Store, assigned: Assignment) -> None:
    """For outputs that were stored before this prompt was written, as in a replay."""
    filled: set[str] = set()
    for output in assigned.outputs:
        filled |= {k for k, v in outputs.text_of(store, output).items() if v is not None}
        if not prompts.missing_columns(assigned.task, filled):
            return
    if filled:
        prompts.require_columns(assigned.task_name, assigned.task, filled)


def _question(
    messages: Callable[[], tuple[str, str]],
    reply: ReplyFormat,
    parse: Callable[[dict[str, Any]], Any],
    record: Callable[[Answer[Any]], None],
    *,
    reuse: bool = True,
) -> Question[Any]:
    try:
        return Question(*messages(), reply, parse, record, reuse=reuse)
    except Unusable as unfit:
        return Question("", "", reply, parse, record, reuse=False, unfit=unfit)


def _gradings(
    store: Store, assigned: Assignment, todo: Sequence[int], row: dict[str, Any]
) -> Iterator[Question[Any]]:
    def record(output: int, answer: Answer[tuple[float, str | None]]) -> None:
        score, reason = answer.value or (None, answer.detail)
        gradings.add_grading(
            store,
            **row,
            output_id=output,
            route=assigned.route,
            score=score,
            u_reason=answer.u_reason,
            call_id=answer.call_id,
            reason=reason,
        )

    return _score_questions(store, assigned, todo, record, reuse=row["purpose"] != "anchor")


def _score_questions(
    store: Store, assigned: Assignment, todo: Sequence[int], record: Recorder, *, reuse: bool = True
) -> Iterator[Question[Any]]:
    scale = assigned.task.scale
    reply, parse = prompts.reply_format(assigned.task), partial(prompts.read_score, scale)
    for output in todo:
        messages = partial(prompts.grading, assigned.task, outputs.text_of(store, output))
        yield _question(messages, reply, parse, partial(record, output), reuse=reuse)


def _comparisons(
    store: Store, assigned: Pairing, pairs: Sequence[tuple[int, int]], row: dict[str, Any]
) -> Iterator[Question[Any]]:
    def record(a: int, b: int, answer: Answer[tuple[str, str | None]]) -> None:
        winner, reason = answer.value or (None, answer.detail)
        gradings.add_comparison(
            store,
            **row,
            output_a=a,
            output_b=b,
            winner=winner,
            u_reason=answer.u_reason,
            call_id=answer.call_id,
            reason=reason,
        )

    for a, b in pairs:
        texts = outputs.text_of(store, a), outputs.text_of(store, b)
        messages = partial(prompts.comparison, assigned.task, *texts)
        yield _question(messages, prompts.PAIRWISE, prompts.read_winner, partial(record, a, b))
