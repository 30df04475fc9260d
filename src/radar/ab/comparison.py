"""Two arms compared on one task: every test of them, and what the gate makes of it."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import special

from radar.ab import ttests as ab_tests
from radar.ab.arms import MIN_CLUSTERS, MIN_SCENARIOS, Arms, by_cluster
from radar.ab.ttests import ALPHA, NOTHING, People, TTest
from radar.outcome import count

Gate = Literal["welch", "paired"]

MIN_EFFECT = 0.2  # Cohen's "small"
POWER = 0.8
ARMS = ("incumbent", "candidate")
# Head to head, the unit of the effect size is a fair coin's sd: 0.2 is a win rate of 55%.
COIN_SD = 0.5


class Decision(StrEnum):
    DEPLOY = "deploy"
    NO_DIFFERENCE = "no_significant_difference"
    TOO_SMALL = "too_small"
    WORSE = "worse"
    UNDETERMINED = "undetermined"
    #: No test gives this: it is what became of a round that won.
    ROLLED_BACK = "rolled_back"


@dataclass(frozen=True)
class Reach:
    """With POWER, the gate passes a gain of `detectable`, and `scenarios` show one of `gain`."""

    detectable: float
    gain: float | None
    scenarios: int | None


class Comparison:
    """Both tests of two arms. Each cluster counts once; the effect size is in scenario sds.

    Attributes are turned so that higher is better. `figures` and `shown` give the task's values.
    """

    def __init__(self, arms: Arms, gate: Gate, min_effect: float = MIN_EFFECT) -> None:
        # Head to head, one arm's scores mirror the other's: they are no two groups.
        self.gate: Gate = "paired" if arms.head_to_head else gate
        self.arms, self.min_effect, self.numbers = arms, min_effect, arms.numbers()
        self.scored: list[int] = np.isfinite(self.numbers).sum(axis=1).tolist()
        self.unscored: list[int] = (arms.met & np.isnan(self.numbers)).sum(axis=1).tolist()
        self.changes = self.numbers[1] - self.numbers[0]
        self.pairs = int(np.isfinite(self.changes).sum())
        a, b, changes = (by_cluster(x, arms.clusters) for x in (*self.numbers, self.changes))
        self.means = [arms.sign * float(x.mean()) if len(x) else None for x in (a, b)]
        self.scenarios = self.pairs if self.gate == "paired" else min(self.scored)
        self.clusters = len(changes) if self.gate == "paired" else min(len(a), len(b))
        self.up, self.down = (int((sign * self.changes > NOTHING).sum()) for sign in (1, -1))
        self.signs = [int((sign * changes > NOTHING).sum()) for sign in (1, -1)]
        widening = arms.widening()
        self.welch = None if arms.head_to_head else ab_tests.welch(a, b, widening)
        self.paired = ab_tests.paired(changes, widening)
        if arms.head_to_head and not self.paired and len(changes) > 1:
            # A clean sweep gets the standard error that one win turned into a loss would give.
            self.paired = TTest(float(changes.mean()), 2 / len(changes), len(changes) - 1)
        self.test = self.paired if self.gate == "paired" else self.welch
        self.sd = self.effect_size = None
        if self.test:
            squares = np.nansum((self.numbers - np.nanmean(self.numbers, axis=1)[:, None]) ** 2)
            self.sd = COIN_SD if arms.head_to_head else math.sqrt(squares / (sum(self.scored) - 2))
            self.effect_size = self.test.difference / self.sd

    def of(self, arms: Arms) -> "Comparison":
        """Other verdicts under the same gate."""
        return self if arms is self.arms else Comparison(arms, self.gate, self.min_effect)

    @cached_property
    def trimmed(self) -> "Comparison":
        """The same, with the U verdicts counted against the candidate."""
        return self.of(self.arms.trimmed())

    @cached_property
    def people(self) -> People | None:
        if (labels := self.arms.labels) is None:
            return None
        arms = self.arms
        found = ab_tests.on_peoples_scale(self.numbers, labels, arms.clusters, binary=arms.binary)
        # Head to head, one label speaks for both arms.
        return replace(found, labels=found.labels // 2) if arms.head_to_head else found

    @property
    def sign_p(self) -> float:
        """The exact two-sided sign test, which for one pass/fail judge is McNemar's."""
        return min(1.0, 2 * float(special.bdtrc(max(self.signs) - 1, sum(self.signs), 0.5)))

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
    def loses_paired(self) -> bool:
        return bool(self.paired_p < ALPHA and np.nansum(self.changes) < 0)

    @property
    def loses(self) -> bool:
        """Whether either test finds a significant loss, or people find one that the judges miss."""
        people = self.people.test if self.people and self.people.overstated else None
        return self.loses_paired or any(t and t.interval[1] < 0 for t in (self.welch, people))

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

    def verdict(self) -> tuple[Decision, str]:
        """The gate's decision on its own, and why."""
        if self.shortfall or self.p is None or self.effect_size is None:
            same = "changed by the same amount" if self.welch else "of an arm has the same score"
            return Decision.UNDETERMINED, self.shortfall or f"Zero variance: every scenario {same}."
        size = f"effect size {self.arms.sign * self.effect_size:z.2f}".replace("-", "−")
        figures = f"({p_text(self.p)}, {size}{'; lower is better' if self.arms.sign < 0 else ''})"
        if self.p >= ALPHA:
            return Decision.NO_DIFFERENCE, f"There is no significant difference {figures}."
        if self.effect_size < 0:
            return Decision.WORSE, f"The candidate is significantly worse {figures}."
        if self.effect_size <= self.min_effect:
            return Decision.TOO_SMALL, f"The gain is significant but too small to matter {figures}."
        return Decision.DEPLOY, f"The gain is significant and large enough to matter {figures}."

    def reach(self) -> Reach | None:
        """What the test could have seen, and the size for the gain seen or the least to deploy.

            scenarios = n · ((margin + t(POWER) · se) / gain)²

        On shared scenarios Welch's margin sets the bar, but the estimate varies by the paired se.
        """
        if not self.test or not self.sd:
            return None
        varies = (self.arms.shared and self.paired) or self.test
        slack, least = (
            float(special.stdtrit(varies.df, POWER)) * varies.se,
            self.min_effect * self.sd,
        )
        detectable = max(self.test.margin, least) + slack
        if (gain := max(self.test.difference, least)) < NOTHING:
            return Reach(detectable, None, None)
        needed = math.ceil(self.scenarios * ((self.test.margin + slack) / gain) ** 2)
        return Reach(detectable, gain, needed)

    def shown(self, test: TTest | None) -> dict[str, float | None]:
        """A test's `difference`, `low` and `high` in the task's own values."""
        if not test:
            return dict.fromkeys(("difference", "low", "high"))
        difference, most = self.arms.sign * test.difference, 1 if self.arms.binary else math.inf
        low, high = max(difference - test.margin, -most), min(difference + test.margin, most)
        return {"difference": difference, "low": low, "high": high}

    def figures(self) -> dict[str, Any]:
        """All that was measured, in the task's own values."""
        people = self.people
        return self.shown(self.test) | {
            "effect_size": self.effect_size and self.arms.sign * self.effect_size,
            "welch_p": self.welch and self.welch.p,
            "paired_p": self.paired and self.paired.p,
            "sign_p": self.sign_p if sum(self.signs) else None,
            "scenarios": self.scenarios,
            "clusters": self.clusters,
            "better": self.up if self.pairs else None,
            "worse": self.down if self.pairs else None,
            "means": dict(zip(ARMS, self.means, strict=True)),
            "scored": dict(zip(ARMS, self.scored, strict=True)),
            "unscored": dict(zip(ARMS, self.unscored, strict=True)),
            "rate": self.arms.binary,
            "lower_is_better": self.arms.sign < 0,
            "people": people
            and self.shown(people.test)
            | {"labels": people.labels, "overstated": people.overstated},
        }


def p_text(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"
