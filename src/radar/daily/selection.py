"""Choosing the signals that a date's budget is spent on."""

import datetime as dt
from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import IntEnum

from radar.daily import gates, signals
from radar.daily import records as verdicts
from radar.daily.matching import matches
from radar.daily.records import Unsettled
from radar.daily.settings import Profile
from radar.daily.signals import Edition
from radar.store import Store

EXPIRY = dt.timedelta(days=7)
MAX_FAILURES = 3
NEXT_IN_LINE = 10
# The most that each adds to the match, which is about 1 for a paper on one of the interests.
FRESHNESS, GRADE, WEIGHT = 0.08, 0.04, 0.04
HALF_LIFE_DAYS = 7
# Each place that a source has taken discounts its next signal.
CROWDING = 0.96


class Tier(IntEnum):
    INTERNAL, RETRY, ORDINARY, STUCK = range(4)


@dataclass(eq=False)
class Candidate:
    """A signal in the queue, with its rank's score and the profile's words that it holds."""

    edition: Edition
    tier: Tier
    score: float
    matched: list[str]

    @property
    def source(self) -> str:
        return self.edition.source


@dataclass(frozen=True)
class Selection:
    """`chosen` holds the date's places, in order; `following` is the head of those `waiting`."""

    chosen: list[Candidate]
    following: list[Candidate]
    waiting: int
    excluded: int
    expired: int


def source_weights(store: Store) -> dict[str, tuple[float, int]]:
    """Each source's smoothed share of useful signals, and the number of verdicts behind it."""
    useful = defaultdict(list)
    for source, decision, label in verdicts.counted(store):
        useful[source].append(label >= "L2" if label else decision == "digest")
    return {name: ((sum(was) + 1) / (len(was) + 2), len(was)) for name, was in useful.items()}


def select(store: Store, profile: Profile, date: dt.date, budget: int, *, rules: bool) -> Selection:
    """A date keeps the signals that it has chosen before, and fills any room from the queue."""
    taken = verdicts.selected(store, date.isoformat(), rules=rules)
    queue, expired = _queue(store, date, {edition.signal for edition, _ in taken}, rules=rules)
    weights = source_weights(store)
    pool = [Unsettled(edition, edition.date) for edition, _ in taken] + queue
    found = matches([entry.edition.text for entry in pool], profile)
    kept, wanted = [], []
    for n, (entry, match) in enumerate(zip(pool, found, strict=True)):
        weight, _ = weights.get(entry.edition.source, (0.5, 0))
        score = match.score + FRESHNESS * _freshness(entry.edition, date) + WEIGHT * weight
        candidate = Candidate(entry.edition, _tier(entry), score, match.words)
        if n < len(taken):
            kept += [] if taken[n][1] else [candidate]
        elif entry.edition.kind == "internal" or not match.excluded:
            wanted.append(candidate)
    room = max(budget - len(taken), 0)
    shortlist = _shortlist(wanted, room + NEXT_IN_LINE)
    added = _fill(shortlist, room, Counter(edition.source for edition, _ in taken))
    rest = [one for one in shortlist if one not in added]
    following = [one for one in rest if one.edition.kind == "internal"]
    if not rules:  # Rules mode will show the others on a later day, and shows nothing twice.
        following += [one for one in rest if one.edition.kind != "internal"][:NEXT_IN_LINE]
    waiting, excluded = len(wanted) - len(added), len(queue) - len(wanted)
    return Selection(kept[:budget] + added, following, waiting, excluded, expired)


def retries(store: Store, date: dt.date) -> dict[str, str]:
    """What the queue will do with each signal whose call has failed, in a sentence."""
    told = {}
    for entry in verdicts.unsettled(store, str(date - 2 * EXPIRY), str(date)):
        until = f" until {_last_day(entry)}" if entry.edition.kind != "internal" else ""
        if until and _last_day(entry) <= date:
            outlook = "Its week is over, so no later date will ask again."
        elif _tier(entry) == Tier.STUCK:
            outlook = f"After {entry.unusable} unusable replies, it waits behind all others{until}."
        else:
            outlook = f"It waits ahead of new signals for a run in LLM mode{until}."
        told[entry.edition.signal] = outlook
    return told


def _queue(
    store: Store, date: dt.date, taken: set[str], *, rules: bool
) -> tuple[list[Unsettled], int]:
    """The signals that wait, and how many have expired since the last date that was run."""
    previous = dt.date.fromisoformat(signals.previous_run(store, str(date)) or str(date))
    queue, expired = [], 0
    for entry in verdicts.unsettled(store, str(previous - 2 * EXPIRY), str(date)):
        if entry.edition.signal in taken or (rules and entry.shown):
            continue
        if _last_day(entry) >= date or entry.edition.kind == "internal":
            queue.append(entry)
        else:
            expired += _last_day(entry) >= previous
    return queue, expired


def _last_day(entry: Unsettled) -> dt.date:
    """A failed call is owed another try, so its week starts again, once."""
    return dt.date.fromisoformat(entry.first_failed or entry.opened) + EXPIRY


def _freshness(edition: Edition, date: dt.date) -> float:
    if not edition.published:
        return 0.5
    age = max((date - dt.date.fromisoformat(edition.published)).days, 0)
    return float(0.5 ** (age / HALF_LIFE_DAYS))


def _tier(entry: Unsettled) -> Tier:
    if entry.unusable >= MAX_FAILURES:
        return Tier.STUCK
    if entry.edition.kind == "internal":
        return Tier.INTERNAL
    return Tier.RETRY if entry.first_failed else Tier.ORDINARY


def _order(one: Candidate, discount: float = 1) -> tuple[int, float, str]:
    return one.tier, -round(one.score * discount, 9), one.edition.signal


def _shortlist(queue: list[Candidate], places: int) -> list[Candidate]:
    """The gates are slow, so only signals whose grade could win them a place are graded."""
    by_source = defaultdict(list)
    for one in sorted(queue, key=_order):
        by_source[one.source].append(one)
    shortlist = []
    for ranked in by_source.values():
        bar = ranked[:places][-1].score - GRADE
        close = [one for one in ranked[places : 4 * places] if one.score > bar]
        internal = [one for one in ranked[4 * places :] if one.edition.kind == "internal"]
        shortlist += ranked[:places] + close + internal
    for one in shortlist:
        level = gates.level(gates.check(one.edition.text, one.edition.kind))
        one.score += GRADE * "DCBA".index(level) / 3
    return sorted(shortlist, key=_order)


def _fill(shortlist: list[Candidate], room: int, places: Counter[str]) -> list[Candidate]:
    """Best first; but about a fifth of the room is kept for sources that have no place yet."""
    left, added = list(shortlist), list[Candidate]()
    while left and len(added) < room:
        best = min(left, key=lambda one: _order(one, CROWDING ** places[one.source]))
        unheard = [one for one in left if not places[one.source] and one.tier == best.tier]
        if room - len(added) <= min(len({one.source for one in unheard}), (room + 2) // 5):
            best = unheard[0]
        left.remove(best)
        added.append(best)
        places[best.source] += 1
    return sorted(added, key=_order)
