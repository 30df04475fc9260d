"""From the gates, Q3 and a judge's answer to truth, value and a decision."""

import inspect
import re
import unicodedata
from dataclasses import dataclass, replace

from radar import u_reasons
from radar.daily import costs, gates
from radar.daily.records import Verdict
from radar.daily.settings import Profile
from radar.daily.signals import Edition
from radar.daily.snapshot import IDEOGRAPHS, SENTENCE_END, UNSPACED_LETTERS
from radar.hashing import digest, version
from radar.llm import Answer

# Any edit to gates.py or costs.py gives a new fingerprint, and so a new judge version. After an
# edit that changes no verdict, list the new fingerprint under the same number to keep the version.
REVISIONS = {"48d3cd0a6f75": 1}
MIN_QUOTE_WORDS = 5

TRUTH = ("A", "B", "C", "D")
# By Q1, then Q2. `core` with something to do depends on Q3.
VALUE = {"none": ("L0", "L0"), "adjacent": ("L1", "L2"), "core": ("L2", None)}
VALUE_BY_COST = {
    "too_costly": "L2",
    "relative_only": "L3",
    "no_cost_data": "L3",
    "affordable": "L4",
}

_PLAIN = str.maketrans('‘’‚‛′“”„‟«»"`‐‑‒–—―−', "'" * 13 + "-" * 7)
# Where no space shows the words, two ideographs or four letters count as one.
_UNSPACED = IDEOGRAPHS + UNSPACED_LETTERS
_WORD = re.compile(
    rf"[{IDEOGRAPHS}]{{2}}|[{UNSPACED_LETTERS}]{{4}}|[^\W{_UNSPACED}][^\s{_UNSPACED}]*"
)
_QUOTE_FAULTS = {
    "empty": "The judge gave no quote",
    "short": f"The judge's quote is under {MIN_QUOTE_WORDS} words",
    "invented": "The judge's quote is not in the snapshot",
}


@dataclass(frozen=True)
class Judgment:
    """A judge's answer. `truth` is its letter after the quote check and the gates' ceiling."""

    truth: str
    q1: str
    q2: bool
    reason: str
    quote: str | None
    quote_status: str
    action: str | None


def fingerprint() -> str:
    """A hash of the source of the gates and of Q3, so of every pattern wherever it is written."""
    return digest(*map(inspect.getsource, (gates, costs)), SENTENCE_END.pattern)[:12]


def rules_version(profile: Profile) -> str:
    named = {**vars(gates), **vars(costs)}.values()
    found = (rule for value in named for rule in (value if type(value) is tuple else [value]))
    patterns = sorted(rule.pattern for rule in found if isinstance(rule, re.Pattern))
    tables = (VALUE, VALUE_BY_COST, MIN_QUOTE_WORDS)
    revision = REVISIONS.get(source := fingerprint(), source)
    return version("rules", revision, patterns, tables, profile.model_dump())


def quote_status(quote: str, snapshot: str) -> str:
    """`found`, or else `empty`, `invented` or `short`."""
    wanted = _comparable(quote).strip("'. ")
    if not wanted:
        return "empty"
    if wanted not in _comparable(snapshot):
        return "invented"
    return "found" if len(_WORD.findall(quote)) >= MIN_QUOTE_WORDS else "short"


def _comparable(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).translate(_PLAIN).casefold()
    return re.sub(r" ?([^\w ])(?:(?<=-)-+)? ?", r"\1", " ".join(plain.split()))


def checked_truth(letter: str, status: str, gate_level: str) -> tuple[str, str]:
    """The level that a judge's letter earns, and a sentence if that is not the letter."""
    if status != "found":
        return "D", f"{_QUOTE_FAULTS[status]}, so the level is D."
    ceiling = TRUTH[max(TRUTH.index(gate_level) - 1, 0)]
    if letter < ceiling:
        return ceiling, f"The judge gave {letter}; the gates give {gate_level}, so it is {ceiling}."
    return letter, ""


def value(q1: str, q2: bool, q3: str) -> str:
    return VALUE[q1][q2] or VALUE_BY_COST[q3]


def decide(truth: str, value: str, q1: str | None, *, withdrawn: bool = False) -> str:
    if withdrawn:
        return "reject"
    if "U" in (truth, value):
        return "pending"
    if value == "L0" or (truth == "D" and q1 != "core"):
        return "reject"
    if (truth != "D" and value in ("L3", "L4")) or (truth in ("A", "B") and value == "L2"):
        return "digest"
    return "archive"


def by_rules(
    edition: Edition,
    profile: Profile,
    *,
    date: str,
    version: str,
    position: int | None,
    matched: list[str],
) -> Verdict:
    """The verdict that needs no model: truth from the gates, and value U."""
    passed, withdrawn = gates.check(edition.text, edition.kind), edition.withdrawn
    q3, q3_quote = costs.lookup(edition.text, profile.limits)
    truth = "D" if withdrawn else gates.level(passed)
    reason = (
        f"Passed {sum(map(bool, passed.values()))} of 4 gates. Rules mode does not judge value."
    )
    return Verdict(
        date=date,
        edition_id=edition.id,
        judge_version=version,
        position=position,
        matched=matched,
        gates=passed,
        truth_level=truth,
        decision=decide(truth, "U", None, withdrawn=withdrawn),
        reason="The paper has been withdrawn." if withdrawn else reason,
        u_reason="withdrawn" if withdrawn else "rules_mode",
        quote=passed["evidence"] or passed["claim"],
        q3=q3,
        q3_quote=q3_quote,
    )


def by_judge(ruled: Verdict, answer: Answer[Judgment]) -> Verdict:
    """A judge's verdict, on top of the gates and Q3 of `by_rules`."""
    called = replace(ruled, call_id=answer.call_id, u_reason=answer.u_reason)
    if (said := answer.value) is None:
        reason = f"The judgment failed: {u_reasons.explain(answer.u_reason or '')}."
        return replace(called, truth_level="U", reason=reason, quote=None)
    level = value(said.q1, said.q2, ruled.q3)
    return replace(
        called,
        truth_level=said.truth,
        value_level=level,
        decision=decide(said.truth, level, said.q1),
        reason=said.reason,
        quote=said.quote,
        quote_status=said.quote_status,
        action=said.action,
        q1=said.q1,
        q2=said.q2,
    )
