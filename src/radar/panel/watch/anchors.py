"""A frozen set of outputs, graded afresh each night: on it, only a judge can have changed."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radar import judging
from radar.errors import RadarError
from radar.hashing import draw
from radar.judging import Tally
from radar.models import Model
from radar.outcome import Outcome, count
from radar.panel import scoring
from radar.panel.roster import callable_as
from radar.params import checked
from radar.store import Store, gradings, panels, watch
from radar.tasks import Task
from radar.workspace import Workspace

SIZE = 50
FEWEST = 20


@dataclass(frozen=True)
class Anchoring:
    """One night's grading of the anchors. `skipped` says why a judge was not called."""

    date: dt.date
    tally: Tally
    skipped: tuple[str, ...] = ()
    simulated: bool = False

    @property
    def outcome(self) -> Outcome:
        tally = self.tally
        done = f"{count(tally.judged, 'anchor verdict')}, {tally.undetermined:,} U."
        return Outcome(
            "Anchors",
            done if tally.judged or tally.undetermined else "No anchor was due.",
            f"{self.date}/judge_watch",
            self.skipped,
            tally.exit_code,
            self.simulated,
        )

    def to_json(self) -> dict[str, Any]:
        names = ("judged", "undetermined", "calls", "cost")
        return {name: getattr(self.tally, name) for name in names} | {"skipped": self.skipped}


@checked
def grade_anchors(
    workspace: str | Path = ".", date: dt.date | None = None, anchors: int = SIZE
) -> Anchoring:
    """Have the panel grade each task's anchors, once a date; first freeze up to `anchors` of them.

    A date before the latest anchor night is left alone: today's judge cannot speak for it.
    """
    place, date = Workspace(workspace), date or dt.date.today()
    with place.store(create=False) as store:
        history = panels.history(store)
        if anchors <= 0 or not history or watch.anchored_after(store, date):
            return Anchoring(date, Tally())
        seats = history[-1].seats
        with place.lock("watch"):
            sets = [
                (name, task, outputs)
                for name, task in place.tasks().items()
                if (outputs := _frozen(store, name, task, [s.id for s in seats], date, anchors))
            ]
            judges, skipped = _callable(place, seats) if sets else ([], [])
            work = [scoring.Assignment(judge, *frozen) for judge in judges for frozen in sets]
            batches = scoring.batches(store, work, date=date, purpose="anchor")
            tally = judging.ask(store, batches, date=date, purpose="anchor")
    return Anchoring(date, tally, tuple(skipped), any(j.mode == "simulated" for j in judges))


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


def _callable(place: Workspace, seats: tuple[panels.Seat, ...]) -> tuple[list[Model], list[str]]:
    judges, skipped = [], []
    for seat in seats:
        try:
            judge = callable_as(place, seat.name, seat.version)
            if judge is None:
                raise RadarError("Its entry in params/models.yaml is gone or has changed.")
            judge.key()
            judges.append(judge)
        except RadarError as error:
            skipped.append(f"{seat.name} graded no anchors. {error}")
    return judges, skipped
