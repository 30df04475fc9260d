"""The A/B gate: the tests, the decision with its reason, and the held-out look."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, final

import numpy as np
from scipy.special import bdtrc, stdtr, stdtrit

from radar.outcome import count, listing
from radar.stats.arms import MIN_SCENARIOS, Arms, by_cluster
from radar.stats.intervals import Floats

Gate = Literal["welch", "paired"]

ALPHA = 0.05
MIN_EFFECT = 0.2
MIN_CLUSTERS = 5
POWER = 0.8
ARMS = ("incumbent", "candidate")
# A spread or a change below this is rounding error.
_NOTHING = 1e-9


@final
@dataclass(frozen=True)
class TTest:
    """Candidate minus incumbent."""

    difference: float
    se: float
    df: float

    @property
    def p(self) -> float:
        """Two-sided."""
        return float(2 * stdtr(self.df, -abs(self.difference) / self.se))

    @property
    def margin(self) -> float:
        return float(stdtrit(self.df, 1 - ALPHA / 2) * self.se)

    @property
    def interval(self) -> tuple[float, float]:
        return self.difference - self.margin, self.difference + self.margin


class Comparison:
    """Both tests of two arms. Each cluster counts once; the effect size is in scenario sds."""

    def __init__(self, arms: Arms, gate: Gate) -> None:
        self.arms, self.gate, self.numbers = arms, gate, arms.numbers()
        self.scored: list[int] = np.isfinite(self.numbers).sum(axis=1).tolist()
        self.unscored: list[int] = (arms.met & np.isnan(self.numbers)).sum(axis=1).tolist()
        self.changes = self.numbers[1] - self.numbers[0]
        self.pairs = int(np.isfinite(self.changes).sum())
        a, b, changes = (by_cluster(x, arms.clusters) for x in (*self.numbers, self.changes))
        self.means = [float(x.mean()) if len(x) else None for x in (a, b)]
        self.scenarios = self.pairs if gate == "paired" else min(self.scored)
        self.clusters = len(changes) if gate == "paired" else min(len(a), len(b))
        self.up, self.down = (int((sign * changes > _NOTHING).sum()) for sign in (1, -1))
        widen = arms.widening()
        self.welch = _t_test(widen, b, -a)
        self.paired = _t_test(widen, changes)
        self.test = self.paired if gate == "paired" else self.welch
        self.sd = self.effect_size = None
        if self.test:
            squares = np.nansum((self.numbers - np.nanmean(self.numbers, axis=1)[:, None]) ** 2)
            self.sd = math.sqrt(squares / (sum(self.scored) - 2))
            self.effect_size = self.test.difference / self.sd

    @property
    def sign_p(self) -> float:
        """The exact two-sided sign test, which for one pass/fail judge is McNemar's."""
        return min(1.0, 2 * float(bdtrc(max(self.up, self.down) - 1, self.up + self.down, 0.5)))

    @property
    def paired_p(self) -> float:
        """For decisions: t is too bold on a few pass/fail flips, and undefined on equal changes."""
        if not self.paired:
            return self.sign_p
        return max(self.paired.p, self.sign_p) if self.arms.binary else self.paired.p

    @property
    def p(self) -> float | None:
        """The gate's."""
        return self.test and (self.paired_p if self.gate == "paired" else self.test.p)

    @property
    def loses(self) -> bool:
        """Whether either test finds a significant loss."""
        paired = self.paired_p < ALPHA and np.nansum(self.changes) < 0
        return bool(paired or (self.welch and self.welch.p < ALPHA and self.welch.difference < 0))

    @property
    def shortfall(self) -> str | None:
        """Why these verdicts are too few to decide on."""
        if empty := [arm for arm, n in zip(ARMS, self.scored, strict=True) if not n]:
            return f"Every verdict on the {' and the '.join(empty)} is U."
        if not self.arms.scored_both.any():
            return "No judge scored both arms, so a gain cannot be told from a lenient judge."
        if self.scenarios < MIN_SCENARIOS:
            where = "both arms" if self.gate == "paired" or self.arms.shared else "the smaller arm"
            found = count(self.scenarios, "scenario")
            return f"Too few scenarios: {found} scored in {where}, and {MIN_SCENARIOS} are needed."
        if self.clusters < MIN_CLUSTERS:
            found = count(self.clusters, "cluster")
            return f"Too few clusters: the scenarios form {found}, and {MIN_CLUSTERS} are needed."
        return None

    def verdict(self) -> tuple[str, str]:
        """The gate's decision on its own, and why."""
        if self.shortfall or self.p is None or self.effect_size is None:
            same = "changed by the same amount" if self.welch else "of an arm has the same score"
            return "undetermined", self.shortfall or f"Zero variance: every scenario {same}."
        size = f"effect size {self.effect_size:z.2f}".replace("-", "−")
        figures = f"({p_text(self.p)}, {size})"
        if self.p >= ALPHA:
            return "no_significant_difference", f"There is no significant difference {figures}."
        if self.effect_size < 0:
            return "worse", f"The candidate is significantly worse {figures}."
        if self.effect_size <= MIN_EFFECT:
            return "too_small", f"The gain is significant but too small to matter {figures}."
        return "deploy", f"The gain is significant and large enough to matter {figures}."

    def to_json(self) -> dict[str, Any]:
        low, high = self.test.interval if self.test else (None, None)
        return {
            "difference": self.test and self.test.difference,
            "low": low,
            "high": high,
            "effect_size": self.effect_size,
            "welch_p": self.welch and self.welch.p,
            "paired_p": self.paired and self.paired.p,
            "sign_p": self.sign_p if self.up + self.down else None,
            "scenarios": self.scenarios,
            "clusters": self.clusters,
            "means": dict(zip(ARMS, self.means, strict=True)),
            "scored": dict(zip(ARMS, self.scored, strict=True)),
            "unscored": dict(zip(ARMS, self.unscored, strict=True)),
        }

    def reach(self) -> tuple[float, float, int] | None:
        """The gain that the gate passes 80% of the time; a gain to look for; the scenarios for it.

        On shared scenarios Welch's margin sets the bar, while the estimate varies only as much as
        the paired test says. The gain to look for is the one seen, or the least that could deploy.
        """
        if not self.test or not self.sd:
            return None
        varies = (self.arms.shared and self.paired) or self.test
        slack = float(stdtrit(varies.df, POWER)) * varies.se
        gain = max(self.test.difference, MIN_EFFECT * self.sd)
        needed = math.ceil(self.scenarios * ((self.test.margin + slack) / gain) ** 2)
        return max(self.test.margin, MIN_EFFECT * self.sd) + slack, gain, needed


@dataclass(frozen=True)
class Decision:
    """`trimmed` is the primary comparison with the U verdicts counted against the candidate."""

    decision: str
    reason: str
    primary: Comparison
    trimmed: Comparison
    guards: Mapping[str, Comparison]

    def to_json(self) -> dict[str, Any]:
        seen = self.primary
        reach = seen.reach() if self.decision == "no_significant_difference" else None
        return {
            "decision": self.decision,
            "reason": self.reason,
            "gate": seen.gate,
            **seen.to_json(),
            "trimmed_p": self.trimmed.p,
            "detectable_gain": reach and reach[0],
            "scenarios_needed": reach and reach[2],
            "judges": seen.arms.counted,
            "guards": [
                {"task": task, "loses": guard.loses, **guard.to_json()}
                for task, guard in self.guards.items()
            ],
        }


def decide(arms: Arms, gate: Gate = "welch", guards: Mapping[str, Arms] | None = None) -> Decision:
    """The gate, and then what a win must survive: the other tasks, and the U verdicts."""
    primary = Comparison(arms.fair(), gate)
    trimmed = _trimmed(primary)
    others = {task: Comparison(guard.fair(), gate) for task, guard in (guards or {}).items()}
    decision, reason = primary.verdict()
    if decision == "deploy":
        if lost := [task for task, guard in others.items() if guard.loses]:
            decision = "worse"
            reason = f"{reason} But a significant loss on {listing(lost)} blocks the win."
        elif trimmed.verdict()[0] != "deploy":
            decision = "undetermined"
            reason = "The win does not survive the U verdicts: re-run the U rows."
        elif unsure := [task for task, guard in others.items() if _u_may_hide_a_loss(guard)]:
            decision = "undetermined"
            reason = f"U verdicts could hide a loss on {listing(unsure)}: re-run the U rows."
    return Decision(decision, reason, primary, trimmed, others)


def look_level(k: int) -> float:
    """The one-sided level of the k-th look at a held-out set. All looks together sum to ALPHA."""
    return ALPHA / (k * (k + 1))


def confirm(arms: Arms, k: int) -> Decision:
    """The k-th held-out look: a one-sided paired test, which must survive the U verdicts too."""

    def passes(seen: Comparison) -> bool:
        gain = by_cluster(seen.changes, seen.arms.clusters).sum()
        return bool(not seen.shortfall and gain > 0 and seen.paired_p / 2 < look_level(k))

    primary = Comparison(arms.fair(), "paired")
    trimmed = _trimmed(primary)
    if primary.shortfall:
        told = "undetermined", f"The held-out look gave no answer. {primary.shortfall}"
    elif not passes(primary):
        told = "no_significant_difference", "The held-out scenarios did not confirm it."
    elif not passes(trimmed):
        told = "undetermined", "The held-out win does not survive the U verdicts."
    else:
        told = "deploy", "The held-out scenarios confirm it."
    return Decision(*told, primary, trimmed, {})


def gain_at_equal_length(seen: Comparison, lengths: Floats) -> TTest | None:
    """The intercept of each scenario's change on its change in log length (arm by scenario)."""
    longer = np.log1p(lengths[1]) - np.log1p(lengths[0])
    known = np.where(np.isfinite(longer + seen.changes), 0, np.nan)
    x, y = (by_cluster(values + known, seen.arms.clusters) for values in (longer, seen.changes))
    if len(x) < MIN_SCENARIOS or x.std() < _NOTHING:
        return None
    # The intercept is a weighted sum of the changes; its variance is the robust one (HC1).
    weights = np.linalg.pinv(np.column_stack([np.ones(len(x)), x]))
    intercept, slope = weights @ y
    se = np.linalg.norm(weights[0] * (y - intercept - slope * x)) * math.sqrt(len(x) / (len(x) - 2))
    return TTest(float(intercept), float(se), len(x) - 2) if se > _NOTHING else None


def p_text(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def _t_test(widen: float, *samples: Floats) -> TTest | None:
    """The test that the samples' means sum to zero: one sample's t, or Welch's for two."""
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        return None
    parts = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    if (se := math.sqrt(parts.sum())) < _NOTHING:
        return None
    df = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    return TTest(float(sum(sample.mean() for sample in samples)), se * widen, float(df))


def _trimmed(seen: Comparison) -> Comparison:
    arms = seen.arms.trimmed()
    return seen if arms is seen.arms else Comparison(arms, seen.gate)


def _u_may_hide_a_loss(guard: Comparison) -> bool:
    left_short = any(guard.unscored) or not guard.arms.scored_both.any()
    return bool(guard.shortfall and left_short and np.nansum(guard.arms.u)) or _trimmed(guard).loses
