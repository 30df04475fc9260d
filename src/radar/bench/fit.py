"""One task's fit: how strict each judge is, and how far it favours its own model and lab.

    score = block + offset + self + lab + slope * strength + stretch * level + model + noise

The block is the output where several judges graded it, and otherwise the item and judge. Only
comparisons inside a block count, so nothing depends on which outputs a judge happened to draw.
Judges also differ in how widely they spread scores: `slope` allows for that between models, and
`stretch` between one model's outputs. An offset is thus a judge's strictness on the average output.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from radar.bench.intervals import Flags, Floats, Ints, mean_by, means
from radar.bench.solve import MODELS_FOR_SLOPES, TERMS, Solution, columns, solve, term
from radar.bench.tastes import tastes
from radar.bench.verdicts import Verdicts, dense, representatives
from radar.bench.within import Within, design, inverse, sums
from radar.evidence.tasks import Scale


@dataclass(frozen=True)
class Fit(Solution):
    """`exposure @ effects` is what the fit takes off each verdict."""

    scale: Scale
    exposure: sparse.csr_array
    #: Per judge: its group of linked judges.
    group: Ints
    #: Per verdict: whether another judge graded the same output.
    shared: Flags
    #: Per judge: the variance of the step from the outputs that it met to the average output.
    step_variance: Floats
    #: By model and judge: a marked taste that no family tie explains, or 0. It stays in the scores.
    taste: Floats

    @property
    def corrected(self) -> Floats:
        return np.asarray(self.verdicts.score - self.exposure @ self.effects)


def fit(v: Verdicts, scale: Scale, zero: Sequence[str] | None = None) -> Fit:
    """Fit a task. Offsets sum to zero over the raters in `zero`; by default, over all."""
    judges, width = len(v.judges), len(TERMS) * len(v.judges)
    shared = np.bincount(v.output)[v.output] > 1
    block = dense(np.where(shared, v.output, v.output.max() + 1 + v.item * judges + v.judge))
    group, strength, level, blur = _first_look(v, scale)

    def terms(where: Flags) -> list[tuple[Ints, Floats | Flags]]:
        liking = np.where(v.own, columns("self", v)[v.judge], columns("lab", v)[v.judge])
        return [
            (v.judge, where),
            (liking, v.own | v.sibling),
            (columns("slope", v)[v.judge], strength[v.model]),
            (columns("stretch", v)[v.judge], level[v.output] * where),
        ]

    models = 0 if shared.all() else len(v.models)
    x = design([*terms(shared), (v.model + width, ~shared)], width + models)
    first = np.isin(v.judges, v.judges if zero is None else zero)
    # A group with none of the zero's judges is centred on its own.
    peers = (group[:, None] == group) & (first | ~np.isin(group, group[first]))
    exposure = design(terms(np.ones_like(shared)), width)
    solution = solve(v, x, block, scale, peers)
    # Among a few models a slope can hide a taste, so the judge's stretch stands in for it here.
    effects = solution.effects.copy()
    effects[term("slope", v)] = effects[term("stretch", v)]
    taste = tastes(v, v.score - exposure @ effects, scale)
    if taste.any() and (v.own | v.sibling).any():
        # A preference is measured against the other judges, so one's taste would pass for the
        # reverse in the model's own judge. Alone in its block, a verdict has no say in the fit.
        alone = block.max() + 1 + np.arange(len(block))
        block = dense(np.where(taste[v.model, v.judge], alone, block))
        solution = solve(v, x, block, scale, peers)
    return Fit(
        **vars(solution),
        scale=scale,
        exposure=exposure,
        taste=taste,
        group=group,
        shared=shared,
        step_variance=_step_variance(v, shared, level, blur),
    )


def _step_variance(v: Verdicts, shared: Flags, level: Floats, blur: Floats) -> Floats:
    """The average output is known only from a sample, and blurred levels understate a stretch."""
    cluster = v.cluster[representatives(v.output)]
    average = means(np.zeros_like(cluster), level, cluster, (1, cluster.max() + 1))
    step = mean_by(v.judge, level[v.output], weight=shared * 1.0)
    understated = blur.mean() / max(level.var() - blur.mean(), blur.mean())
    return np.asarray(average.variance + (step * understated) ** 2)


def _first_look(v: Verdicts, scale: Scale) -> tuple[Ints, Floats, Floats, Floats]:
    """From offsets alone: judges' groups, models' strengths, and outputs' levels with variances."""
    judges = len(v.judges)
    x = design([(v.judge, np.ones(len(v.judge)))], judges)
    within = Within.of(x, v.score, v.output)
    _, group = connected_components(np.abs(within.information) > 1e-6)
    offset = inverse(within.information, within.length)[0] @ within.moment
    score = v.score - offset[v.judge]
    score -= mean_by(group[v.judge], score)[group[v.judge]]

    # Judges are weighed by their precision; otherwise a noisy one would seem to stretch the scale.
    size, squares = within.size[v.output], within.residuals(offset) ** 2
    company = sums(v.output, (size > 1) / size, x)
    expected = (company.T @ company).toarray()
    expected += np.diag(np.bincount(v.judge, (1 - 2 / size).clip(0)))
    pooled = within.noise(guess=scale.points(1) ** 2)
    padded = np.bincount(v.judge, squares) + 10 * pooled  # ten verdicts' worth of the panel's
    noise = np.linalg.solve(expected + 10 * np.eye(judges), padded).clip(pooled / 4)
    level = mean_by(v.output, score, weight=1 / noise[v.judge])

    model = v.model[representatives(v.output)]
    level -= mean_by(model, level)[model]
    # A model's relatives count only where nobody else graded it.
    strength = mean_by(v.model, score, weight=np.where(v.own | v.sibling, 1e-12, 1))
    strength = (strength - strength[model].mean()) * (len(v.models) >= MODELS_FOR_SLOPES)
    return group, strength, level, 1 / np.bincount(v.output, 1 / noise[v.judge])
