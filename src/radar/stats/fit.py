"""One task's fit: how strict each judge is, and how far it favours its own model and lab.

    score = block + judge + slope[judge] * strength[model] + self + lab + model + noise

The block is the output where several judges graded it, and otherwise the item and judge. Only
comparisons inside a block count, so nothing depends on which outputs a judge happened to draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from radar.stats.intervals import Flags, Floats, Ints, freedom, ratio
from radar.stats.verdicts import Verdicts, dense
from radar.stats.within import TOLERANCE, Within, design, inverse, sums
from radar.tasks import Scale

# Each term has one column a judge. The models' columns follow them, and are never subtracted.
TERMS = ("offset", "self", "lab", "slope")

# How far a judge's slope may lie from its peers' before the data say more. Where a slope cannot
# be told from a preference, this much doubt goes into the preference's interval.
SLOPE_SD = 0.3
# With fewer models, a slope and a preference are the same thing.
MODELS_FOR_SLOPES = 3


@dataclass(frozen=True)
class Fit:
    """`exposure @ effects` is what the fit takes off each verdict."""

    verdicts: Verdicts
    scale: Scale
    exposure: sparse.csr_array
    effects: Floats
    covariance: Floats
    freedom: Floats
    #: Whether each effect is measured on its own, and whether it is subtracted at all.
    measured: Flags
    applied: Flags
    #: The weights on `effects` that give the pooled self and lab preference; NaN if none do.
    pooled: Floats
    #: Per judge: its group of linked judges, and whether it helps to set that group's zero.
    group: Ints
    anchor: Flags
    #: Per verdict: whether another judge graded the same output.
    shared: Flags
    #: `pull @ influence` is each cluster's part in the error of the effects.
    pull: sparse.csr_array
    influence: Floats

    def term(self, name: str) -> slice:
        return _term(name, len(self.verdicts.judges))

    @property
    def corrected(self) -> Floats:
        return np.asarray(self.verdicts.score - self.exposure @ self.effects)


def fit(v: Verdicts, scale: Scale, zero: Sequence[str] | None = None) -> Fit:
    """Fit a task. Offsets sum to zero over the raters in `zero`; by default, over all."""
    judges, width = len(v.judges), len(TERMS) * len(v.judges)
    shared = np.bincount(v.output)[v.output] > 1
    block = dense(np.where(shared, v.output, v.output.max() + 1 + v.item * judges + v.judge))
    others = [
        (v.judge + judges * (1 + v.sibling), v.own | v.sibling),
        (v.judge + _term("slope", judges).start, _strength(v)[v.model]),
    ]
    models = 0 if shared.all() else len(v.models)
    x = design([(v.judge, shared), *others, (v.model + width, ~shared)], width + models)
    within = Within.of(x, v.score, block)
    noise = within.noise(guess=scale.points(1) ** 2)
    prior = np.zeros(x.shape[1])
    prior[_term("slope", judges)] = noise / SLOPE_SD**2
    bread, measured, applied, pooled = _solve(within, prior, judges)
    beta = bread @ within.moment

    _, group = connected_components(np.abs(within.information[:judges, :judges]) > 1e-6)
    first = np.isin(v.judges, v.judges if zero is None else zero)
    anchor = first | ~np.isin(group, group[first])
    centre = np.eye(width, x.shape[1])
    for name in ("offset", "slope"):
        peers = (group[:, None] == group) & anchor
        centre[_term(name, judges), _term(name, judges)] -= peers / peers.sum(1, keepdims=True)
    measured[:judges] = np.bincount(group)[group] > 1

    clusters = v.cluster.max() + 1
    adjust = np.sqrt(clusters / max(clusters - 1, 1))
    pull = sums(v.cluster, within.residuals(beta) * adjust, x)
    sizes = sums(v.cluster, np.ones(len(block)), x.sign().power(2)).T.tocsr()
    # A term that rests on a few clusters fits their noise, which the residuals then cannot show.
    unseen = within.information.diagonal().clip(0) / np.maximum(np.diff(sizes.indptr), 1)
    meat = (pull.T @ pull).toarray() + noise * np.diag(unseen + prior)
    influence = (centre @ bread).T
    return Fit(
        verdicts=v,
        scale=scale,
        exposure=design([(v.judge, np.ones(len(block))), *others], width),
        effects=centre @ beta,
        covariance=influence.T @ meat @ influence,
        freedom=freedom(sizes)[:width],
        measured=measured[:width],
        applied=applied[:width],
        pooled=pooled[:, :width],
        group=group,
        anchor=anchor,
        shared=shared,
        pull=pull,
        influence=influence,
    )


def _term(name: str, judges: int) -> slice:
    return slice(TERMS.index(name) * judges, (TERMS.index(name) + 1) * judges)


def _strength(v: Verdicts) -> Floats:
    """How far each model lies above the rest, in the eyes of judges unrelated to it."""
    if len(v.models) < MODELS_FOR_SLOPES:
        return np.zeros(len(v.models))
    centred = v.score - ratio(np.bincount(v.judge, v.score), np.bincount(v.judge))[v.judge]
    weight = np.where(v.own | v.sibling, 1e-12, 1)  # relatives count only if nobody else does
    strength = ratio(np.bincount(v.model, centred * weight), np.bincount(v.model, weight))
    per_output = 1 / np.bincount(v.output)[v.output]
    return np.asarray(strength - np.average(strength[v.model], weights=per_output)).round(9)


def _solve(within: Within, prior: Floats, judges: int) -> tuple[Floats, Flags, Flags, Floats]:
    """The inverse that gives the coefficients, with the preferences that the design can bear."""
    information, length = within.information + np.diag(prior), within.length
    kind = np.full(len(prior), -1)
    kind[_term("self", judges)], kind[_term("lab", judges)] = 0, 1
    liking, rest = kind >= 0, kind < 0

    # Set the other terms aside first, so that a preference can never cost an offset.
    bread = np.zeros_like(information)
    others = np.ix_(rest, rest)
    bread[others], _ = inverse(information[others], np.sqrt(length**2 + prior)[rest])
    apart = (np.eye(len(prior)) - bread @ information)[:, liking]
    left = apart.T @ information @ apart

    def solve(terms: Floats) -> tuple[Floats, Flags]:
        return inverse(terms.T @ left @ terms, length[liking] @ terms + ~terms.any(axis=0))

    each = np.eye(2 * judges)
    _, alone = solve(each)
    # What cannot be measured judge by judge is pooled if that helps, and otherwise left in.
    open_ = ~alone & (left.diagonal() > TOLERANCE * length[liking] ** 2)
    own, lab = (each[:, open_ & (kind[liking] == k)] for k in (0, 1))
    one_own, one_lab = (t.sum(axis=1, keepdims=True)[:, : t.shape[1]] for t in (own, lab))
    for extra in ([own, one_lab], [one_own, one_lab], [own], [one_own], [one_lab], []):
        terms = np.hstack([each[:, alone], *extra])
        solved, determined = solve(terms)
        if determined.all():
            break
    bread += apart @ terms @ solved @ terms.T @ apart.T

    measured, applied = np.ones((2, len(prior)), dtype=bool)
    measured[liking] = terms[:, terms.sum(axis=0) == 1].any(axis=1)
    applied[liking] = terms.any(axis=1)
    kinds = (np.stack([kind == 0, kind == 1], axis=1) & applied[:, None])[liking].astype(float)
    solved, determined = solve(kinds)
    pooled = np.zeros((2, len(prior)))
    pooled[:, liking] = solved @ kinds.T @ left
    pooled[~determined] = np.nan
    return bread, measured, applied, pooled
