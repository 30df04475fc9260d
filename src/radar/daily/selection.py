"""Choosing the signals that a date's budget is spent on."""

import datetime as dt
from collections import Counter, defaultdict
from dataclasses import dataclass

from radar.daily import gates
from radar.daily.matching import matches
from radar.daily.settings import Profile
from radar.store import Store, signals, verdicts
from radar.store.signals import Row

EXPIRY = dt.timedelta(days=7)
MAX_FAILURES = 3
NEXT_IN_LINE = 10
# The most that each adds to the match, which is about 1 for a paper on one of the interests.
FRESHNESS, GRADE, WEIGHT = 0.08, 0.04, 0.04
HALF_LIFE_DAYS = 7
# Each place that a source has taken discounts its next signal.
CROWDING = 0.96

INTERNAL, RETRY, ORDINARY, STUCK = range(4)


@dataclass(frozen=True)
class Selection:
    """`chosen` holds the date's places, in order; `following` is the head of those `waiting`."""

    chosen: list[Row]
    following: list[Row]
    waiting: int
    excluded: int
    expired: int


def source_weights(store: Store) -> dict[str, tuple[float, int]]:
    """Each source's smoothed share of useful signals, and the number of verdicts behind it."""
    useful = defaultdict(list)
    for row in verdicts.counted(store):
        picked = row["decision"] == "digest"
        useful[row["source"]].append(row["label"] >= "L2" if row["label"] else picked)
    return {name: ((sum(was) + 1) / (len(was) + 2), len(was)) for name, was in useful.items()}


def select(store: Store, profile: Profile, date: dt.date, budget: int, *, rules: bool) -> Selection:
    """A date keeps the signals that it has chosen before, and fills any room from the queue."""
    taken = verdicts.selected(store, date.isoformat(), rules=rules)
    queue, expired = _queue(store, date, {row["signal"] for row in taken}, rules=rules)
    weights = source_weights(store)
    pool = taken + queue
    for row, match in zip(pool, matches([row["text"] for row in pool], profile), strict=True):
        weight, _ = weights.get(row["source"], (0.5, 0))
        row["score"] = match.score + FRESHNESS * _freshness(row, date) + WEIGHT * weight
        row["matched"] = match.words
        row["excluded"] = match.excluded and row["kind"] != "internal"
    wanted = [row for row in queue if not row["excluded"]]
    room = max(budget - len(taken), 0)
    shortlist = _shortlist(wanted, room + NEXT_IN_LINE)
    added = _fill(shortlist, room, Counter(row["source"] for row in taken))
    rest = [row for row in shortlist if row not in added]
    # Rules mode will show the others on a later day, and shows nothing twice.
    following = [row for row in rest if row["kind"] == "internal"]
    following += [row for row in rest if row["kind"] != "internal" and not rules][:NEXT_IN_LINE]
    chosen = [row for row in taken if not row["withdrawn"]][:budget] + added
    return Selection(chosen, following, len(wanted) - len(added), len(queue) - len(wanted), expired)


def _queue(store: Store, date: dt.date, taken: set[str], *, rules: bool) -> tuple[list[Row], int]:
    """The signals that wait, and how many have expired since the last date that was run."""
    previous = dt.date.fromisoformat(signals.previous_run(store, str(date)) or str(date))
    queue, expired = [], 0
    for row in verdicts.unsettled(store, str(previous - 2 * EXPIRY), str(date)):
        if row["signal"] in taken or (rules and row["shown"]):
            continue
        # A failed call is promised another try, so its week starts again, once.
        last_day = dt.date.fromisoformat(row["first_failed"] or row["opened"]) + EXPIRY
        if last_day >= date or row["kind"] == "internal":
            queue.append(row)
        else:
            expired += last_day >= previous
    return queue, expired


def _freshness(row: Row, date: dt.date) -> float:
    if not row["published"]:
        return 0.5
    age = max((date - dt.date.fromisoformat(row["published"])).days, 0)
    return float(0.5 ** (age / HALF_LIFE_DAYS))


def _tier(row: Row) -> int:
    if row["unusable"] >= MAX_FAILURES:
        return STUCK
    return INTERNAL if row["kind"] == "internal" else RETRY if row["first_failed"] else ORDINARY


def _order(row: Row, discount: float = 1) -> tuple[int, float, str]:
    return _tier(row), -round(row["score"] * discount, 9), row["signal"]


def _shortlist(queue: list[Row], places: int) -> list[Row]:
    """The gates are slow, so only signals whose grade could win them a place are graded."""
    by_source = defaultdict(list)
    for row in sorted(queue, key=_order):
        by_source[row["source"]].append(row)
    shortlist = []
    for rows in by_source.values():
        bar = rows[:places][-1]["score"] - GRADE
        close = [row for row in rows[places : 4 * places] if row["score"] > bar]
        internal = [row for row in rows[4 * places :] if row["kind"] == "internal"]
        shortlist += rows[:places] + close + internal
    for row in shortlist:
        row["score"] += GRADE * "DCBA".index(gates.level(gates.check(row["text"], row["kind"]))) / 3
    return sorted(shortlist, key=_order)


def _fill(shortlist: list[Row], room: int, places: Counter[str]) -> list[Row]:
    """Best first; but about a fifth of the room is kept for sources that have no place yet."""
    left, added = list(shortlist), list[Row]()
    while left and len(added) < room:
        best = min(left, key=lambda row: _order(row, CROWDING ** places[row["source"]]))
        unheard = [row for row in left if not places[row["source"]] and _tier(row) == _tier(best)]
        if room - len(added) <= min(len({row["source"] for row in unheard}), (room + 2) // 5):
            best = unheard[0]
        left.remove(best)
        added.append(best)
        places[best["source"]] += 1
    return sorted(added, key=_order)
