"""Whether one judge rates one model unlike its peers do, with no family tie to explain it."""

import numpy as np
from scipy.special import stdtrit

from radar.bench.intervals import LEVEL, Floats, means, ratio
from radar.bench.verdicts import Verdicts
from radar.evidence.tasks import Scale

TASTE = 0.5  # in points of a 1-10 scale
MIN_VERDICTS = 20
# A median needs this many judges and models to outvote one of them.
FEWEST = 3


def tastes(v: Verdicts, corrected: Floats, scale: Scale) -> Floats:
    """By model and judge: the size of each taste that surely passes TASTE, and otherwise 0."""
    shape = len(v.models), len(v.judges)
    if min(shape) < FEWEST:
        return np.zeros(shape)
    unrelated = ~(v.own | v.sibling)
    n = np.bincount(v.output, unrelated)
    apart = corrected - ratio(np.bincount(v.output, corrected * unrelated), n)[v.output]
    used = unrelated & (n[v.output] > 1)
    cell = (v.model * shape[1] + v.judge)[used]
    found = means(cell, apart[used], v.cluster[used], (shape[0] * shape[1], v.cluster.max() + 1))
    known = (found.n >= MIN_VERDICTS).reshape(shape)
    table = np.ma.array(found.mean.reshape(shape), mask=~known)
    # Median polish: against means, one judge's taste would show, reversed, in all the others.
    for axis in (1, 0, 1, 0):
        table -= np.ma.median(table, axis=axis, keepdims=True)  # type: ignore[no-untyped-call]
    margin = stdtrit(found.df, 1 - LEVEL / 2 / max(known.sum(), 1)) * np.sqrt(found.variance)
    size = table.filled(0)
    sure = np.abs(size) - margin.reshape(shape) > scale.points(TASTE)
    outvoted = (known.sum(0) >= FEWEST) & (known.sum(1, keepdims=True) >= FEWEST)
    return np.where(sure & outvoted, size, 0)
