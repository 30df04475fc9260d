"""A frozen set of outputs, graded afresh each night: on it, only a judge can have changed."""

import datetime as dt
from pathlib import Path

from radar import dates, llm
from radar.errors import RadarError
from radar.evidence.tasks import Task
from radar.hashing import draw
from radar.llm import Tally
from radar.models import Model
from radar.outcome import Doubt
from radar.panel import scoring
from radar.panel.roster import callable_as
from radar.seats import Seat
from radar.store import Store, gradings, panels
from radar.watch import daily_judge
from radar.watch import records as watch
from radar.watch.drift.anchors import FEWEST as READABLE
from radar.workspace import Workspace

SIZE = 50
# Anchors are frozen for good, so they are not drawn from fewer outputs than this.
FEWEST = 20


def grade_anchors(
    workspace: str | Path, date: dt.date, anchors: int = SIZE, max_cost: float | None = None
) -> tuple[Tally, list[str]]:
    """Have each judge grade its frozen texts, once a date; say why any was not called.

    A date before the latest anchor night is left alone: today's judge cannot speak for it.
    """
    home, tally, notes = Workspace(workspace), Tally(), list[str]()
    if not anchors or not home.store_path.exists():
        return tally, notes
    with home.lock("watch"), home.store() as store, llm.budget(max_cost):
        nights = watch.anchor_nights(store, date)
        if later := dates.following(nights, date):
            why = f"No anchor was graded for {date}: they have been graded for {later[-1]}."
            return tally, [] if date in nights else [Doubt(why)]
        for ask in (_ask_panel, daily_judge.recheck):
            try:
                asked, skipped = ask(home, store, date, anchors)
                tally, notes = tally + asked, notes + skipped
            except RadarError as error:
                notes.append(f"Some frozen texts were not graded. {error}")
    return tally, list(map(Doubt, notes))


def _ask_panel(home: Workspace, store: Store, date: dt.date, size: int) -> tuple[Tally, list[str]]:
    seats = panels.seated(store)
    sets = [
        (name, task, outputs)
        for name, task in (home.tasks() if seats else {}).items()
        if (outputs := _frozen(store, name, task, [seat.id for seat in seats], date, size))
    ]
    judges, skipped = _callable(home, seats) if sets else ([], [])
    work = [scoring.Assignment(judge, *frozen) for judge in judges for frozen in sets]
    batches = scoring.batches(store, work, date=date, purpose="anchor")
    return llm.ask(store, batches, date=date, purpose="anchor"), skipped


def _frozen(
    store: Store, name: str, task: Task, judges: list[int], date: dt.date, size: int
) -> list[int]:
    """The task's anchors, drawn now if it has too few to be read and enough outputs are scored."""
    known = gradings.known_task(store, gradings.task_hash(name, task))
    if known is None:
        return []
    if len(frozen := watch.anchors(store, known, size)) < min(size, READABLE):
        candidates = watch.anchor_candidates(store, known, judges, date)
        if len(candidates) >= min(size, FEWEST):
            drawn = sorted(candidates, key=lambda output: draw("anchor", output))
            watch.freeze(store, known, drawn[: size - len(frozen)], date)
    return watch.anchors(store, known, size)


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
