"""Who leaves the panel. Where none is seated, the imported judges stand for it."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from radar import dates
from radar.models import Model
from radar.seats import Seat
from radar.store import Store, panels
from radar.watch import daily_judge
from radar.watch import records as watch
from radar.watch.alarms import Standing
from radar.watch.drift import SEVERE


@dataclass(frozen=True)
class Decision:
    removed: str | None
    #: Severe, but the last of their labs.
    kept: Sequence[str]
    #: Those that left before this date and have not graded since.
    retired: Sequence[Standing]
    #: Whether radar itself calls the panel, and so can stop calling a judge.
    seated: bool
    #: The removals up to this date of judges that have not come back.
    removals: Sequence[watch.Removal]


def decide(
    store: Store, standings: Sequence[Standing], models: Mapping[str, Model], date: dt.date
) -> Decision:
    """Take the worst severe judge off the panel, unless one has left on this date already."""
    graders = [standing for standing in standings if standing.task != daily_judge.TASK]
    history, removals = panels.history(store), watch.removals(store)
    left = {name: day for day, name in removals.items()}
    if history:
        seats = {seat.name: seat for seat in history[-1].seats}
        sitting = [
            s for s in graders if s.judge in seats and _speaks_for(seats[s.judge], s, graders)
        ]
        labs = {name: _lab(seat, graders, models) for name, seat in seats.items()}
        for before, after in pairwise(history):
            if not after.by_watch:  # A removal has its own night.
                gone_then = (s.name for s in before.seats if s not in after.seats)
                left |= {n: max(after.effective, left.get(n, dt.date.min)) for n in gone_then}
    else:
        returned = {name for day, name, _ in watch.acceptances(store) if day >= left.get(name, day)}
        sitting = [s for s in graders if s.judge not in left.keys() - returned]
        labs = {standing.judge: standing.lab for standing in sitting}

    def last_of_lab(name: str) -> bool:
        return not labs[name] or list(labs.values()).count(labs[name]) == 1

    severe = sorted((s for s in sitting if s.level == SEVERE), key=lambda s: (-s.gravity, s.judge))
    removed = removals.get(date)
    leaving = [s for s in severe if s.still_severe and not last_of_lab(s.judge)]
    if leaving and not removed and not dates.following(removals, date):
        worst = leaving[0]
        removed, reason = worst.judge, f"on {worst.task} it {worst.faults()}"
        watch.add_removal(store, watch.Removal(date, removed, reason, worst.since))
        del labs[removed]
        for panel in history[-1:]:
            staying = [seat.id for seat in panel.seats if seat.name != removed]
            why, effective = f"the watch removed {removed}: {reason}", max(date, panel.effective)
            panels.add_panel(
                store, staying, effective, why, provisional=panel.provisional, by_watch=True
            )
    kept = sorted({s.judge for s in severe if s.judge in labs and last_of_lab(s.judge)})
    gone = [s for s in graders if s not in sitting and s.judge != removed and s.judge in left]
    retired = [s for s in gone if s.last <= left[s.judge] <= date]
    latest = {r.judge: r for r in watch.removed(store) if r.date <= date}
    away = [removal for name, removal in latest.items() if name not in labs]
    return Decision(removed, kept, retired, bool(history), sorted(away, key=lambda r: r.date))


def _speaks_for(seat: Seat, standing: Standing, graders: Sequence[Standing]) -> bool:
    """Verdicts imported under a seat's name stand for it, until it has graded that task itself."""
    own = any(
        s.version == seat.version and s.task == standing.task
        for s in graders
        if s.judge == seat.name
    )
    return standing.version == seat.version or (standing.mode == "imported" and not own)


def _lab(seat: Seat, graders: Sequence[Standing], models: Mapping[str, Model]) -> str | None:
    named = [models[seat.name].lab if seat.name in models else None, seat.lab]
    named += [standing.lab for standing in graders if standing.judge == seat.name]
    return next((lab.lower() for lab in named if lab), None)
