"""The t tests of an A/B test. Each estimates candidate minus incumbent."""

import math
from dataclasses import dataclass
from typing import final

import numpy as np
from scipy import special

from radar.ab.arms import MIN_CLUSTERS, MIN_SCENARIOS, by_cluster
from radar.bench.intervals import Floats, Ints, known_mean_by

ALPHA = 0.05
# A spread or a change below this is rounding error.
NOTHING = 1e-9
# The one-sided level at which labels show that the judges overstate a gain. It is the chance
# that noise alone sends a real win on to people's test, where it may still pass. A stricter level
# lets more false wins through: docs/evolve.md has the figures.
OVERSTATED = 0.1


@final
@dataclass(frozen=True)
class TTest:
    """An estimate with its standard error and degrees of freedom."""

    difference: float
    se: float
    df: float

    @property
    def p(self) -> float:
        """Two-sided."""
        return float(2 * special.stdtr(self.df, -abs(self.difference) / self.se))

    @property
    def margin(self) -> float:
        return float(special.stdtrit(self.df, 1 - ALPHA / 2) * self.se)

    @property
    def interval(self) -> tuple[float, float]:
        return self.difference - self.margin, self.difference + self.margin


def welch(a: Floats, b: Floats, widening: float) -> TTest | None:
    """Welch's test of two groups, with its standard error times `widening`."""
    from statsmodels.stats.weightstats import CompareMeans

    if min(len(a), len(b)) < 2:
        return None
    groups = CompareMeans.from_data(b, a)
    if (se := float(groups.std_meandiff_separatevar)) < NOTHING:
        return None
    return TTest(float(b.mean() - a.mean()), se * widening, float(groups.dof_satt()))


def paired(changes: Floats, widening: float) -> TTest | None:
    """The t test of the scenarios' changes, with its standard error times `widening`."""
    from statsmodels.stats.weightstats import DescrStatsW

    if len(changes) < 2 or (se := float(DescrStatsW(changes).std_mean)) < NOTHING:
        return None
    return TTest(float(changes.mean()), se * widening, len(changes) - 1)


def at_equal_length(changes: Floats, lengths: Floats, clusters: Ints) -> list[TTest]:
    """`change = a + b · log2(candidate's length / incumbent's)`, with robust (HC1) errors.

    a is the difference at equal length, and b what twice the length adds. `lengths` is by arm and
    scenario. Too few scenarios, or lengths that differ alike in all, give neither.
    """
    from statsmodels.regression.linear_model import OLS

    longer = np.log2(1 + lengths[1]) - np.log2(1 + lengths[0])
    known = np.where(np.isfinite(longer + changes), 0, np.nan)
    x, y = (by_cluster(values + known, clusters) for values in (longer, changes))
    if len(x) < MIN_SCENARIOS or x.std() < NOTHING:
        return []
    fit = OLS(y, np.column_stack([np.ones(len(x)), x])).fit(cov_type="HC1")
    if fit.bse.min() < NOTHING:
        return []
    return [
        TTest(float(b), float(se), fit.df_resid) for b, se in zip(fit.params, fit.bse, strict=True)
    ]


@dataclass(frozen=True)
class People:
    """The difference on people's scale, and the `excess` of the judges' difference over it."""

    labels: int
    test: TTest | None = None
    excess: TTest | None = None

    @property
    def overstated(self) -> bool:
        """Whether the labels show that the judges overstate the candidate's gain."""
        found = self.excess
        return bool(found and found.difference > 0 and found.p / 2 < OVERSTATED)


def on_peoples_scale(judged: Floats, labels: Floats, clusters: Ints, *, binary: bool) -> People:
    """The prediction-powered difference. Both arrays are by arm and scenario.

        people = Δ labels + slope · (Δ judges on all outputs − Δ judges on the labelled ones)

    Δ is the candidate's mean less the incumbent's. The bracket averages zero under random
    labelling, so bad judges cost precision only. Errors are summed by cluster, which covers labels
    on both arms of a scenario, on one, and any mix.
    """
    labelled = np.isfinite(judged + labels)
    given = np.where(labelled, labels, np.nan), np.where(labelled, judged, np.nan), judged
    arms = [np.array([known_mean_by(clusters, arm) for arm in values]) for values in given]
    n = int(np.isfinite(arms[0]).sum(axis=1).min())
    if n < MIN_CLUSTERS:
        return People(int(labelled.sum()))
    (y, y_errors), (f, f_errors), (whole, whole_errors) = map(_difference, arms)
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
        if binary or variance < NOTHING**2:
            span = 1.0 if binary else float(np.nanmax(judged) - np.nanmin(judged))
            variance += (max(span, NOTHING) / n) ** 2
        return TTest(difference, math.sqrt(variance), df)

    excess = test(whole - people, whole_errors - errors)
    return People(int(labelled.sum()), test(people, errors), excess)


def _difference(values: Floats) -> tuple[float, Floats]:
    """The difference of the two rows' means, and each cluster's part in its standard error."""
    n, means = np.isfinite(values).sum(axis=1), np.nanmean(values, axis=1)
    parts = np.nan_to_num(values - means[:, None]) / np.sqrt(n * (n - 1))[:, None]
    return float(means[1] - means[0]), parts[1] - parts[0]
