"""U verdicts that are still open, which the night asks about again."""

import datetime as dt
from collections.abc import Iterator

from radar import llm
from radar.evidence.tasks import Task
from radar.models import Model
from radar.panel import roster, scoring
from radar.panel.grade import Grading
from radar.store import Store, gradings
from radar.workspace import Workspace

RETRY_NIGHTS = 3


def ask_again(home: Workspace, date: dt.date) -> Grading:
    """Ask the seated judges about their open U rows, each on at most three later nights."""
    with home.lock("grade"), home.store() as store:
        batches = scoring.batches(store, _due(home, store, date), date=date, purpose="live")
        tally = llm.ask(store, batches, date=date, purpose="live")
        return Grading(tally, judges=roster.live_judges(home, store))


def given_up(home: Workspace) -> int:
    """How many U verdicts have used up their nights."""
    with home.store() as store:
        return sum(gradings.given_up(store, *ids, RETRY_NIGHTS) for *_, ids in _seats(home, store))


def waiting(home: Workspace, date: dt.date) -> int:
    """How many the next night will ask about."""
    with home.store() as store:
        return sum(map(len, _due(home, store, date + dt.timedelta(1))))


def _seats(home: Workspace, store: Store) -> Iterator[tuple[Model, str, Task, tuple[int, int]]]:
    judges = roster.live_judges(home, store)
    for name, task in home.tasks().items():
        for judge in judges:
            ids = gradings.task_id(store, name, task), scoring.register(store, judge)
            yield judge, name, task, ids


def _due(
    home: Workspace, store: Store, date: dt.date
) -> list[scoring.Assignment | scoring.Pairing]:
    work: list[scoring.Assignment | scoring.Pairing] = []
    for judge, name, task, ids in _seats(home, store):
        for route, todo in gradings.open_u(store, *ids, date, RETRY_NIGHTS).items():
            work.append(scoring.Assignment(judge, name, task, todo, route))
        if pairs := gradings.open_u_pairs(store, *ids, date, RETRY_NIGHTS):
            work.append(scoring.Pairing(judge, name, task, pairs))
    # An earlier rubric's U may be of a route that the task's own prompt does not fit.
    return [one for one in work if one.task.gradable and scoring.fits_its_route(one)]
