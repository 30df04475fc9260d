"""How well each snapshot matches the reader's profile, by stemmed words."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise

from radar.daily.settings import Profile
from radar.daily.snapshot import parts
from radar.store.search import Index

NEAR = 4
# What each further interest adds to the best one, and what words standing together add.
FURTHER = 0.25
TOGETHER = 0.6

_FILLER = re.compile(
    r"an?|the|and|or|of|in|on|at|to|for|with|by|from|as|into|about|via|using|that|which|how|what|"
    r"when|is|are|be|it|its|their|our|my|we|i|s|new|vs",
    re.I,
)


@dataclass
class Match:
    scores: list[float] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    excluded: bool = False

    @property
    def score(self) -> float:
        return sum(s * FURTHER**n for n, s in enumerate(sorted(self.scores, reverse=True)))


def matches(snapshots: Sequence[str], profile: Profile) -> list[Match]:
    """An interest counts by its words, the rare ones most; a keyword counts as a whole phrase."""
    found = [Match() for _ in snapshots]
    documents = [
        (header["Title"], body.partition("\nLinks to ")[0])
        for header, body in map(parts, snapshots)
    ]
    topics = [_words(interest) for interest in profile.interests] + [[k] for k in profile.keywords]
    with closing(Index(documents)) as index:
        for words in topics:
            for n, (score, held) in _topic(index, words).items():
                found[n].scores.append(score)
                # "evaluating" and "evaluation" are one match.
                shown = {word[:6].lower() for word in found[n].words}
                found[n].words += [word for word in held if word[:6].lower() not in shown]
        for phrase in profile.exclude:
            for n in index.strengths(phrase):
                found[n].excluded = True
    return found


def _words(interest: str) -> list[str]:
    words = re.findall(r"[^\W_]+(?:\.\d+)*", interest)
    return list(dict.fromkeys(word for word in words if not _FILLER.fullmatch(word))) or words


def _topic(index: Index, words: list[str]) -> dict[int, tuple[float, list[str]]]:
    strengths = {word: index.strengths(word) for word in words}
    # A word that nothing holds is no rarer than one that a few hold.
    rarity = {w: math.log(1 + (index.size + 20) / (len(strengths[w]) + 5)) for w in words}
    total = sum(rarity.values())
    together: dict[int, float] = defaultdict(float)
    for pair in pairwise(words):
        for n in index.near(pair, NEAR):
            together[n] += 1 / (len(words) - 1)
    scores = {}
    for n in set().union(*strengths.values()):
        held = [word for word in words if n in strengths[word]]
        coverage = sum(rarity[word] for word in held) / total
        strength = sum(rarity[word] * strengths[word][n] for word in held) / total
        scores[n] = (coverage * strength * (1 + TOGETHER * together[n]), held)
    return scores
