"""The bench's result: its frames, with their answer in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from radar.bench import findings
from radar.bench.frames import Frames
from radar.outcome import Outcome, count, failing
from radar.report import MAX_FINDINGS
from radar.result import hidden

FAIL_ON = ("serious",)
MOST_DRAWN = 4, 20  # tasks and models, under the headline; the frames hold them all


@dataclass(frozen=True, repr=False, kw_only=True)
class Bench(Frames):
    """Which models are better, and which judges not to trust. Every figure is a polars frame.

    `leaders`, `scores` and `tasks` hold the answer, on people's scale wherever labels give one.
    `cells` and `gaps` are what the judges say, and `calibration` and `calibrated_gaps` what people
    would. `judges`, `offsets`, `concerns`, `disagreements` and `length` describe the judges, and
    `ratings` and `win_rates` comparisons. `outputs` has a row for each output.
    `low` and `high` are a 95% interval. What the data cannot tell is null, with a `note`.
    """

    #: All the tasks' standings in a sentence.
    ranking: str | None = hidden(default=None)
    fail_on: str | Sequence[str] | None = hidden(default=None)

    @cached_property
    def outcome(self) -> Outcome:
        files, report = self.evidence.files, self.evidence.report_name("bench")
        report += f"-and-{len(files) - 1}-more" if len(files) > 1 else ""
        serious = "serious" if self.concerns["serious"].any() else None
        return Outcome(
            title=f"The bench on {files[0].name}" if files else "The bench",
            headline=findings.headline(self, self.ranking),
            report=report,
            exit_code=failing(self.fail_on, FAIL_ON, serious),
            simulated=self.evidence.simulated,
        ).having_read(self.evidence.notes)

    @property
    def findings(self) -> list[str]:
        """What a reader should know first, in at most eight sentences."""
        return self._said[: max(MAX_FINDINGS - len(self.outcome.attention), 0)]

    @property
    def other_findings(self) -> list[str]:
        """The findings that matter less."""
        return self._said[len(self.findings) :]

    @property
    def concerns_in_words(self) -> pl.DataFrame:
        """`concerns`, each with what the judge `did` and its `size`."""
        return findings.worded(self)

    @cached_property
    def _said(self) -> list[str]:
        return findings.findings(self)

    @property
    def subtitle(self) -> str:
        sizes = (
            count(sum(findings.tallies(self)), "verdict"),
            count(self.panel["judge"].n_unique(), "judge"),
            count(len(self.families), "model"),
            count(self.tasks["task"].n_unique(), "task"),
        )
        return f"From {self.evidence.source}: {', '.join(sizes)}."

    def glance(self) -> pl.DataFrame:
        tasks, models = MOST_DRAWN
        whose = pl.col("basis").replace({"people": "people's scale", "judges": "judges' opinion"})
        scored = pl.format("{}: score ({})", "task", whose)
        compared = self.tasks.filter(pl.col("scale").is_null())
        rated = pl.format("{}: rating ({})", "task", whose)
        drawn = [self.scores.select("low", "high", group=scored, name="model", value="score")]
        for basis, ratings in (("judges", self.ratings), ("people", self.people_ratings)):
            rows = ratings.join(compared.filter(basis=basis), "task", maintain_order="left")
            drawn.append(rows.select("low", "high", group=rated, name="model", value="rating"))
        return (
            pl.concat(drawn)
            .drop_nulls("value")
            .filter(pl.col("group").rle_id() < tasks, pl.int_range(pl.len()).over("group") < models)
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "headline": self.outcome.headline,
            "findings": self.findings,
            "other_findings": self.other_findings,
            "notes": list(self.evidence.notes),
            "simulated": self.evidence.simulated,
            **super().to_json(),
        }
