"""What an A/B test returns, and its findings in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from radar.ab.arms import ARMS, Design
from radar.ab.comparison import ALPHA, Gate
from radar.ab.gate import Decision, p_text
from radar.outcome import Outcome, count, listing, on_task, task_name
from radar.report import number, percent
from radar.result import Result, bools, floats, frame, hidden, ints, strings

# The candidate counts as longer from this ratio of words.
LONGER = 1.05

INTERVAL = floats("difference", "low", "high")
_SCENARIO = {"task": pl.String, "item": pl.String, "rate": pl.Boolean} | floats(*ARMS, "change")
_TEXTS = "input", *(f"{arm}_{text}" for text in ("output", "verdicts") for arm in ARMS)
_GUARD = (
    {"task": pl.String, "loses": pl.Boolean}
    | INTERVAL
    | floats("effect_size", "welch_p", "paired_p", "sign_p")
    | ints("scenarios", "clusters", "better", "worse")
    | {"means": pl.Struct(floats(*ARMS))}
    | dict.fromkeys(("scored", "unscored"), pl.Struct(ints(*ARMS)))
    | bools("rate", "lower_is_better")
    | {"people": pl.Struct(INTERVAL | {"labels": pl.Int64, "overstated": pl.Boolean})}
    | {"note": pl.String}
)


@dataclass(frozen=True, repr=False, kw_only=True)
class ABTest(Result):
    """A decision with its figures. Every difference is candidate minus incumbent."""

    #: For the arms of a round, this allows for its held-out look and a rollback.
    decision: Decision
    test_decision: Decision
    reason: str
    incumbent: str
    candidate: str
    task: str
    design: Design
    gate: Gate
    min_effect: float
    #: Whether scores are shares of passes or wins, from 0 to 1. Reports show those as percentages.
    rate: bool
    lower_is_better: bool
    difference: float | None
    low: float | None
    high: float | None
    effect_size: float | None
    welch_p: float | None
    paired_p: float | None
    sign_p: float | None
    trimmed_p: float | None
    scenarios: int
    clusters: int
    better: int | None
    worse: int | None
    judges: list[str]
    means: Mapping[str, float | None]
    scored: Mapping[str, int]
    unscored: Mapping[str, int]
    words: Mapping[str, float | None]
    detectable_gain: float | None
    gain_to_settle: float | None
    scenarios_needed: int | None
    #: `difference`, `low`, `high`, `labels` and `overstated`; None without people's labels.
    people: Mapping[str, Any] | None
    #: `number`, `date`, `decision` and `outcome` of the round whose arms these are.
    round: Mapping[str, Any] | None = None
    simulated: bool
    notes: list[str]

    tests: pl.DataFrame = frame(
        {"test": pl.String, **INTERVAL, "p": pl.Float64, "gate": pl.Boolean}
    )
    by_judge: pl.DataFrame = frame(
        {"judge": pl.String, **INTERVAL, "p": pl.Float64}
        | {"decision_without": pl.String, "decisive": pl.Boolean}
    )
    guards: pl.DataFrame = frame(_GUARD)
    length: pl.DataFrame = frame({"term": pl.String, **INTERVAL, "p": pl.Float64})
    regressions: pl.DataFrame = frame(_SCENARIO | strings(*_TEXTS))
    undetermined: pl.DataFrame = frame(strings("task", "arm", "item", "judge", "u_reason", "why"))
    by_scenario: pl.DataFrame = hidden(
        schema=_SCENARIO
        | {"cluster": pl.Int64}
        | floats("gain", "incumbent_words", "candidate_words")
    )

    doubts: Sequence[str] = hidden(default=())
    scale: str | None = hidden()
    reading: Sequence[str] = hidden(default=())
    report: str = hidden()
    exit_code: int = hidden(default=0)

    @property
    def outcome(self) -> Outcome:
        advice = {
            Decision.DEPLOY: f"Deploy {self.candidate}.",
            Decision.UNDETERMINED: "Undetermined.",
        }.get(self.decision, f"Keep {self.incumbent}.")
        headline = self.round["outcome"] if self.round else f"{advice} {self.reason}"
        title, attention = f"A/B test{on_task(self.task)}", (*self.doubts, *self._label_doubts())
        outcome = Outcome(title, headline, self.report, attention, self.exit_code, self.simulated)
        return outcome.having_read(self.reading)

    @property
    def subtitle(self) -> str:
        size = count(self.scenarios, "scenario")
        if self.clusters < self.scenarios:
            size += f" in {count(self.clusters, 'cluster')}"
        arms, judges = (
            f"{self.candidate} against {self.incumbent}",
            count(len(self.judges), "judge"),
        )
        return " · ".join([arms, size, judges, self.scale or "win rates"])

    @property
    def findings(self) -> Sequence[str]:
        alone = [f"On these scenarios alone: {self.reason}"] if self.round else []
        notes = [note for note in self.notes if note not in self.doubts]
        return [*alone, *self._sizes(), *power_in_words(vars(self)), *self._robustness(), *notes]

    def glance(self) -> pl.DataFrame:
        title = pl.lit("Candidate minus incumbent")
        return self.tests.select("low", "high", group=title, name="test", value="difference")

    def _sizes(self) -> Iterator[str]:
        """The figures of each guard that lost, and then of the deciding task."""
        for task in (*self.guards.filter("loses").to_dicts(), vars(self)):
            rate, people = task["rate"], task["people"]
            if None in (means := task["means"]).values():
                continue
            old, new = (percent(means[arm], 1) if rate else number(means[arm]) for arm in ARMS)
            line = f"On {task_name(task['task'])} the candidate has {new} and the incumbent {old}"
            if task["low"] is not None:
                line += f": a difference of {_interval(task, rate)}"
            if people and people["low"] is not None:
                labels = count(people["labels"], "label")
                line += f". On people's scale, from {labels}, it is {_interval(people, rate)}"
            yield f"{line}."
        if n := len(self.undetermined):
            items = self.undetermined["item"].unique().sort()
            yield f"{count(n, 'verdict')} went unscored (U), on these items: {listing(items)}."

    def _is_gain(self, found: Mapping[str, Any]) -> bool:
        """Whether this interval lies wholly on the better side."""
        if found["low"] is None:
            return False
        return bool(found["high"] < 0 if self.lower_is_better else found["low"] > 0)

    def _label_doubts(self) -> Iterator[str]:
        if not (people := self.people) or people["low"] is None:
            return
        if self._is_gain(people) and not self._is_gain(vars(self)):
            yield (
                f"People's labels show a gain, of {_interval(people, self.rate)}, but the judges "
                "decide. To let the labels decide, pass --where \"judge_mode = 'human'\"."
            )
        if self.decision == Decision.DEPLOY and not self._is_gain(people):
            yield (
                f"This win is the judges' opinion: {count(people['labels'], 'label')} neither "
                "refute nor confirm it. Four times as many would halve people's interval."
            )

    def _robustness(self) -> Iterator[str]:
        """Whether the paired test, one judge or the outputs' length tells another story."""
        p = dict(self.tests["test", "p"].rows()).get("paired", 1)
        if self.detectable_gain and p < ALPHA:
            yield (
                f"The paired test finds a difference ({p_text(p)}), but it is not the gate. Choose "
                "the gate before you see the results."
            )
        if self.test_decision != Decision.DEPLOY:
            return
        if decisive := self.by_judge.filter("decisive")["judge"].to_list():
            each = "each of " if decisive[1:] else ""
            yield f"The win depends on {each}{listing(decisive)}."
        old, new = (self.words[arm] or 0 for arm in ARMS)
        for even in self.length.head(1).to_dicts():
            if new > LONGER * old and not self._is_gain(even):
                yield (
                    f"The candidate writes {new:,.0f} words to the incumbent's {old:,.0f}. At "
                    f"equal length the difference is {_interval(even, self.rate)}."
                )


def power_in_words(figures: Mapping[str, Any]) -> Iterator[str]:
    """After no significant difference: what the test could have seen, and what would settle it."""
    rate = figures.get("rate", False)
    if gain := figures.get("detectable_gain"):
        yield f"A true gain of {_change(gain, rate)} would pass this test four times in five."
    gain, needed = figures.get("gain_to_settle"), figures.get("scenarios_needed")
    if gain and needed > figures["scenarios"]:
        yield f"About {needed:,} scenarios would settle a gain of {_change(gain, rate)}."


def _interval(found: Mapping[str, Any], rate: bool) -> str:
    low, high = (_change(found[end], rate, unit="") for end in ("low", "high"))
    return f"{_change(found['difference'], rate)} ({low} to {high})"


def _change(value: float, rate: bool, unit: str = " percentage points") -> str:
    return number(100 * value, 1, signed=True) + unit if rate else number(value, signed=True)
