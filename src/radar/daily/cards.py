"""A signal and its verdict in a reader's words, and where they stand in the digest."""

import calendar
import re
from dataclasses import dataclass
from enum import StrEnum

from radar.daily.records import Verdict
from radar.daily.signals import Edition
from radar.daily.snapshot import parts

TRUTH_WORDS = {"A": "well supported", "B": "supported", "C": "thinly supported", "D": "unsupported"}
VALUE_WORDS = {
    "L0": "not relevant",
    "L1": "background",
    "L2": "worth knowing",
    "L3": "worth acting on",
    "L4": "act, within your limits",
}
COST_WORDS = {"affordable": "Within your limits", "too_costly": "Over your limits"}
_LATEX = re.compile(r"\\(?:text\w*|emph|url)\{([^{}]*)\}|\$([\d.]*)\\(%|times)\$|\\([%&_#])")


class Section(StrEnum):
    INTERNAL = "internal"
    PICKS = "picks"
    PENDING = "pending"
    UNQUOTED = "unquoted"
    THIN = "thin"
    REST = "rest"


@dataclass(frozen=True)
class Card:
    """`quote` is always the signal's own words, and `text` is all of them."""

    section: str
    signal: str
    title: str
    url: str | None
    truth: str
    value: str | None
    by: str | None
    source: str
    published: str | None
    revision: str | None
    matches: str | None
    quote: str | None
    why: str | None
    action: str | None
    cost: str | None
    text: str


def card(edition: Edition, verdict: Verdict, retry: str | None) -> Card:
    """`retry` says what becomes of the signal if its call failed."""
    header, body = parts(edition.text)
    names = header.get("Authors", "").split(", ")
    judged = verdict.judge_mode != "rules"
    passages = [verdict.gates["claim"], verdict.gates["evidence"]]
    quote = (judged and verdict.quote) or " … ".join(dict.fromkeys(filter(None, passages)))
    # A D for want of a real quote is a finding about the judge, not about the text.
    support = "not quoted by judge" if _unquoted(verdict) else None
    support = support or TRUTH_WORDS.get(verdict.truth_level, "not judged")
    worth = VALUE_WORDS.get(verdict.value_level, "not judged")
    cost = COST_WORDS.get(verdict.q3)
    return Card(
        section=section(edition, verdict).value,
        signal=edition.signal,
        title=edition.title,
        url=edition.url,
        by=(f"{names[0]} et al." if len(names) > 2 else ", ".join(names)) or None,
        source=edition.source,
        published=edition.published,
        revision=revision(edition),
        truth=f"{verdict.truth_level}, {support}",
        value=f"{verdict.value_level}, {worth}" if judged else None,
        matches=", ".join(verdict.matched) or None,
        quote=_typeset(quote) or None,
        why=" ".join(filter(None, [verdict.reason, retry])) if judged else None,
        action=verdict.action,
        cost=cost and f"{cost}: “{_typeset(verdict.q3_quote or '')}”",
        text=_typeset(body.partition("\nLinks to ")[0]),
    )


def section(edition: Edition, verdict: Verdict) -> Section:
    if edition.kind == "internal":
        return Section.INTERNAL
    if _unquoted(verdict) and verdict.value_level != "L0":
        return Section.UNQUOTED
    if verdict.decision == "archive" and verdict.q1 == "core":
        return Section.THIN
    return {"digest": Section.PICKS, "pending": Section.PENDING}.get(verdict.decision, Section.REST)


def revision(edition: Edition) -> str | None:
    """arXiv's feeds date a revision by its announcement. The id holds the paper's own month."""
    if edition.version == 1:
        return None
    if not (posted := re.search(r"[:/](\d\d)(0[1-9]|1[0-2])", edition.signal)):
        return f"v{edition.version}"
    year = int(posted[1]) + (1900 if posted[1] >= "91" else 2000)
    return f"v{edition.version} of a paper from {calendar.month_name[int(posted[2])]} {year}"


def _unquoted(verdict: Verdict) -> bool:
    return verdict.quote_status not in (None, "found")


def _typeset(text: str) -> str:
    """Abstracts come in LaTeX. Its commonest commands are shown as what they stand for."""
    return _LATEX.sub(
        lambda found: "".join("×" if part == "times" else part for part in found.groups("")), text
    )
