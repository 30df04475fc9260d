"""Having judges score stored outputs, for grading, anchors, replay and evolution alike."""

import datetime as dt
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from radar.errors import RadarError
from radar.judging import Answer, Batch, Question
from radar.models import Model
from radar.panel import prompts
from radar.store import Store, gradings, outputs
from radar.tasks import Task


@dataclass(frozen=True)
class Assignment:
    """One judge is to score these outputs, which have texts, on one task."""

    judge: Model
    task_name: str
    task: Task
    outputs: Sequence[int]
    route: str = "panel"


def register(store: Store, judge: Model) -> int:
    """The store's id for this judge as it is configured now."""
    version = prompts.judge_version(judge)
    return gradings.judge_id(store, judge.name, version, judge.mode, judge.id, judge.lab)


def require_rubric(name: str, task: Task) -> None:
    if not task.rubric.strip():
        raise RadarError(f"The task '{name}' has no rubric. Give it one in params/tasks.yaml.")


def batches(
    store: Store, assignments: Iterable[Assignment], *, date: dt.date, purpose: str
) -> list[Batch]:
    """What is left to do, for `judging.ask` or `judging.estimate`.

    An output that the judge has scored for this purpose is skipped; a U is asked again. An anchor
    is asked afresh, once a date.
    """
    work = []
    for assigned in assignments:
        require_rubric(assigned.task_name, assigned.task)
        with store.transaction():
            task = gradings.task_id(store, assigned.task_name, assigned.task)
            judge = register(store, assigned.judge)
        where = (store, task, judge, purpose, assigned.outputs)
        done = gradings.tried(*where, date) if purpose == "anchor" else gradings.settled(*where)
        todo = [output for output in dict.fromkeys(assigned.outputs) if output not in done]
        row = {
            "task_id": task,
            "judge_id": judge,
            "judge_mode": assigned.judge.mode,
            "date": date.isoformat(),
            "route": assigned.route,
            "purpose": purpose,
        }
        work.append(Batch(assigned.judge, _questions(store, assigned.task, todo, row), len(todo)))
    return one_a_judge(work)


def one_a_judge(work: Iterable[Batch]) -> list[Batch]:
    """Join each judge's batches, so that its limit on concurrency holds over all of them."""
    grouped: dict[str, list[Batch]] = {}
    for batch in work:
        grouped.setdefault(batch.model.name, []).append(batch)
    return [
        Batch(own[0].model, chain(*(b.questions for b in own)), sum(b.size for b in own))
        for own in grouped.values()
    ]


def _questions(
    store: Store, task: Task, todo: Sequence[int], row: dict[str, Any]
) -> Iterator[Question[Any]]:
    def record(output: int, answer: Answer[tuple[float, str | None]]) -> None:
        score, reason = answer.value or (None, answer.detail)
        gradings.add_grading(
            store,
            **row,
            output_id=output,
            score=score,
            u_reason=answer.u_reason,
            call_id=answer.call_id,
            reason=reason,
        )

    reply, parse = prompts.score_format(task.scale), partial(prompts.read_score, task.scale)
    for output in todo:
        system, user = prompts.grading(task, outputs.text_of(store, output))
        reuse = row["purpose"] != "anchor"
        yield Question(system, user, reply, parse, partial(record, output), reuse=reuse)
