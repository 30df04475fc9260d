"""How well each snapshot matches the reader's profile, by stemmed words."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise

from radar.daily.search import Index
from radar.daily.settings import Profile
from radar.daily.snapshot import IDEOGRAPHS, UNSPACED_LETTERS, parts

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


class _Texts:
    """The snapshots' words, stemmed, except those that a stem would confuse: US with "using"."""

    def __init__(self, snapshots: Sequence[str]) -> None:
        self._documents = [
            (_spaced(header["Title"]), _spaced(body.partition("\nLinks to ")[0]))
            for header, body in map(parts, snapshots)
        ]
        self.index = Index(self._documents)

    def strengths(self, phrase: str) -> dict[int, float]:
        exact = [found for word in _WORD.findall(_spaced(phrase)) if (found := _exactly(word))]
        return {
            n: strength
            for n, strength in self.index.strengths(_spaced(phrase)).items()
            if all(any(map(word.search, self._documents[n])) for word in exact)
        }


def matches(snapshots: Sequence[str], profile: Profile) -> list[Match]:
    """An interest counts by its words, the rare ones most; a keyword counts as a whole phrase."""
    found, texts = [Match() for _ in snapshots], _Texts(snapshots)
    topics = [_words(interest) for interest in profile.interests] + [[k] for k in profile.keywords]
    with closing(texts.index):
        for words in topics:
            for n, (score, held) in _topic(texts, words).items():
                found[n].scores.append(score)
                # "evaluating" and "evaluation" are one match.
                shown = {word[:6].lower() for word in found[n].words}
                found[n].words += [w for w in _joined(held) if w[:6].lower() not in shown]
        for phrase in profile.exclude:
            for n in texts.strengths(phrase):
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


def _topic(texts: _Texts, words: list[str]) -> dict[int, tuple[float, list[str]]]:
    strengths, index = {word: texts.strengths(word) for word in words}, texts.index
    # A word that nothing holds is no rarer than one that a few hold.
    rarity = {w: math.log(1 + (index.size + 20) / (len(strengths[w]) + 5)) for w in words}
    total = sum(rarity.values())
    together: dict[int, float] = defaultdict(float)
    for pair in pairwise(words):
        for n in index.near([*map(_spaced, pair)], NEAR):
            together[n] += 1 / (len(words) - 1)
    scores = {}
    for n in set().union(*strengths.values()):
        held = [word for word in words if n in strengths[word]]
        coverage = sum(rarity[word] for word in held) / total
        strength = sum(rarity[word] * strengths[word][n] for word in held) / total
        scores[n] = (coverage * strength * (1 + TOGETHER * together[n]), held)
    return scores
