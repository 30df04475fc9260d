"""A frozen set of outputs, graded afresh each night: on it, only a judge can have changed."""

import datetime as dt
from pathlib import Path

from radar import llm
from radar.errors import RadarError
from radar.hashing import draw
from radar.jobs import scoring
from radar.jobs.roster import callable_as
from radar.jobs.watch import daily_judge
from radar.llm import Tally
from radar.models import Model
from radar.seats import Seat
from radar.store import Store, gradings, panels, watch
from radar.tasks import Task
from radar.workspace import Workspace

SIZE = 50
FEWEST = 20


def grade_anchors(
    workspace: str | Path, date: dt.date, anchors: int = SIZE, max_cost: float | None = None
) -> tuple[Tally, list[str]]:
    """Have each judge grade its frozen texts, once a date; say why any judge was not called.

    A date before the latest anchor night is left alone: today's judge cannot speak for it.
    """
    home = Workspace(workspace)
    if not anchors or not home.store_path.exists():
        return Tally(), []
    with home.lock("watch"), home.store() as store:
        history = [] if watch.anchored_after(store, date) else panels.history(store)
        seats = history[-1].seats if history else ()
        sets = [
            (name, task, outputs)
            for name, task in (home.tasks() if seats else {}).items()
            if (outputs := _frozen(store, name, task, [s.id for s in seats], date, anchors))
        ]
        judges, skipped = _callable(home, seats) if sets else ([], [])
        work = [scoring.Assignment(judge, *frozen) for judge in judges for frozen in sets]
        batches = scoring.batches(store, work, date=date, purpose="anchor")
        tally = llm.ask(store, batches, date=date, purpose="anchor", max_cost=max_cost)
        left = max_cost and max(max_cost - tally.spent, 0)
        rechecked, unasked = daily_judge.recheck(home, store, date, anchors, left)
    return tally + rechecked, skipped + unasked


def _frozen(
    store: Store, name: str, task: Task, judges: list[int], date: dt.date, size: int
) -> list[int]:
    """The task's anchors, drawn now if the panel has scored enough outputs under this rubric."""
    known = watch.known_task(store, gradings.task_hash(name, task))
    if known is None:
        return []
    if not watch.anchors(store, known):
        candidates = watch.anchor_candidates(store, known, judges, date)
        if len(candidates) >= min(size, FEWEST):
            drawn = sorted(candidates, key=lambda output: draw("anchor", output))
            watch.freeze(store, known, drawn[:size], date)
    return watch.anchors(store, known)


def _callable(home: Workspace, seats: tuple[Seat, ...]) -> tuple[list[Model], list[str]]:
    judges, skipped = [], []
    for seat in seats:
        try:
            judge = callable_as(home, seat.name, seat.version)
            if judge is None:
                raise RadarError("Its entry in params/models.yaml is gone or has changed.")
            judge.key()
            judges.append(judge)
        except RadarError as error:
            skipped.append(f"{seat.name} graded no anchors. {error}")
    return judges, skipped
