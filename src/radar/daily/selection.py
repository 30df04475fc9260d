"""Ranking signals by the reader's profile, and choosing those that a date's budget pays for."""

import datetime as dt
import math
import re
import sqlite3
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise

from radar.daily import gates, records
from radar.daily.records import Edition
from radar.daily.settings import Profile
from radar.daily.snapshot import IDEOGRAPHS, UNSPACED_LETTERS, parts
from radar.store import Store

EXPIRY = dt.timedelta(days=7)
MAX_FAILURES = 3
NEXT_IN_LINE = 10
# The queue's tiers, in order. STUCK is for a signal with MAX_FAILURES unusable replies.
INTERNAL, RETRY, ORDINARY, STUCK = range(4)
# The most that each adds to the match, which is about 1 for a paper on one of the interests.
FRESHNESS, GRADE, WEIGHT = 0.08, 0.04, 0.04
HALF_LIFE_DAYS = 7
# A source's next signal is discounted by this for each that has been chosen from it.
CROWDING = 0.96

TITLE_WEIGHT = 3
_BM25_CEILING = 2.2  # k1 + 1, with the k1 that FTS5 uses
NEAR = 4
# What each further interest adds to the best one, and what words standing together add.
FURTHER = 0.25
TOGETHER = 0.6

_FILLER = re.compile(
    r"an?|the|and|or|of|in|on|at|to|for|with|by|from|as|into|about|via|using|that|which|how|what|"
    r"when|is|are|be|it|its|their|our|my|we|i|s|new|vs",
    re.I,
)
# Korean has spaces, but joins particles to its words.
_UNSPACED = rf"{IDEOGRAPHS}{UNSPACED_LETTERS}\uac00-\ud7af"
_WORD = re.compile(
    rf"[{_UNSPACED}]+|(?:(?<!\S)\.)?[^\W_{_UNSPACED}]+(?:\.\d+)*(?:\+\+|[+#](?!\w))?"
)
MAX_ACRONYM = 5


@dataclass
class Match:
    scores: list[float] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    excluded: bool = False

    @property
    def score(self) -> float:
        return sum(s * FURTHER**n for n, s in enumerate(sorted(self.scores, reverse=True)))


class _Index:
    """Stemmed search over snapshots, by SQLite's FTS5 in memory. Results are their indices."""

    def __init__(self, snapshots: Sequence[str]) -> None:
        self.size = len(snapshots)
        self._documents = [
            (_spaced(header["Title"]), _spaced(body.partition("\nLinks to ")[0]))
            for header, body in map(parts, snapshots)
        ]
        self.db = sqlite3.connect(":memory:")
        self.db.execute(
            "CREATE VIRTUAL TABLE docs USING fts5"
            "(title, body, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )
        rows = ((n, *document) for n, document in enumerate(self._documents))
        self.db.executemany("INSERT INTO docs (rowid, title, body) VALUES (?, ?, ?)", rows)

    def strengths(self, phrase: str) -> dict[int, float]:
        """From 0 to 1, how much each snapshot that contains the phrase is about it."""
        sql = f"SELECT rowid, -bm25(docs, {TITLE_WEIGHT}, 1) FROM docs WHERE docs MATCH ?"
        found = self.db.execute(sql, (_quoted(phrase),)).fetchall()
        # FTS5 gives no weight to a word that is in half of the documents. Divide its weight out.
        weight = max(math.log((self.size - len(found) + 0.5) / (len(found) + 0.5)), 1e-6)
        # A stem would confuse some words, such as US with "using". Those must match exactly too.
        exact = [pattern for word in _WORD.findall(_spaced(phrase)) if (pattern := _exactly(word))]
        return {
            n: score / weight / _BM25_CEILING
            for n, score in found
            if all(any(map(word.search, self._documents[n])) for word in exact)
        }

    def near(self, words: Sequence[str]) -> set[int]:
        query = f"NEAR({' '.join(map(_quoted, words))}, {NEAR})"
        return {n for (n,) in self.db.execute("SELECT rowid FROM docs(?)", (query,))}


def _quoted(phrase: str) -> str:
    return '"{}"'.format(_spaced(phrase).replace('"', " ").replace("\0", " "))


def matches(snapshots: Sequence[str], profile: Profile) -> list[Match]:
    """An interest counts by its words, the rare ones most; a keyword counts as a whole phrase."""
    found = [Match() for _ in snapshots]
    topics = [_words(interest) for interest in profile.interests] + [[k] for k in profile.keywords]
    index = _Index(snapshots)
    with closing(index.db):
        for words in topics:
            for n, (score, present) in _topic(index, words).items():
                found[n].scores.append(score)
                # "evaluating" and "evaluation" are one match.
                shown = {word[:6].lower() for word in found[n].words}
                found[n].words += [w for w in _joined(present) if w[:6].lower() not in shown]
        for phrase in profile.exclude:
            for n in index.strengths(phrase):
                found[n].excluded = True
    return found


def _spaced(text: str) -> str:
    """Text for the index: "U.S." is "US", and in a script without spaces each sign is a word."""
    text = unicodedata.normalize("NFKC", text)
    text = re.sub(r"(?<![\w.])(?:[A-Z]\.){2,}", lambda found: found[0].replace(".", "") + " ", text)
    return re.sub(rf"[{_UNSPACED}]", r" \g<0> ", text)


def _exactly(word: str) -> re.Pattern[str] | None:
    """How to find an acronym, a very short word or a name such as C++; None for any other word."""
    acronym = word.isupper() and word.isalpha() and len(word) <= MAX_ACRONYM
    if not (acronym or (word.isascii() and (len(word) <= 2 or word != word.strip(".+#")))):
        return None
    before = r"(?<![^\W_])" if word[0].isalnum() else ""
    after = r"(?:s?(?![^\W_]|\+\+|#))" if word[-1].isalnum() else ""
    return re.compile(before + re.escape(word) + after, re.NOFLAG if acronym else re.I)


def _words(interest: str) -> list[str]:
    """Where no space shows the words, each two neighbouring signs stand for one."""
    words = []
    for word in _WORD.findall(interest):
        unspaced = len(word) > 2 and re.match(rf"[{_UNSPACED}]", word)
        words += [a + b for a, b in pairwise(word)] if unspaced else [word]
    kept = (word for word in words if not _FILLER.fullmatch(word) or word[1:].isupper())
    return list(dict.fromkeys(kept)) or words


def _joined(words: list[str]) -> list[str]:
    """Overlapping pairs of signs, as the passage that they came from."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(rf"[{_UNSPACED}]{{2}}", word) and joined[-1][-1] == word[0]:
            joined[-1] += word[1]
        else:
            joined.append(word)
    return joined


def _topic(index: _Index, words: list[str]) -> dict[int, tuple[float, list[str]]]:
    strengths = {word: index.strengths(word) for word in words}
    # Smoothed, so that a word in no snapshot counts about as much as a word in a few.
    rarity = {w: math.log(1 + (index.size + 20) / (len(strengths[w]) + 5)) for w in words}
    total = sum(rarity.values())
    together: dict[int, float] = defaultdict(float)
    for pair in pairwise(words):
        for n in index.near(pair):
            together[n] += 1 / (len(words) - 1)
    scores = {}
    for n in set().union(*strengths.values()):
        present = [word for word in words if n in strengths[word]]
        coverage = sum(rarity[word] for word in present) / total
        strength = sum(rarity[word] * strengths[word][n] for word in present) / total
        scores[n] = (coverage * strength * (1 + TOGETHER * together[n]), present)
    return scores


@dataclass(eq=False)
class Candidate:
    """A signal in the queue, with its score and the words of the profile that it contains."""

    edition: Edition
    tier: int = ORDINARY
    score: float = 0
    matched: Sequence[str] = ()

    @property
    def source(self) -> str:
        return self.edition.source


@dataclass(frozen=True)
class Selection:
    """`chosen` is the date's signals, in order. `following` is the first few of those `waiting`."""

    chosen: list[Candidate]
    following: list[Candidate]
    waiting: int
    excluded: int
    expired: int


def select(store: Store, profile: Profile, date: dt.date, budget: int, *, rules: bool) -> Selection:
    """A date keeps the signals that it has chosen before, and fills any room from the queue."""
    taken = [Candidate(edition) for edition in records.selected(store, str(date), rules=rules)]
    queue, expired = _queue(store, date, {one.edition.signal for one in taken}, rules=rules)
    weights, pool, excluded = records.source_weights(store), taken + queue, set()
    for one, match in zip(pool, matches([one.edition.text for one in pool], profile), strict=True):
        weight, _ = weights.get(one.source, (0.5, 0))
        one.score = match.score + FRESHNESS * _freshness(one.edition, date) + WEIGHT * weight
        one.matched = match.words
        if match.excluded and one.edition.kind != "internal":
            excluded.add(one)
    wanted, room = [one for one in queue if one not in excluded], max(budget - len(taken), 0)
    shortlist = _shortlist(wanted, room + NEXT_IN_LINE)
    added = _fill(shortlist, room, Counter(one.source for one in taken))
    rest = [one for one in shortlist if one not in added]
    following = [one for one in rest if one.edition.kind == "internal"]
    if not rules:  # Rules mode will show the others on a later day, and shows nothing twice.
        following += [one for one in rest if one.edition.kind != "internal"][:NEXT_IN_LINE]
    counts = len(wanted) - len(added), len(queue) - len(wanted), expired
    return Selection(taken[:budget] + added, following, *counts)


def _queue(
    store: Store, date: dt.date, taken: set[str], *, rules: bool
) -> tuple[list[Candidate], int]:
    """The signals that wait, and how many have expired since the last date that was run."""
    last_run = store.value("SELECT max(date) FROM fetches WHERE date < ?", (str(date),))
    previous, queue, expired = dt.date.fromisoformat(last_run or str(date)), [], 0
    for edition, history in records.unsettled(store, str(previous - 2 * EXPIRY), str(date)):
        opened, first_failed, unusable, shown = history
        if edition.signal in taken or (rules and shown):
            continue
        # A failed call is owed another try, so its week starts again, once.
        last_day = dt.date.fromisoformat(first_failed or opened) + EXPIRY
        tier = INTERNAL if edition.kind == "internal" else RETRY if first_failed else ORDINARY
        if tier == INTERNAL or last_day >= date:
            queue.append(Candidate(edition, STUCK if unusable >= MAX_FAILURES else tier))
        else:
            expired += last_day >= previous
    return queue, expired


def _freshness(edition: Edition, date: dt.date) -> float:
    if not edition.published:
        return 0.5
    age = max((date - dt.date.fromisoformat(edition.published)).days, 0)
    return float(0.5 ** (age / HALF_LIFE_DAYS))


def _order(one: Candidate, discount: float = 1) -> tuple[int, float, str]:
    return one.tier, -round(one.score * discount, 9), one.edition.signal


def _shortlist(queue: list[Candidate], places: int) -> list[Candidate]:
    """The gates are slow, so only signals whose grade could get them chosen are graded."""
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
    """Best first; but about a fifth of the room is kept for sources with nothing chosen yet."""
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
