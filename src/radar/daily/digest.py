"""A date's result, and what it says in words."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from radar.daily.feedback import Accuracy
from radar.daily.selection import Selection
from radar.daily.snapshot import line, parts
from radar.llm import Tally
from radar.outcome import Outcome, count
from radar.store.signals import Row

if TYPE_CHECKING:
    import polars as pl

U_MEANS = (
    "U means that no judge gave a usable answer. It is not bad, good or zero, and it is left out "
    "of every figure."
)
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
_COLUMNS = (
    "signal", "kind", "source", "title", "url", "truth_level", "value_level", "decision", "reason",
    "u_reason", "quote", "action", "q1", "q2", "q3", "matched", "gates",
)  # fmt: skip


@dataclass(frozen=True, repr=False)
class Digest:
    """`rows` are the date's current verdicts under this version; `ledger` has a row a source."""

    date: dt.date
    judge: str | None
    judge_mode: str
    judge_version: str
    rows: list[Row]
    ledger: list[Row]
    selection: Selection
    withdrawn: list[Row]
    accuracy: Accuracy
    model_agreement: Accuracy
    tally: Tally

    @property
    def verdicts(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self._verdicts() or {n: [] for n in _COLUMNS}, infer_schema_length=None)

    @property
    def sources(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.ledger, infer_schema_length=None)

    @property
    def judged(self) -> int:
        """Signals that got a truth level: from the judge, or in rules mode from the gates."""
        return sum(row["truth_level"] != "U" for row in self.rows)

    @property
    def undetermined(self) -> int:
        """Signals whose value is U. In rules mode that is all of them."""
        return sum(row["value_level"] == "U" for row in self.rows)

    @property
    def value_accuracy(self) -> float | None:
        return self.accuracy.share

    def section(self, name: str) -> list[Row]:
        """The verdicts under `internal`, `picks`, `pending`, `thin` or `rest`, best first."""
        rows = [row for row in self.rows if _section(row) == name]
        if name != "pending":
            rows.sort(key=lambda row: row["truth_level"])
            rows.sort(key=lambda row: row["value_level"], reverse=True)
        return [row | _lead_in(row) for row in rows]

    def following(self, *, internal: bool) -> list[Row]:
        """Signals that the budget did not reach."""
        rows = self.selection.following
        return [row for row in rows if (row["kind"] == "internal") == internal]

    @property
    def retracted(self) -> list[Row]:
        """Withdrawn signals that an earlier digest showed."""
        return [row for row in self.withdrawn if row["shown"]]

    @property
    def subtitle(self) -> str:
        by = f"judged by {self.judge} ({self.judge_mode})" if self.judge else "rules mode"
        day = f"{self.date:%A} {self.date.day} {self.date:%B %Y}"
        return f"{day} · {by} · version {self.judge_version}"

    @property
    def counts(self) -> dict[str, int]:
        counts = {
            "New": sum(row["new"] for row in self.ledger),
            "Judged" if self.judge else "Graded": self.judged,
            "U" if self.judge else "Value U": self.undetermined,
            "Waiting": self.selection.waiting,
            "Expired": self.selection.expired,
        }
        rarer = {"Excluded": self.selection.excluded, "Withdrawn": len(self.withdrawn)}
        return counts | {name: n for name, n in rarer.items() if n}

    @property
    def agreement(self) -> list[str]:
        """A sentence for each kind of label that there is."""
        lines = []
        for kind, said in (("human", self.accuracy), ("model-labelled", self.model_agreement)):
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
        if any("\nOrigin: arXiv\n" in row["text"] for row in self.rows):
            return "Thank you to arXiv for use of its open access interoperability."
        return None

    @property
    def outcome(self) -> Outcome:
        return Outcome(
            title="Daily radar",
            headline=self._headline(),
            report=f"{self.date}/daily_radar-{self.judge_version}",
            attention=(*self._source_problems(), *self.tally.problems(), *self._inventions()),
            news=(self._headline(), *map(_news, self._leading())),
            exit_code=self.tally.exit_code,
            simulated=self.judge_mode == "simulated",
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "date": str(self.date),
            "judge": self.judge,
            "judge_mode": self.judge_mode,
            "judge_version": self.judge_version,
            "judged": self.judged,
            "undetermined": self.undetermined,
            "value_accuracy": self.value_accuracy,
            "labels": vars(self.accuracy),
            "model_labels": vars(self.model_agreement),
            "new": self.counts["New"],
            "waiting": self.selection.waiting,
            "expired": self.selection.expired,
            "excluded": self.selection.excluded,
            "withdrawn": len(self.withdrawn),
            "calls": self.tally.calls,
            "cost": self.tally.cost,
            "sources": self.ledger,
            "verdicts": self._verdicts(),
            "markdown": f"outputs/{self.outcome.report}.md",
        }

    def _ipython_display_(self) -> None:
        from radar.daily import views

        views.whole(self)._ipython_display_()

    def _verdicts(self) -> list[Row]:
        return [
            {name: row[name] for name in _COLUMNS}
            | {"q2": None if row["q2"] is None else bool(row["q2"])}
            for row in self.rows
        ]

    def _leading(self) -> list[Row]:
        """The picks, or with no judge's answer the best matches. Internal items stay inside."""
        return self.section("picks") or self.section("pending")[:5]

    def _headline(self) -> str:
        if not self.rows:
            if failed := sum(row["fetch_status"] == "failed" for row in self.ledger):
                return f"No signals today, but {count(failed, 'source')} could not be read."
            return "No signal was judged today." if self.selection.waiting else "Nothing new today."
        signals = count(len(self.rows), "signal")
        if not self.judge:
            return f"{signals} to look at, best match first. Rules grade support, not worth."
        if not self.judged:
            return f"The judge gave no answer on {signals}. The next run will ask again."
        picks = sum(row["decision"] == "digest" for row in self.rows)
        share = f"{picks or 'None'} of {count(self.judged, 'judged signal')}"
        left = f" {self.undetermined} more got no answer (U)." if self.undetermined else ""
        return f"{share} {'is' if picks <= 1 else 'are'} worth your time.{left}"

    def _inventions(self) -> list[str]:
        """When many quotes fail, a thin digest is the judge's doing and not the day's."""
        quotes = [row["quote_status"] for row in self.rows if row["quote_status"]]
        bad = len(quotes) - quotes.count("found")
        line = (
            f"{self.judge} gave no real quote for {bad} of {len(quotes)} signals, so those are D."
        )
        return [line] * (bad > 1 and 3 * bad > len(quotes))

    def _source_problems(self) -> list[str]:
        lines = [
            f"{row['source']} {'failed' if row['fetch_status'] == 'failed' else 'is damaged'}: "
            f"{row['detail'].rstrip('.')}."
            for row in self.ledger
            # A feed that is sloppy every day loses nothing, and gives an operator nothing to do.
            if row["error_code"] and (row["fetch_status"], row["error_code"]) != ("ok", "malformed")
        ]
        if all(row["fetch_status"] == "failed" for row in self.ledger):
            lines.insert(
                0, "No source could be read, so there may be news that radar has not seen."
            )
        return lines


def _section(row: Row) -> str:
    if row["kind"] == "internal":
        return "internal"
    if row["decision"] == "archive" and row["q1"] == "core":
        return "thin"
    return {"digest": "picks", "pending": "pending"}.get(row["decision"], "rest")


def _news(row: Row) -> str:
    levels = f"truth {row['truth_level']}, value {row['value_level']}"
    return f"{row['title']} ({levels}) {row['url'] or ''}".strip()


def _typeset(found: re.Match[str]) -> str:
    """Abstracts come in LaTeX. Its commonest commands are shown as what they stand for."""
    return "".join("×" if part == "times" else part for part in found.groups(""))


def _lead_in(row: Row) -> Row:
    """Who wrote it, and sentences of its own that say what it is about."""
    header, body = parts(row["text"])
    names = header.get("Authors", "").split(", ")
    quotes = [row["quote"]] if row["judge_mode"] != "rules" and row["quote"] else []
    quotes = quotes or list(
        dict.fromkeys(filter(None, map(row["gates"].get, ("claim", "evidence"))))
    )
    opening = line(body.partition("Links to ")[0], 20_000)
    if not quotes and opening:
        quotes = [opening if len(opening) < 280 else f"{opening[:280].rpartition(' ')[0]} …"]
    quotes = [_LATEX.sub(_typeset, quote) for quote in quotes]
    return {
        "byline": f"{names[0]} et al." if len(names) > 2 else ", ".join(names),
        "quotes": quotes,
    }
