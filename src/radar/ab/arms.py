"""Two arms' verdicts on one task, and from them one number per scenario and arm."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from radar.bench.intervals import Flags, Floats, Ints, codes, known_mean_by, ratio
from radar.evidence.tasks import Task

# With fewer, a t test leans too hard on the scores' being normal.
MIN_SCENARIOS, MIN_CLUSTERS = 20, 5
# What one position is taken to add to a win rate, unless more is measured. Nine of the eleven
# judges in the PRD and LLMBar sets have less.
POSITION_BIAS = 0.2


@dataclass(frozen=True)
class Arms:
    """Arrays by arm (incumbent, candidate), scenario and judge.

    `score` is turned so that higher is better, and is NaN where there is none. `u` is the share of
    U verdicts, and NaN where the judge was not asked.
    """

    score: Floats
    u: Floats
    clusters: Ints
    #: Whether the scores are rates: of passes, or of wins.
    binary: bool = False
    items: tuple[str, ...] = ()
    judges: tuple[str, ...] = ()
    #: -1 where lower is better. `sign * score` is in the task's own values.
    sign: int = 1
    #: People's labels by arm and scenario, turned as the scores are, and NaN where there is none.
    labels: Floats | None = None
    #: Whether an arm's score is its share of a win over the other arm.
    head_to_head: bool = False
    #: The largest difference that the order of showing could have made.
    order_allowance: float = 0.0
    #: The share of an arm's scores that trimming left.
    kept: float = 1.0

    @classmethod
    def of(cls, verdicts: pl.DataFrame, candidate: str, task: Task | None = None) -> Self:
        """From rows of item, cluster, model (one of two), rater and score, which is null for U."""
        score = pl.col("score")
        cells = verdicts.group_by("model", "item", "rater").agg(
            score.mean(), u=score.is_null().mean()
        )
        scenarios = verdicts.group_by("item").agg(pl.col("cluster").min()).sort("item")
        judges = cells["rater"].unique().sort()
        at = (
            (cells["model"] == candidate).cast(pl.Int8).to_numpy(),
            codes(cells["item"])[0],
            codes(cells["rater"])[0],
        )
        scores, u = np.full((2, 2, scenarios.height, len(judges)), np.nan)
        scores[at], u[at] = cells["score"].to_numpy(), cells["u"].to_numpy()
        clusters = codes(scenarios["cluster"])[0]
        binary, sign = bool(task and task.scale.binary), -1 if task and task.lower_is_better else 1
        return cls(
            sign * scores, u, clusters, binary, tuple(scenarios["item"]), tuple(judges), sign
        )

    def labelled(self, labels: pl.DataFrame, candidate: str) -> Self:
        """With people's labels, as rows like verdicts. Their strictness cancels as a judge's."""
        labels = labels.filter(pl.col("item").is_in(self.items))
        if labels.is_empty():
            return self
        people = Arms.of(labels, candidate)
        aligned = np.full(self.score.shape[:2], np.nan)
        aligned[:, np.isin(self.items, people.items)] = self.sign * people.numbers()
        return replace(self, labels=aligned)

    @property
    def met(self) -> Flags:
        """By arm and scenario, whether any judge was asked."""
        return np.asarray(np.isfinite(self.u).any(axis=2))

    @property
    def shared(self) -> bool:
        """Whether the arms met the same scenarios, or are separate groups as in split traffic."""
        both, fewer = self.met.all(axis=0).sum(), self.met.sum(axis=1).min()
        return bool(both >= min(MIN_SCENARIOS, max(fewer / 10, 1)))

    @property
    def scored_both(self) -> Flags:
        """By judge, whether it gave a score in each arm."""
        return np.asarray(np.isfinite(self.score).any(axis=1).all(axis=0))

    @property
    def counted(self) -> list[str]:
        return list(compress(self.judges, self.scored_both))

    def fair(self) -> Self:
        """Without the judges, and in a shared test the scenarios, that only one arm had."""
        arms = self.only(self.scored_both) if self.scored_both.any() else self
        return arms.only(arms.met.all(axis=0).reshape(-1, 1)) if arms.shared else arms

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
        """The case against the candidate (Lee bounds): its extra U verdicts were its worst.

        Whole scenarios are trimmed first, then each judge's verdicts on the rest.
        """
        if not np.nansum(self.u):
            return self
        score, numbers = self.score.copy(), self.numbers()
        score[_excess(numbers, np.where(self.met, np.isnan(numbers), np.nan))] = np.nan
        u = np.where(np.isfinite(score).any(axis=2, keepdims=True), self.u, np.nan)
        for judge in range(score.shape[2]):
            own = score[:, :, judge]
            own[_excess(own, u[:, :, judge])] = np.nan
        left, had = (np.isfinite(x).sum(axis=(1, 2)).clip(1) for x in (score, self.score))
        return replace(self, score=score, kept=float((left / had).min()))

    def only(self, kept: Flags) -> Self:
        """As if only these judges (or, given a column, these scenarios) had been asked."""
        score, u = (np.where(kept, values, np.nan) for values in (self.score, self.u))
        return replace(self, score=score, u=u)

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


def order_allowance(verdicts: pl.DataFrame, candidate: str) -> float:
    """The most that position can add to the difference in win rates.

    `position` is 1 for an arm shown first, -1 for second and 0 if unknown. For each judge,

        allowance = bias · |the candidate's mean position − the incumbent's|

    which is zero where every pair was judged in both orders, or both arms had the same position.
    """
    score, position = pl.col("score"), pl.col("position")
    first, second = (score.filter(position == side) for side in (1, -1))
    measurable = pl.min_horizontal(first.count(), second.count()) >= MIN_SCENARIOS
    cells = verdicts.drop_nulls("score").with_columns(
        lean=position.mean().over("rater", "model", "item")
    )
    by_arm = cells.group_by("rater", "model").agg(
        pl.col("lean").filter(pl.col("item").is_first_distinct()).mean(),
        bias=pl.when(measurable).then((first.mean() - second.mean()).abs() / 2),
    )
    toward = pl.when(pl.col("model") == candidate).then(1).otherwise(-1) * pl.col("lean")
    bias = pl.col("bias").fill_null(0).max().clip(POSITION_BIAS)
    by_judge = by_arm.group_by("rater").agg(allowance=bias * toward.sum().abs())
    return float(by_judge.select(pl.col("allowance").mean()).item() or 0)


def by_cluster(values: Floats, clusters: Ints) -> Floats:
    """The mean of each cluster that has a value."""
    means = known_mean_by(clusters, values)
    return means[np.isfinite(means)]


def _excess(values: Floats, u: Floats) -> tuple[int, Ints]:
    """The arm with the lower rate of U, and the scenarios that it must lose to match the other."""
    scored = 1 - ratio(np.nansum(u, axis=1), np.isfinite(u).sum(axis=1))
    if not scored.min() > 0:
        return 0, np.empty(0, np.intp)
    arm = int(scored[1] > scored[0])
    k = round(np.isfinite(values[arm]).sum() * (1 - scored.min() / scored.max()))
    # The incumbent's lowest or the candidate's highest; of equals, the best for the candidate.
    return arm, np.lexsort((values[0] - values[1], -values[1] if arm else values[0]))[:k]
