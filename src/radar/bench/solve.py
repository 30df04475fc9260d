"""Solving for the judges' terms, as far as the design determines them, with clustered errors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from radar.bench.intervals import Flags, Floats, Ints, degrees_of_freedom
from radar.bench.verdicts import Verdicts
from radar.bench.within import TOLERANCE, Within, inverse, sums
from radar.evidence.tasks import Scale

# Each term has one column a judge. The models' columns follow them, and are never subtracted.
TERMS = ("offset", "self", "lab", "slope", "stretch")

# How far a judge's slope may lie from its peers' before the data say more. Where a slope cannot
# be told from a preference, this much doubt goes into the preference's interval.
SLOPE_SD = 0.3
# With fewer models, a slope and a preference are the same thing.
MODELS_FOR_SLOPES = 3


@dataclass(frozen=True)
class Solution:
    """The judges' effects, laid out by TERMS."""

    verdicts: Verdicts
    effects: Floats
    covariance: Floats
    df: Floats
    #: Whether each preference is measured on its own, and whether it is subtracted at all.
    measured: Flags
    applied: Flags
    #: The weights on `effects` that give the pooled self and lab preference; NaN if none do.
    pooled: Floats
    #: `cluster_scores @ influence` is each cluster's part in the error of the effects.
    cluster_scores: sparse.csr_array
    influence: Floats


def term(name: str, v: Verdicts) -> slice:
    start = TERMS.index(name) * len(v.judges)
    return slice(start, start + len(v.judges))


def columns(name: str, v: Verdicts) -> Ints:
    """Each judge's column of a term. A lab's judges share one: apart, theirs are mostly noise."""
    return int(term(name, v).start) + (v.family if name == "lab" else np.arange(len(v.judges)))


def solve(v: Verdicts, x: sparse.csr_array, block: Ints, scale: Scale, peers: Flags) -> Solution:
    """Regress the scores on `x` inside blocks. Row j of `peers` marks who sets judge j's zero."""
    width = len(TERMS) * len(v.judges)
    within = Within.of(x, v.score, block)
    noise = within.noise(guess=scale.points(1) ** 2)
    prior = np.zeros(x.shape[1])
    prior[term("slope", v).start : width] = noise / SLOPE_SD**2
    bread, measured, applied, pooled = _invert(within, prior, v)
    beta = bread @ within.moment

    centre = np.eye(width, x.shape[1])
    for name in ("offset", "slope", "stretch"):
        centre[term(name, v), term(name, v)] -= peers / peers.sum(axis=1, keepdims=True)
    influence = (centre @ bread).T

    cluster_scores = within.cluster_scores(beta, v.cluster)
    sizes = sums(v.cluster, np.ones(len(block)), x.astype(bool)).T.tocsr()
    # A term that rests on a few clusters fits their noise, which the residuals then cannot show.
    unseen = within.information.diagonal().clip(0) / np.maximum(np.diff(sizes.indptr), 1)
    meat = (cluster_scores.T @ cluster_scores).toarray() + noise * np.diag(unseen + prior)
    return Solution(
        verdicts=v,
        effects=centre @ beta,
        covariance=influence.T @ meat @ influence,
        df=degrees_of_freedom(sizes)[:width],
        measured=measured[:width],
        applied=applied[:width],
        pooled=pooled[:, :width],
        cluster_scores=cluster_scores,
        influence=influence,
    )


def _invert(within: Within, prior: Floats, v: Verdicts) -> tuple[Floats, Flags, Flags, Floats]:
    """The inverse that gives the coefficients, with the preferences that the design can bear."""
    information, length = within.information + np.diag(prior), within.length
    kind = np.full(len(prior), -1)
    kind[term("self", v)], kind[term("lab", v)] = 0, 1
    liking, rest = kind >= 0, kind < 0

    # Set the other terms aside first, so that a preference can never cost an offset.
    bread = np.zeros_like(information)
    others = np.ix_(rest, rest)
    bread[others], _ = inverse(information[others], np.sqrt(length**2 + prior)[rest])
    apart = (np.eye(len(prior)) - bread @ information)[:, liking]
    left = apart.T @ information @ apart

    def attempt(terms: Floats) -> tuple[Floats, Flags]:
        return inverse(terms.T @ left @ terms, length[liking] @ terms + ~terms.any(axis=0))

    each = np.eye(liking.sum())
    _, alone = attempt(each)
    # What cannot be measured judge by judge is pooled if that helps, and otherwise left in.
    open_ = ~alone & (left.diagonal() > TOLERANCE * length[liking] ** 2)
    own, lab = (each[:, open_ & (kind[liking] == k)] for k in (0, 1))
    one_own, one_lab = (t.sum(axis=1, keepdims=True)[:, : t.shape[1]] for t in (own, lab))
    for extra in ([own, one_lab], [one_own, one_lab], [own], [one_own], [one_lab], []):
        terms = np.hstack([each[:, alone], *extra])
        solved, determined = attempt(terms)
        if determined.all():
            break
    bread += apart @ terms @ solved @ terms.T @ apart.T

    measured, applied = np.ones((2, len(prior)), dtype=bool)
    measured[liking] = terms[:, terms.sum(axis=0) == 1].any(axis=1)
    applied[liking] = terms.any(axis=1)
    kinds = (np.stack([kind == 0, kind == 1], axis=1) & applied[:, None])[liking].astype(float)
    solved, determined = attempt(kinds)
    pooled = np.zeros((2, len(prior)))
    pooled[:, liking] = solved @ kinds.T @ left
    pooled[~determined] = np.nan
    return bread, measured, applied, pooled
