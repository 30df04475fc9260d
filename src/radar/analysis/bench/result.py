"""What the bench found, as polars frames."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from radar.evidence import Evidence
from radar.outcome import Outcome

_TYPES = {"": pl.String, "f": pl.Float64, "n": pl.Int64, "b": pl.Boolean, "d": pl.Date}
_ESTIMATE = "low:f high:f p_adjusted:f"
_PREFERENCE = f"task kind judge estimate:f {_ESTIMATE} items:n note"
_COLUMNS = {
    "cells": "task model score:f low:f high:f plain:f band firm:b shown:b items:n items_needed:n "
    "judged:n undetermined:n note",
    "gaps": f"task model other gap:f {_ESTIMATE} better items:n note",
    "offsets": f"task judge offset:f {_ESTIMATE} tilt:f shared_items:n group:n note",
    "preference": _PREFERENCE,
    "tastes": "task judge model estimate:f",
    "agreement": "task alpha:f human_alpha:f people:f above_people:f labelled:n at_end:f note",
    "judges": "task judge judged:n undetermined:n mean:f same_score:f peers:f shared:n people:f "
    "labelled:n false_pass:f false_fail:f twin",
    "swing": "task judge model raw:f corrected:f",
    "calibration": "task model score:f low:f high:f labels:n note",
    "win_rates": "task model win_rate:f low:f high:f unrelated_rate:f human_rate:f items:n "
    "judged:n undetermined:n note",
    "matchups": f"task model other win_rate:f {_ESTIMATE} better items:n note",
    "position": "task judge first_rate:f second_rate:f consistent_rate:f both_orders:n lean:f "
    "low:f high:f people:f people_no_ties:f people_steady:f judged:n undetermined:n note",
    "pair_preference": _PREFERENCE,
    "concerns": "task judge kind value:f serious:b",
    "panel": "judge version model lab mode seated:d routes first:d last:d verdicts:n",
    "panel_history": "effective:d judges joined left reason provisional:b",
    "families": "model lab own_judges sibling_judges",
}
SCHEMAS = {
    name: pl.Schema({column: _TYPES[kind] for column, kind in re.findall(r"(\w+):?(\w?)", text)})
    for name, text in _COLUMNS.items()
}


def stack(name: str, parts: list[pl.DataFrame]) -> pl.DataFrame:
    """The parts as one of the result's frames; a column that a part lacks is null."""
    schema = SCHEMAS[name]
    stacked = pl.concat([schema.to_frame(), *parts], how="diagonal_relaxed")
    # Rounding error would show 7 as 6.999999999999999, and order equal scores by chance.
    tidy = pl.col(pl.Float64).exclude("p_adjusted").round(10) + 0.0
    return stacked.select(schema.names()).cast(schema).with_columns(tidy)


@dataclass(frozen=True, repr=False)
class Bench:
    """`low` and `high` are a 95% interval. What the data cannot tell is null, with a `note`."""

    cells: pl.DataFrame
    gaps: pl.DataFrame
    offsets: pl.DataFrame
    preference: pl.DataFrame
    tastes: pl.DataFrame
    agreement: pl.DataFrame
    judges: pl.DataFrame
    swing: pl.DataFrame
    calibration: pl.DataFrame
    win_rates: pl.DataFrame
    matchups: pl.DataFrame
    position: pl.DataFrame
    pair_preference: pl.DataFrame
    concerns: pl.DataFrame
    panel: pl.DataFrame
    panel_history: pl.DataFrame
    families: pl.DataFrame
    evidence: Evidence
    #: The files that were read; none for the store or a frame.
    files: list[Path] = field(default_factory=list)

    @property
    def findings(self) -> list[str]:
        """What a reader should know, in sentences."""
        from radar.analysis.bench.findings import findings

        return findings(self)

    @cached_property
    def outcome(self) -> Outcome:
        from radar.analysis.bench.findings import headline

        stem = re.sub(r"[^\w.-]+", "-", self.files[0].stem)[:80] if self.files else ""
        more = f"-and-{len(self.files) - 1}-more" * (len(self.files) > 1)
        report = f"bench-{stem}{more}" if self.files else "bench"
        outcome = Outcome("The bench", headline(self), report, simulated=self.evidence.simulated)
        return outcome.having_read(self.evidence.notes)

    def to_json(self) -> dict[str, Any]:
        dates = pl.col(pl.Date).cast(pl.String)
        return {
            "headline": self.outcome.headline,
            "findings": self.findings,
            "notes": list(self.evidence.notes),
            "simulated": self.evidence.simulated,
            **{name: getattr(self, name).with_columns(dates).to_dicts() for name in SCHEMAS},
        }

    def __repr__(self) -> str:
        lines = (*self.outcome.attention, *self.findings)
        return "\n".join([self.outcome.headline, *(f"- {line}" for line in lines)])

    def _ipython_display_(self) -> None:
        from radar.analysis.bench import views

        views.overview(self)._ipython_display_()
