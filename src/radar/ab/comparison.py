"""The t tests of two arms on one task. Each estimates candidate minus incumbent."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, final

import numpy as np
from scipy import special

from radar.ab.arms import ARMS, MIN_CLUSTERS, MIN_SCENARIOS, Arms
from radar.bench.intervals import Floats, Ints, known_mean_by
from radar.outcome import count

Gate = Literal["welch", "paired"]

ALPHA, POWER = 0.05, 0.8
# A spread or a change below this is rounding error.
NOTHING = 1e-9
# Head to head, the unit of the effect size is a fair coin's sd: 0.2 is a win rate of 55%.
COIN_SD = 0.5
# The one-sided level at which labels show that the judges overstate a gain. It is the chance
# that noise alone sends a real win on to people's test, where it may still pass. A stricter level
# lets more false wins through: docs/evolve.md has the figures.
OVERSTATED = 0.1


@final
@dataclass(frozen=True)
class TTest:
    """An estimate with its standard error and degrees of freedom. `p` is two-sided."""

    difference: float
    se: float
    df: float

    @property
    def p(self) -> float:
        return float(2 * special.stdtr(self.df, -abs(self.difference) / self.se))

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return float(special.stdtrit(self.df, 1 - ALPHA / 2) * self.se)


@dataclass(frozen=True)
class People:
    """The difference on people's scale, and whether the judges' gain significantly exceeds it."""

    labels: int
    test: TTest | None = None
    overstated: bool = False


class Comparison:
    """Both tests of two arms. Each cluster counts once; the effect size is in scenario sds.

    In the attributes higher is better. `figures` and `interval` give the task's own values.
    """

    def __init__(self, arms: Arms, gate: Gate) -> None:
        # Head to head, one arm's scores mirror the other's: they are no two groups.
        self.gate: Gate = "paired" if arms.head_to_head else gate
        self.arms, self.numbers = arms, arms.numbers()
        self.scored: list[int] = np.isfinite(self.numbers).sum(axis=1).tolist()
        self.unscored: list[int] = (arms.asked & np.isnan(self.numbers)).sum(axis=1).tolist()
        self.changes = self.numbers[1] - self.numbers[0]
        self.pairs = int(np.isfinite(self.changes).sum())
        a, b, changes = (_by_cluster(x, arms.clusters) for x in (*self.numbers, self.changes))
        self.means = [arms.sign * float(x.mean()) if len(x) else None for x in (a, b)]
        self.total_change = float(changes.sum())
        self.scenarios = self.pairs if self.gate == "paired" else min(self.scored)
        self.clusters = len(changes) if self.gate == "paired" else min(len(a), len(b))
        self.signs = _ups_and_downs(changes)
        widening = arms.widening()
        self.welch = None if arms.head_to_head else _welch(a, b, widening)
        self.paired = _paired(changes, widening)
        if arms.head_to_head and not self.paired and len(changes) > 1:
            # A clean sweep gets the standard error that one win turned into a loss would give.
            self.paired = TTest(float(changes.mean()), 2 / len(changes), len(changes) - 1)
        self.test = self.paired if self.gate == "paired" else self.welch

    @cached_property
    def sd(self) -> float:
        """The pooled standard deviation of the scenarios. Ask only where there is a `test`."""
        squares = np.nansum((self.numbers - np.nanmean(self.numbers, axis=1)[:, None]) ** 2)
        return COIN_SD if self.arms.head_to_head else math.sqrt(squares / (sum(self.scored) - 2))

    @cached_property
    def trimmed(self) -> "Comparison":
        """The same, with the U verdicts counted against the candidate."""
        arms = self.arms.trimmed()
        return self if arms is self.arms else Comparison(arms, self.gate)

    @cached_property
    def people(self) -> People | None:
        labels = self.arms.labels
        return None if labels is None else _on_peoples_scale(self.numbers, labels, self.arms)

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
        """The p-value of the gate's test."""
        return self.test and (self.paired_p if self.gate == "paired" else self.test.p)

    @property
    def losses(self) -> dict[str, float]:
        """The p-value of each test that finds a significant loss. Labels count as for a win."""
        people = self.people.test if self.people and self.people.overstated else None
        tests = {"welch": self.welch, "people": people}
        falls = {name: test.p for name, test in tests.items() if test and test.difference < 0}
        if self.total_change < 0:
            falls["paired"] = self.paired_p
        return {name: p for name, p in falls.items() if p < ALPHA}

    @property
    def shortfall(self) -> str | None:
        """Why these verdicts are too few to decide on."""
        if empty := [arm for arm, n in zip(ARMS, self.scored, strict=True) if not n]:
            return f"Every verdict on the {' and the '.join(empty)} is U."
        if not self.arms.scored_both.any():
            return "No judge scored both arms, so a gain cannot be told from a lenient judge."
        if self.scenarios < MIN_SCENARIOS:
            return f"The test has {count(self.scenarios, 'scenario')}, and needs {MIN_SCENARIOS}."
        if self.clusters < MIN_CLUSTERS:
            return f"The test has {count(self.clusters, 'cluster')}, and needs {MIN_CLUSTERS}."
        return None

    def power(self, min_effect: float) -> dict[str, Any]:
        """The gain that would pass with POWER, and the scenarios that would show a given gain.

            scenarios = n · ((margin + t(POWER) · se) / gain)²

        On shared scenarios Welch's margin sets the bar, but the estimate varies by the paired se.
        """
        if not self.test:
            return {}
        varies = (self.arms.shared and self.paired) or self.test
        slack = float(special.stdtrit(varies.df, POWER)) * varies.se
        least = min_effect * self.sd
        found = {"detectable_gain": max(self.test.margin, least) + slack}
        if (gain := max(self.test.difference, least)) > NOTHING:
            needed = math.ceil(self.scenarios * ((self.test.margin + slack) / gain) ** 2)
            found |= {"gain_to_settle": gain, "scenarios_needed": needed}
        return found

    def at_equal_length(self, lengths: Floats) -> list[TTest]:
        """`change = a + b · log2(candidate's length / incumbent's)`, with robust (HC1) errors.

        a is the difference at equal length, and b what twice the length adds. `lengths` is by arm
        and scenario. Too few scenarios, or lengths that differ alike in all, give neither.
        """
        from statsmodels.regression.linear_model import OLS

        longer = np.log2(1 + lengths[1]) - np.log2(1 + lengths[0])
        known = np.isfinite(longer + self.changes)
        x, y = (_by_cluster(v[known], self.arms.clusters[known]) for v in (longer, self.changes))
        if len(x) < MIN_SCENARIOS or x.std() < NOTHING:
            return []
        fit = OLS(y, np.column_stack([np.ones(len(x)), x])).fit(cov_type="HC1")
        terms = zip(fit.params.tolist(), fit.bse.tolist(), strict=True)
        return [TTest(b, se, fit.df_resid) for b, se in terms] if fit.bse.min() > NOTHING else []

    def interval(self, test: TTest | None) -> dict[str, float | None]:
        """A test's `difference`, `low` and `high` in the task's own values."""
        if not test:
            return dict.fromkeys(("difference", "low", "high"))
        difference, most = self.arms.sign * test.difference, 1 if self.arms.binary else math.inf
        low, high = max(difference - test.margin, -most), min(difference + test.margin, most)
        return {"difference": difference, "low": low, "high": high}

    def figures(self) -> dict[str, Any]:
        """All that was measured, in the task's own values."""
        better, worse = _ups_and_downs(self.changes) if self.pairs else (None, None)
        people = self.people
        return self.interval(self.test) | {
            "effect_size": self.test and self.arms.sign * self.test.difference / self.sd,
            "welch_p": self.welch and self.welch.p,
            "paired_p": self.paired and self.paired.p,
            "sign_p": self.sign_p if sum(self.signs) else None,
            "scenarios": self.scenarios,
            "clusters": self.clusters,
            "better": better,
            "worse": worse,
            "means": dict(zip(ARMS, self.means, strict=True)),
            "scored": dict(zip(ARMS, self.scored, strict=True)),
            "unscored": dict(zip(ARMS, self.unscored, strict=True)),
            "rate": self.arms.binary,
            "lower_is_better": self.arms.sign < 0,
            "people": people
            and self.interval(people.test)
            | {"labels": people.labels, "overstated": people.overstated},
        }


def _by_cluster(values: Floats, clusters: Ints) -> Floats:
    """The mean of each cluster that has a value."""
    means = known_mean_by(clusters, values)
    return means[np.isfinite(means)]


def _ups_and_downs(changes: Floats) -> tuple[int, int]:
    return int((changes > NOTHING).sum()), int((changes < -NOTHING).sum())


def _welch(a: Floats, b: Floats, widening: float) -> TTest | None:
    from statsmodels.stats.weightstats import CompareMeans

    if min(len(a), len(b)) < 2:
        return None
    groups = CompareMeans.from_data(b, a)
    if (se := float(groups.std_meandiff_separatevar)) < NOTHING:
        return None
    return TTest(float(b.mean() - a.mean()), se * widening, float(groups.dof_satt()))


def _paired(changes: Floats, widening: float) -> TTest | None:
    if (n := len(changes)) < 2 or (se := float(changes.std(ddof=1)) / math.sqrt(n)) < NOTHING:
        return None
    return TTest(float(changes.mean()), se * widening, n - 1)


def _on_peoples_scale(judged: Floats, labels: Floats, arms: Arms) -> People:
    """The prediction-powered difference. Both arrays are by arm and scenario.

        people = Δ labels + slope · (Δ judges on all outputs − Δ judges on the labelled ones)

    Δ is the candidate's mean less the incumbent's. The bracket averages zero under random
    labelling, so bad judges cost precision only. Errors are summed by cluster, which covers labels
    on both arms of a scenario, on one, and any mix.
    """
    labelled = np.isfinite(judged + labels)
    # Head to head, one label speaks for both arms.
    n_labels = int(labelled.sum()) // (2 if arms.head_to_head else 1)
    given = np.where(labelled, labels, np.nan), np.where(labelled, judged, np.nan), judged
    means = [np.array([known_mean_by(arms.clusters, arm) for arm in values]) for values in given]
    n = int(np.isfinite(means[0]).sum(axis=1).min())
    if n < MIN_CLUSTERS:
        return People(n_labels)
    (y, y_errors), (f, f_errors), (whole, whole_errors) = map(_difference, means)
    slope = 0.0
    if np.linalg.norm(f_errors) > NOTHING and (labelled != np.isfinite(judged)).any():
        slope = float(np.clip(y_errors @ f_errors / (f_errors @ f_errors), 0, 1))
    people = y + slope * (whole - f)
    errors = y_errors + slope * (whole_errors - f_errors)
    df = n - 1 - (slope > 0)

    def test(difference: float, parts: Floats) -> TTest:
        variance = parts @ parts * (n - 1) / df
        # Disagreements on pass/fail are rare events, and equal labels show no spread at all: both
        # are allowed one more exception than was seen.
        if arms.binary or variance < NOTHING**2:
            span = 1.0 if arms.binary else float(np.nanmax(judged) - np.nanmin(judged))
            variance += (max(span, NOTHING) / n) ** 2
        return TTest(difference, math.sqrt(variance), df)

    excess = test(whole - people, whole_errors - errors)
    overstated = excess.difference > 0 and excess.p / 2 < OVERSTATED
    return People(n_labels, test(people, errors), overstated)


def _difference(values: Floats) -> tuple[float, Floats]:
    """The difference of the two rows' means, and each cluster's part in its standard error."""
    n, means = np.isfinite(values).sum(axis=1), np.nanmean(values, axis=1)
    parts = np.nan_to_num(values - means[:, None]) / np.sqrt(n * (n - 1))[:, None]
    return float(means[1] - means[0]), parts[1] - parts[0]
