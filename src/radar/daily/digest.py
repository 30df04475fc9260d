"""A date's result, and what it says in words."""

import datetime as dt
from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from radar.daily.cards import Card, Section
from radar.llm import Tally
from radar.outcome import Outcome, count
from radar.result import Result, floats, frame, hidden, ints, strings

U_MEANS = (
    "U means that no judge gave a usable answer. It is not bad, good or zero, and it is left out "
    "of every figure."
)

SOURCES = strings("source", "fetch_status", "error_code", "detail") | ints("entries", "new")
SOURCES |= floats("weight") | ints("weighed")
VERDICTS: dict[str, Any] = (
    strings("signal", "kind", "source", "title", "url", "truth_level", "value_level", "decision")
    | strings("reason", "u_reason", "quote", "quote_status", "action", "q1")
    | {"q2": pl.Boolean, "q3": pl.String, "matched": pl.List(pl.String)}
    | {"gates": pl.Struct(strings("source", "claim", "evidence", "checkable"))}
    | strings("section", "revision", "snapshot_hash")
)
CARDS = strings(*(field.name for field in fields(Card)))
NEXT_IN_LINE = strings("signal", "kind", "title", "url", "source", "matches")
RETRACTED = strings("signal", "title", "url", "shown")


@dataclass(frozen=True)
class Accuracy:
    """Of the labels on signals that a version has seen: those it valued, those it left U."""

    agreed: int
    judged: int
    undetermined: int

    @property
    def share(self) -> float | None:
        return self.agreed / self.judged if self.judged else None


@dataclass(frozen=True, repr=False, kw_only=True)
class Digest(Result):
    """One date's signals, as one version of the judge or of the rules saw them."""

    date: dt.date
    judge: str | None
    judge_mode: str
    judge_version: str
    #: Agreement with people's labels, and with models' labels.
    labels: Accuracy
    model_labels: Accuracy
    waiting: int
    expired: int
    excluded: int
    withdrawn: int
    sources: pl.DataFrame = frame(SOURCES)
    #: A row for each signal that had a place, in the order of selection.
    verdicts: pl.DataFrame = frame(VERDICTS)
    #: The same signals in a reader's words, with their whole texts, best first.
    cards: pl.DataFrame = hidden(schema=CARDS)
    #: The head of the queue that the budget did not reach.
    next_in_line: pl.DataFrame = hidden(schema=NEXT_IN_LINE)
    #: Withdrawn signals that an earlier digest showed.
    retracted: pl.DataFrame = hidden(schema=RETRACTED)
    tally: Tally = hidden()

    @property
    def judged(self) -> int:
        """Signals that got a truth level: from the judge, or in rules mode from the gates."""
        return len(self.verdicts.filter(pl.col("truth_level") != "U"))

    @property
    def undetermined(self) -> int:
        """Signals whose value is U. In rules mode that is all of them."""
        return len(self.verdicts.filter(value_level="U"))

    @property
    def value_accuracy(self) -> float | None:
        return self.labels.share

    def section(self, name: str) -> list[Card]:
        """The cards under `internal`, `picks`, `pending`, `unquoted`, `thin` or `rest`."""
        return [Card(*row) for row in self.cards.filter(section=Section(name).value).iter_rows()]

    @property
    def subtitle(self) -> str:
        by = f"judged by {self.judge} ({self.judge_mode})" if self.judge else "rules mode"
        day = f"{self.date:%A} {self.date.day} {self.date:%B %Y}"
        return f"{day} · {by} · version {self.judge_version}"

    @property
    def counts(self) -> dict[str, int]:
        counts = {
            "New": int(self.sources["new"].sum()),
            "Judged" if self.judge else "Graded": self.judged,
            "U" if self.judge else "Value U": self.undetermined,
            "Waiting": self.waiting,
            "Expired": self.expired,
        }
        rarer = {"Excluded": self.excluded, "Withdrawn": self.withdrawn}
        return counts | {name: n for name, n in rarer.items() if n}

    @property
    def agreement(self) -> list[str]:
        """How the judge's values compare with each kind of label, in sentences."""
        lines = []
        if self.judge and not (self.labels.judged or self.labels.undetermined):
            lines.append(
                "Value accuracy is unknown: no person has labelled this version's signals."
            )
        for kind, said in (("human", self.labels), ("model-labelled", self.model_labels)):
            if said.judged:
                share = f"{said.agreed} of {count(said.judged, f'{kind} value')} ({said.share:.0%})"
                lines.append(f"This version of the judge agrees with {share}.")
            if said.undetermined and self.judge:
                left = count(said.undetermined, f"{kind} value")
                lines.append(f"Left out, since its own verdict is U: {left}.")
        return lines

    @property
    def credit(self) -> str | None:
        """The sentence that arXiv asks of those who use its data."""
        if self.verdicts["signal"].str.starts_with("arxiv:").any():
            return "Thank you to arXiv for use of its open access interoperability."
        return None

    @property
    def outcome(self) -> Outcome:
        # Internal items stay out of the webhook. With no judge's answer, the best matches lead.
        leading = self.section(Section.PICKS) or self.section(Section.PENDING)[:5]
        return Outcome(
            title="Daily radar",
            headline=self._headline(),
            report=f"{self.date}/daily_radar-{self.judge_version}",
            attention=(*self._source_problems(), *self.tally.problems(), *self._inventions()),
            news=(self._headline(), *map(_news, leading)),
            exit_code=self.tally.exit_code,
            simulated=self.judge_mode == "simulated",
        )

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "date": str(self.date),
            "labels": vars(self.labels),
            "model_labels": vars(self.model_labels),
            "judged": self.judged,
            "undetermined": self.undetermined,
            "value_accuracy": self.value_accuracy,
            "new": self.counts["New"],
            "calls": self.tally.calls,
            "cost": self.tally.cost,
            "markdown": f"outputs/{self.outcome.report}.md",
        }

    def _headline(self) -> str:
        """Each number is that of the cards under one heading."""
        if self.verdicts.is_empty():
            if failed := len(self.sources.filter(fetch_status="failed")):
                return f"No signals today, but {count(failed, 'source')} could not be read."
            quiet = not (self.waiting or self.tally.unasked)
            return "Nothing new today." if quiet else "No signal was judged today."
        picks, pending, internal = (len(self.section(n)) for n in ("picks", "pending", "internal"))
        judged = len(self.verdicts) - pending - internal
        said = []
        if judged:
            noun = "judged outside signal" if internal else "judged signal"
            share = f"{picks or 'None'} of {count(judged, noun)}"
            said.append(f"{share} {'is' if picks <= 1 else 'are'} worth your time.")
        if pending and self.judge:
            said.append(f"The judge gave no answer (U) on {count(pending, 'signal')}.")
        elif pending:
            said.append(f"{count(pending, 'signal')} to look at, best match first.")
            said.append("Rules grade support, not worth.")
        if internal:
            said.append(
                f"{count(internal, 'internal item is', 'internal items are')} up for review."
            )
        return " ".join(said)

    def _inventions(self) -> list[str]:
        """When many quotes fail, a thin digest is the judge's doing and not the day's."""
        quotes = self.verdicts["quote_status"].drop_nulls()
        bad = int((quotes != "found").sum())
        if bad <= 1 or 3 * bad <= len(quotes):
            return []
        return [
            f"{self.judge} gave no real quote for {bad} of {len(quotes)} signals, so those are D."
        ]

    def _source_problems(self) -> list[str]:
        states = self.sources.select("source", "fetch_status", "error_code", "detail")
        lines = [
            f"{source} {'failed' if status == 'failed' else 'is damaged'}: {detail.rstrip('.')}."
            for source, status, code, detail in states.iter_rows()
            # A feed that is sloppy every day loses nothing, and gives an operator nothing to do.
            if code and (status, code) != ("ok", "malformed")
        ]
        if (self.sources["fetch_status"] == "failed").all():
            return [
                "No source could be read, so there may be news that radar has not seen.",
                *lines,
            ]
        return lines


def _news(card: Card) -> str:
    notes = f"truth {card.truth.partition(',')[0]}, value {(card.value or 'U').partition(',')[0]}"
    revised = f"; revision {card.revision}" if card.revision else ""
    return f"{card.title} ({notes}{revised}) {card.url or ''}".strip()
