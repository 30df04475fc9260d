"""Which verdicts an A/B test counts, and from them one number for each scenario and arm."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from radar.bench.intervals import Flags, Floats, Ints, codes, ratio
from radar.errors import RadarError
from radar.evidence import HUMAN, JUDGED, PICKED, SCORED, Evidence, current, written_id

ARMS = ("incumbent", "candidate")
# With fewer, a t test leans too hard on the scores' being normal.
MIN_SCENARIOS, MIN_CLUSTERS = 20, 5
NO_ROW = "only_the_incumbent_has_a_row"
USED = pl.col("purpose").is_in(["live", "evolution"])


@dataclass(frozen=True)
class Arms:
    """One task's verdicts, as arrays by arm (incumbent, candidate), scenario and judge."""

    #: Negated where lower is better, and NaN where there is no score.
    score: Floats
    #: The share of U verdicts, and NaN where the judge was not asked.
    u: Floats
    clusters: Ints
    #: Whether the scores are rates: of passes, or of wins.
    binary: bool = False
    task: str = "default"
    items: tuple[str, ...] = ()
    judges: tuple[str, ...] = ()
    #: -1 where lower is better, so `sign * score` is in the task's own values.
    sign: int = 1
    #: People's labels by arm and scenario, with the sign of the scores. NaN where there is none.
    labels: Floats | None = None
    #: Whether an arm's score is its share of a win over the other arm.
    head_to_head: bool = False
    #: The difference in win rates that judges would find if they went by position alone.
    position_gap: float = 0.0
    #: The share of an arm's scores that trimming left.
    kept: float = 1.0

    @classmethod
    def of(cls, verdicts: pl.DataFrame, sign: int = 1, **fields: Any) -> Self:
        """From rows of arm, item, cluster, rater and score, which is null for U."""
        cells = verdicts.group_by("arm", "item", "rater").agg(pl.mean("score"), u=(~SCORED).mean())
        (item, items), (judge, judges) = codes(cells["item"]), codes(cells["rater"])
        at = (cells["arm"] == "candidate").cast(pl.Int8).to_numpy(), item, judge
        score, u = np.full((2, 2, len(items), len(judges)), np.nan)
        score[at], u[at] = sign * cells["score"].to_numpy(), cells["u"].to_numpy()
        clusters, _ = codes(
            verdicts.group_by("item").agg(pl.min("cluster")).sort("item")["cluster"]
        )
        return cls(
            score, u, clusters, items=tuple(items), judges=tuple(judges), sign=sign, **fields
        )

    def with_labels(self, labels: pl.DataFrame) -> Self:
        """Add people's labels, given as rows like verdicts."""
        labels = labels.filter(pl.col("item").is_in(self.items))
        if labels.is_empty():
            return self
        people = Arms.of(labels, self.sign)
        aligned = np.full(self.score.shape[:2], np.nan)
        aligned[:, np.isin(self.items, people.items)] = people.numbers()
        return replace(self, labels=aligned)

    @property
    def asked(self) -> Flags:
        """By arm and scenario, whether any judge was asked."""
        return np.asarray(np.isfinite(self.u).any(axis=2))

    @property
    def shared(self) -> bool:
        """Whether the arms met the same scenarios, or are separate groups as in split traffic."""
        both, fewer = self.asked.all(axis=0).sum(), self.asked.sum(axis=1).min()
        return bool(both >= min(MIN_SCENARIOS, max(fewer / 10, 1)))

    @property
    def common_judges(self) -> list[str]:
        """The judges who gave a score in each arm."""
        return list(compress(self.judges, self.scored_both))

    @property
    def scored_both(self) -> Flags:
        return np.asarray(np.isfinite(self.score).any(axis=1).all(axis=0))

    def only(self, kept: Flags) -> Self:
        """As if only these judges (or, given a column, these scenarios) had been asked."""
        score, u = (np.where(kept, values, np.nan) for values in (self.score, self.u))
        return replace(self, score=score, u=u)

    def comparable(self) -> Self:
        """Without the judges, and in a shared test the scenarios, that only one arm had."""
        arms = self.only(self.scored_both) if self.scored_both.any() else self
        return arms.only(arms.asked.all(axis=0).reshape(-1, 1)) if arms.shared else arms

    def numbers(self) -> Floats:
        """By arm and scenario, the mean of the judges who scored both of its outputs.

        Their strictness then cancels, however the U verdicts fall. Where there is no such judge,
        each one's strictness is subtracted instead.
        """
        matched = np.isfinite(self.score[0] + self.score[1]).any(axis=1, keepdims=True)
        used = self._used()
        score = self.score if matched.all() else self.score - self._strictness() * ~matched
        return ratio(np.where(used, score, 0).sum(axis=2), used.sum(axis=2))

    def widening(self) -> float:
        """The factor on a standard error: strictness and a trim's cut point are only estimates."""
        a, b = self._used().sum(axis=1)
        overlap = np.nansum(ratio(a * b, a + b))
        imbalance = a.sum() * b.sum() / (a + b).sum() / overlap if overlap else 1.0
        return float(np.sqrt(imbalance / self.kept))

    def trimmed(self) -> Self:
        """The worst case for the candidate (Lee bounds): its extra U verdicts were its lowest.

        Whole scenarios are trimmed first, then each judge's verdicts on the rest.
        """
        if not np.nansum(self.u):
            return self
        score, numbers = self.score.copy(), self.numbers()
        score[_to_trim(numbers, np.where(self.asked, np.isnan(numbers), np.nan))] = np.nan
        u = np.where(np.isfinite(score).any(axis=2, keepdims=True), self.u, np.nan)
        for judge in range(score.shape[2]):
            own = score[:, :, judge]
            own[_to_trim(own, u[:, :, judge])] = np.nan
        left, had = (np.isfinite(x).sum(axis=(1, 2)).clip(1) for x in (score, self.score))
        return replace(self, score=score, kept=float((left / had).min()))

    def _used(self) -> Flags:
        scored = np.isfinite(self.score)
        both = scored[0] & scored[1]
        return np.where(both.any(axis=1, keepdims=True), both, scored)

    def _strictness(self) -> Floats:
        """Each judge's offset in the least-squares fit `score = arm + judge`."""
        n, total = np.isfinite(self.score).sum(axis=1), np.nansum(self.score, axis=1)
        means, weight = ratio(total, n), ratio(n[0] * n[1], n.sum(axis=0))
        # An offset fitted on a few verdicts would soak up their noise and shrink the intervals.
        known = (n.sum(axis=0) >= MIN_SCENARIOS) & (weight > 0)
        if not known.any():
            return np.zeros(len(known))
        gain = np.average((means[1] - means[0])[known], weights=weight[known])
        level = ratio(total.sum(axis=0) - n[1] * gain, n.sum(axis=0))
        return np.where(known, level - level[known].mean(), 0)


def _to_trim(values: Floats, u: Floats) -> tuple[int, Ints]:
    """The arm with the lower rate of U, and the scenarios that it must lose to match the other."""
    scored = 1 - ratio(np.nansum(u, axis=1), np.isfinite(u).sum(axis=1))
    if not scored.min() > 0:
        return 0, np.empty(0, np.intp)
    arm = int(scored[1] > scored[0])
    k = round(np.isfinite(values[arm]).sum() * (1 - scored.min() / scored.max()))
    # The incumbent's lowest or the candidate's highest; of equals, the best for the candidate.
    return arm, np.lexsort((values[0] - values[1], -values[1] if arm else values[0]))[:k]


class Design(StrEnum):
    """The kinds of verdict, in the order of preference."""

    SCORES = "scores"
    HEAD_TO_HEAD = "head_to_head"
    #: Each arm was compared with other models, and both met the same ones.
    BASELINE = "baseline"


@dataclass(frozen=True)
class Contest:
    """Two models' verdicts and labels on one task.

    A comparison is a row for each arm in it, whose score is that arm's share of the win.
    """

    #: The rows of each design, and the design that decides.
    rows: dict[Design, pl.DataFrame]
    design: Design
    #: Those of its rows that are in `arms`.
    counted: pl.DataFrame
    arms: Arms

    @classmethod
    def of(
        cls, evidence: Evidence, task: str, names: tuple[str, str], *, shared_only: bool = False
    ) -> Self | None:
        """None if there is nothing to compare the arms on. `names` starts with the incumbent."""
        designs = _by_design(evidence.only(task), names)
        design = max(designs, key=lambda design: _coverage(designs[design]))
        counted = _impartial(designs[design])
        if counted["arm"].n_unique() == 2 and not Arms.of(counted).shared:
            _refuse_reused_ids(counted, task)
        elif not shared_only:
            counted = _with_missing_as_u(counted)
        if counted["arm"].n_unique() < 2:
            return None
        if design == Design.SCORES:
            declared = evidence.tasks[task]
            sign = -1 if declared.lower_is_better else 1
            arms = Arms.of(counted, sign, task=task, binary=declared.scale.binary)
        else:
            direct = design == Design.HEAD_TO_HEAD
            arms = Arms.of(counted, task=task, binary=True, head_to_head=direct)
            scored = counted.filter(SCORED, pl.col("rater").is_in(arms.common_judges))
            arms = replace(arms, position_gap=_position_gap(scored))
        if counted.filter(HUMAN).is_empty():
            arms = arms.with_labels(designs[design].filter(HUMAN, ~PICKED, SCORED))
        return cls(designs, design, counted, arms)

    @property
    def missing(self) -> list[str]:
        """The scenarios that are the candidate's U because only the incumbent has a row."""
        counts = pl.col("rater").is_in(self.arms.common_judges or self.arms.judges)
        return self.counted.filter(counts, u_reason=NO_ROW)["item"].unique().to_list()


def spelled(name: str, models: Iterable[str]) -> str:
    """A model's name as the evidence has it, which keeps one spelling whatever the letter case."""
    return next((model for model in models if model.lower() == name.lower()), name)


def _coverage(rows: pl.DataFrame) -> tuple[bool, int]:
    """Whether judges met both arms; and how many arms have any row, for when labels must decide."""
    return rows.filter(JUDGED)["arm"].n_unique() == 2, rows["arm"].n_unique()


def _by_design(evidence: Evidence, names: tuple[str, str]) -> dict[Design, pl.DataFrame]:
    is_arm, against_arm = pl.col("model").is_in(names), pl.col("opponent").is_in(names)
    sides = _sides(evidence.comparisons.filter(USED), is_arm)
    baseline = sides.filter(~against_arm, pl.col("model").n_unique().over("opponent") == 2)
    if baseline["opponent"].n_unique() > 1:
        # The arms are paired on one item against one opponent. The item stays the cluster.
        baseline = baseline.with_columns(item=pl.format("{} against {}", "item", "opponent"))
    found = {
        # The user's own columns go, since their names might clash with those used here.
        Design.SCORES: current(evidence.gradings.filter(USED, is_arm)).drop(evidence.extras),
        Design.HEAD_TO_HEAD: sides.filter(against_arm),
        Design.BASELINE: baseline,
    }
    arm = pl.col("model").replace(names, ARMS)
    return {design: rows.with_columns(arm=arm).sort("row", "arm") for design, rows in found.items()}


def _sides(comparisons: pl.DataFrame, wanted: pl.Expr) -> pl.DataFrame:
    """Each comparison from each side. Repeats in one order are averaged, and a settled U goes."""
    share = pl.col("share_a")
    sides = pl.concat(
        comparisons.filter(pl.col("model_a") != pl.col("model_b")).select(
            pl.col("row", "item", "cluster", "rater", "judge_mode", "u_reason"),
            model=f"model_{side}",
            output_id=f"output_{side}",
            own=f"own_{side}",
            route=pl.lit("pairwise"),
            score=share if side == "a" else 1 - share,
            opponent=f"model_{other}",
            opponent_output=f"output_{other}",
            first=pl.when("ordered").then(float(side == "a")).otherwise(0.5),
        )
        for side, other in (("a", "b"), ("b", "a"))
    ).filter(wanted)
    keys = "output_id", "opponent_output", "first", "rater"
    return (
        sides.filter(SCORED | ~SCORED.any().over(keys))
        .with_columns(pl.col("score").mean().over(keys))
        .unique(keys, keep="last", maintain_order=True)
    )


def _impartial(rows: pl.DataFrame) -> pl.DataFrame:
    """Leave out picked labels, labels and an arm's own model, unless none else met both arms."""
    for kept in (~PICKED, JUDGED | HUMAN, JUDGED, ~pl.col("own").any().over("rater")):
        rest = rows.filter(kept)
        if rest.select((pl.col("arm").n_unique().over("rater") == 2).any()).item():
            rows = rest
    return rows


def _with_missing_as_u(rows: pl.DataFrame) -> pl.DataFrame:
    """Give the candidate a U where only the incumbent has the scenario: a crash leaves no row."""
    alone = rows.filter((pl.col("arm") == "incumbent").all().over("item"))
    absent = alone.drop("row", "model", "output_id", "score").with_columns(
        arm=pl.lit("candidate"), u_reason=pl.lit(NO_ROW)
    )
    return pl.concat([rows, absent], how="diagonal")


def _position_gap(rows: pl.DataFrame) -> float:
    """How much more often one arm was shown first: 0 with both orders, 1 with a fixed one.

    It is summed over the judges by their weight in the test, since each may like either position.
    """
    cells = rows.group_by("arm", "item", "rater").agg(pl.mean("first"))
    weight = 1 / pl.len().over("arm", "item") / pl.col("item").n_unique().over("arm")
    sign = pl.when(arm="candidate").then(1).otherwise(-1)
    gaps = cells.select("rater", gap=sign * weight * (pl.col("first") - 0.5))
    return float(gaps.group_by("rater").sum()["gap"].abs().sum())


def _refuse_reused_ids(rows: pl.DataFrame, task: str) -> None:
    if Arms.of(rows.with_columns(written_id(pl.col("item")))).shared:
        raise RadarError(
            f"On {task} the arms share no scenario: they have the same item ids, but different "
            "inputs under them. If each arm's input holds its own prompt, pair them by id with "
            "--same-items (`same_items=True`). If they are different questions, run both arms on "
            "the same ones."
        )
