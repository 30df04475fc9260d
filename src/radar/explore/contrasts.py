"""How a difference between two raters varies: slice against the rest, or along a line.

A judge that spreads scores wider than its reference, or meets the end of the scale sooner, seems
to part from it wherever the outputs are simply worse. `stretches` bounds how much that explains.
"""

from dataclasses import dataclass

import numpy as np

from radar.bench.intervals import Floats, Ints, dense, ratio

MIN_CLUSTERS = 10  # on each side of a contrast: with fewer, clustered errors are too small
MAX_STRETCH = 3.0  # taken where the data give no closer limit


@dataclass(frozen=True)
class Cells:
    """Units by slice and cluster. The last slice holds the units whose value is unknown."""

    of_unit: Ints
    slice: Ints
    cluster: Ints
    slices: int

    @classmethod
    def of(cls, code: Ints, cluster: Ints, slices: int) -> "Cells":
        """`code` is each unit's slice, or `slices` if it has none."""
        cell = dense(cluster * (slices + 1) + code)
        places = np.zeros((2, cell.max() + 1), dtype=np.intp)
        places[0, cell], places[1, cell] = code, cluster
        return cls(cell, places[0], places[1], slices)


@dataclass(frozen=True)
class Contrast:
    """Per slice: its `mean`, that less the mean of the rest, and the variance of the difference."""

    mean: Floats
    estimate: Floats
    variance: Floats
    df: Floats
    n: Floats


def contrast(cells: Cells, cell: Ints, value: Floats) -> Contrast:
    """Each slice against the rest. `cell` is the cell of each value.

    The variance is the clustered one, or that of a random-effects model of all the values if this
    is larger: a small slice in which a rare disagreement happens not to occur has no spread.
    """
    k, value = cells.slices, value - (centre := value.mean())
    count, total = (np.bincount(cell, w, len(cells.slice)) for w in (None, value))
    kept = np.flatnonzero((count > 0) & (cells.slice < k))
    count, total, part, cluster = (x[kept] for x in (count, total, cells.slice, cells.cluster))
    size, whole = np.bincount(cluster, count), np.bincount(cluster, total)

    def summed(x: Floats | Ints | None) -> Floats:
        return np.bincount(part, x, k).astype(float)

    n, clusters = summed(count), summed(None)
    rest = n.sum() - n
    inside, outside = ratio(summed(total), n), ratio(total.sum() - summed(total), rest)
    # A cluster's part in the error is `own - other`; where it lacks the slice, `-other` alone.
    residual, around = total - count * inside[part], size[cluster]
    per_n, per_rest = ratio(np.ones(k), n)[part], ratio(np.ones(k), rest)[part]
    own = residual * per_n + (total - count * outside[part]) * per_rest
    other = (whole[cluster] - around * outside[part]) * per_rest
    others = whole @ whole - 2 * outside * (whole @ size) + outside**2 * (size @ size)
    robust = summed(own * (own - 2 * other)) + ratio(others, rest**2)

    weight = count * (per_n + per_rest)
    shared = summed(weight * (weight - 2 * around * per_rest)) + ratio(size @ size, rest**2)
    noise = max(value @ value / len(value) - np.nansum(n * inside**2) / len(value), 0)
    pairs = (np.bincount(cluster, residual) ** 2).sum() - noise * n.sum()
    between = np.clip(pairs / max(size @ size - n.sum(), 1), 0, noise)
    modelled = between * shared + (noise - between) * ratio(n + rest, n * rest)

    beyond = np.count_nonzero(size) - summed((count == around) * 1.0)
    squares = size @ size - summed(count * (2 * around - count))
    effective = np.minimum(ratio(n**2, summed(count**2)), ratio(rest**2, squares))
    enough = (np.minimum(clusters, beyond) >= MIN_CLUSTERS) & (effective > 2)
    degrees = np.where(enough, effective - 1, np.nan)
    variance = np.maximum(robust, modelled).clip(1e-18) * (1 + 1 / degrees)
    return Contrast(inside + centre, inside - outside, variance, degrees, n)


def slope(x: Floats, y: Floats, cluster: Ints) -> tuple[float, float, float]:
    """The slope of centred `y` on centred `x`, its clustered variance and degrees of freedom."""
    leverage = np.bincount(cluster, x * x)
    clusters, spread = np.count_nonzero(leverage > 1e-12), leverage.sum()
    if clusters < MIN_CLUSTERS:
        return np.nan, np.nan, np.nan
    found = x @ y / spread
    cluster_scores = np.bincount(cluster, x * (y - found * x))
    variance = max(cluster_scores @ cluster_scores / spread**2 * clusters / (clusters - 1), 1e-18)
    return found, variance, max(spread**2 / (leverage @ leverage) - 1, 1)


def stretches(score: Floats, reference: Floats, blur: Floats, part: Ints, parts: int) -> Floats:
    """The least and greatest slope of `score` on the true reference, in each part and outside it.

    Noise in the reference flattens the plain slope, so that is the least. The greatest is the slope
    freed of `blur`, the variance of that noise, or failing that the reverse regression's (Frisch's
    bounds). The part `parts` is left out. The result has the shape (2, parts).
    """
    s, r = score - score.mean(), reference - reference.mean()
    known = np.isfinite(blur)
    terms = (None, s, r, s * s, r * r, s * r, known, np.where(known, blur, 0))
    inside = np.array([np.bincount(part, t, parts + 1)[:parts] for t in terms], dtype=float)
    both = np.stack([inside, inside.sum(axis=1, keepdims=True) - inside], axis=1)
    _, s, r, ss, rr, sr, share, noise = ratio(both, both[0])
    ss, rr, sr = ss - s * s, (rr - r * r).round(12), (sr - s * r).round(12)
    noise = np.where(share > 0.5, ratio(noise, share), np.nan)
    least = np.nan_to_num(ratio(sr, rr)).clip(0)
    most = np.fmin(np.fmin(ratio(ss, sr), ratio(sr.clip(0), rr - noise)), MAX_STRETCH)
    return np.stack([least.min(axis=0), np.maximum(most, least).max(axis=0)])
