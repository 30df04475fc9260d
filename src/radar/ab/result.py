"""What an A/B test returns, and how it is told."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from radar.ab.comparison import ARMS, Decision, Gate, p_text
from radar.ab.contest import Design
from radar.ab.ttests import ALPHA
from radar.outcome import Outcome, count, listing, on_task, task_name
from radar.report import number, percent
from radar.result import Result, bools, floats, frame, hidden, ints, strings

LONGER = 0.05  # the share by which one arm's outputs must be longer for length to be worth a word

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
        headline = f"{advice} {self.reason}"
        if self.round:
            headline = self.round["outcome"]
        attention = (*self.doubts, *self._peoples_word())
        title = f"A/B test{on_task(self.task)}"
        told = Outcome(title, headline, self.report, attention, self.exit_code, self.simulated)
        return told.having_read(self.reading)

    @property
    def subtitle(self) -> str:
        sizes = count(self.scenarios, "scenario"), count(len(self.judges), "judge")
        scale = self.scale or (
            "head to head" if self.design == Design.HEAD_TO_HEAD else "win rates"
        )
        return " · ".join([f"{self.candidate} against {self.incumbent}", *sizes, scale])

    @property
    def findings(self) -> Sequence[str]:
        here = [f"On these scenarios alone: {self.reason}"] if self.round else []
        notes = [note for note in self.notes if note not in self.doubts]
        parts = self._guards(), self._sizes(), self._reach(), self._robustness(), self._length()
        return [*here, *(line for part in parts for line in part), *notes]

    def glance(self) -> pl.DataFrame:
        title = pl.lit("Candidate minus incumbent")
        return self.tests.select("low", "high", group=title, name="test", value="difference")

    def _interval(self, found: Mapping[str, Any]) -> str:
        low, high = (_change(found[end], self.rate, unit=False) for end in ("low", "high"))
        return f"{_change(found['difference'], self.rate)} ({low} to {high})"

    def _guards(self) -> Iterator[str]:
        for guard in self.guards.filter("loses").to_dicts():
            old, new = (_level(guard["means"][arm], guard["rate"]) for arm in ARMS)
            broke = (
                f", and is worse on {count(guard['worse'], 'scenario')}" if guard["worse"] else ""
            )
            yield f"On {guard['task']} the candidate goes from {old} to {new}{broke}."
            if (people := guard["people"]) and people["overstated"]:
                change = _change(people["difference"], guard["rate"])
                yield f"On people's scale its difference on {guard['task']} is {change}."

    def _sizes(self) -> Iterator[str]:
        old, new = (self.means[arm] for arm in ARMS)
        if self.difference is not None and old is not None and new is not None:
            rated = "passes" if self.scale else "wins"
            verb = rated if self.rate and not self.lower_is_better else "averages"
            yield (
                f"On {task_name(self.task)} the candidate {verb} {_level(new, self.rate)} and the "
                f"incumbent {_level(old, self.rate)}: a difference of {self._interval(vars(self))}."
            )
        if self.people and self.people["difference"] is not None:
            labels = count(self.people["labels"], "label")
            yield f"On people's scale, from {labels}, it is {self._interval(self.people)}."
        if n := len(self.undetermined):
            items = self.undetermined["item"].unique().sort()
            yield f"{count(n, 'verdict')} went unscored (U), on these items: {listing(items)}."

    def _gains(self, found: Mapping[str, Any]) -> bool:
        """Whether this interval lies wholly on the better side."""
        if found["low"] is None:
            return False
        return bool(found["high"] < 0 if self.lower_is_better else found["low"] > 0)

    def _peoples_word(self) -> Iterator[str]:
        people = self.people
        if not people or people["low"] is None:
            return
        missed = self._gains(people) and not self._gains(vars(self))
        if missed and self.test_decision != Decision.DEPLOY:
            yield (
                f"People's labels show a gain, of {self._interval(people)}, but the judges decide. "
                "To let the labels decide, pass --where \"judge_mode = 'human'\"."
            )
        if self.decision == Decision.DEPLOY and people["low"] <= 0 <= people["high"]:
            yield (
                f"This win is the judges' opinion: {count(people['labels'], 'label')} neither "
                "refute nor confirm it. Four times as many would halve people's interval."
            )

    def _reach(self) -> Iterator[str]:
        if self.test_decision == Decision.TOO_SMALL:
            yield f"A gain deploys only with an effect size above {self.min_effect:g}."
        yield from reach(vars(self))

    def _robustness(self) -> Iterator[str]:
        p = dict(self.tests.filter(pl.col("test").is_in(["welch", "paired"]))["test", "p"].rows())
        if len(p) == 2 and (p["welch"] < ALPHA) != (p["paired"] < ALPHA):
            other = "paired" if self.gate == "welch" else "welch"
            name = {"welch": "Welch's test", "paired": "The paired test"}[other]
            finds = "finds a difference" if p[other] < ALPHA else "finds no difference"
            yield (
                f"{name} {finds} ({p_text(p[other])}), but it is not the gate. Choose the gate "
                "before you see the results, not after."
            )
        decisive = self.by_judge.filter("decisive")["judge"].to_list()
        if self.test_decision == Decision.DEPLOY and len(self.judges) == 1:
            yield f"{self.judges[0]} is the only judge, so the win rests on it alone."
        elif self.test_decision == Decision.DEPLOY and decisive:
            who = f"any one of {listing(decisive)}" if len(decisive) > 1 else decisive[0]
            yield f"The decision would change without {who}."

    def _length(self) -> Iterator[str]:
        old, new = (self.words[arm] for arm in ARMS)
        if self.test_decision != Decision.DEPLOY or self.length.is_empty() or not (old and new):
            return
        even = self.length.row(0, named=True)
        if new > old * (1 + LONGER) and not self._gains(even):
            yield (
                f"The candidate writes {new:,.0f} words to the incumbent's {old:,.0f}, and that "
                f"may be all of its lead: at equal length the difference is {self._interval(even)}."
            )


def _level(score: float, rate: bool) -> str:
    return percent(score, 1) if rate else number(score)


def _change(value: float, rate: bool, *, signed: bool = True, unit: bool = True) -> str:
    if not rate:
        return number(value, signed=signed)
    return number(100 * value, 1, signed=signed) + (" percentage points" if unit else "")


def reach(figures: Mapping[str, Any]) -> Iterator[str]:
    """After no significant difference: what the test could have seen, and what would settle it."""
    if not figures["detectable_gain"]:
        return
    rate = figures.get("rate", False)
    detectable = _change(figures["detectable_gain"], rate, signed=False)
    yield f"This test would have passed a true gain of {detectable} four times in five."
    gain = figures.get("gain_to_settle")
    if gain and figures["scenarios_needed"] > figures["scenarios"]:
        size = _change(gain, rate, signed=False)
        which = "the one seen" if gain == abs(figures["difference"]) else "the least that deploys"
        yield (
            f"About {figures['scenarios_needed']:,} scenarios would settle a gain of "
            f"{size} ({which}): it would be significant four times in five."
        )
