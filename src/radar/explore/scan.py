"""How a judge's gap from its peers, or from people, varies between slices and with length.

A unit is an output, or a compared pair. A judge that spreads its scores more than its reference
seems harsh wherever the outputs are simply worse, so each test also asks whether that explains it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from radar.bench import intervals
from radar.bench.intervals import LEVEL, Flags, Floats, Ints, dense, mean_by, p_value, ratio
from radar.explore.traits import Cut

MIN_CLUSTERS = 10  # on each side of a contrast: with fewer, clustered errors are too small
MARGIN = 2.0  # standard errors that must be left of an estimate after a rival explanation
MAX_SLOPE = 3.0  # of a judge on its reference, where the data give no closer bound
SLACK = 0.1  # the bounds on that slope are estimates, so they are widened by this share

HARDER = "What it is set against moves too, so a wider or narrower scale may explain it."
MIRROR = "It mirrors a larger difference in another judge or slice."


@dataclass(frozen=True)
class Measurement:
    """A judge's `score` of some units, or the panel's, beside a `reference` if there is one."""

    judge: str | None
    against: str
    measure: str
    unit: Ints
    score: Floats
    reference: Floats | None = None
    #: The variance of the noise in each reference, or NaN.
    noise: Floats | None = None
    #: The only direction that is of interest, or 0 for both.
    sign: int = 0
    #: Whether the reference is the mean of the other judges.
    peers: bool = False

    @property
    def gap(self) -> Floats:
        return self.score if self.reference is None else self.score - self.reference


def by_judge(
    names: Sequence[str], judge: Ints, unit: Ints, score: Floats, against: str, measure: str
) -> Iterator[Measurement]:
    """Each judge's scores beside the mean of the other judges of the same units."""
    others = np.bincount(unit)[unit] - 1
    mean = ratio(np.bincount(unit, score)[unit] - score, others)
    variance = ratio(np.bincount(unit, score**2)[unit] - score**2, others) - mean**2
    noise = ratio(variance, others - 1)
    for j, name in enumerate(names):
        if len(at := np.flatnonzero((judge == j) & (others > 0))):
            own = unit[at], score[at], mean[at], noise[at]
            yield Measurement(name, against, measure, *own, peers=True)


@dataclass(frozen=True)
class Cells:
    """Units grouped by slice and cluster. One slice more than `slices` has the unknown values."""

    of_unit: Ints
    slice: Ints
    cluster: Ints
    slices: int

    @classmethod
    def of(cls, code: Ints, cluster: Ints, slices: int) -> "Cells":
        cell = dense(cluster * (slices + 1) + code)
        one = intervals.representatives(cell)
        return cls(cell, code[one], cluster[one], slices)


class Contrast(NamedTuple):
    """For each slice: its `mean`, and as the `estimate`, that less the mean of the rest."""

    estimate: Floats
    variance: Floats
    df: Floats
    n: Floats
    mean: Floats


def over_slices(
    measurements: Sequence[Measurement], cuts: Iterable[Cut], cluster: Ints
) -> pl.DataFrame:
    """A test for each measurement and slice with enough clusters. `cluster` is given by unit."""
    tables = []
    for cut in cuts if measurements else ():
        cells = Cells.of(cut.code, cluster, len(cut.table))
        # Of two slices each mirrors the other, so one that has most of the units is left out.
        size = np.bincount(cut.code, minlength=cells.slices)[: cells.slices]
        wanted = (size < 0.6 * size.sum()) | (cells.slices > 2)
        figures = np.hstack([_slice_figures(one, cut, cells) for one in measurements])
        which, part = np.divmod(np.arange(figures.shape[1]), cells.slices)
        table = _tests(measurements, which, *figures).hstack(cut.table[part])
        tables.append(table.with_columns(column=pl.lit(cut.column)).filter(wanted[part]))
    return pl.concat(tables, how="diagonal").drop_nulls("p") if tables else pl.DataFrame()


def _slice_figures(measured: Measurement, cut: Cut, cells: Cells) -> Floats:
    """The figures that `_tests` takes, with a column for each slice."""
    cell = cells.of_unit[measured.unit]
    estimate, variance, df, n, mean = contrast(cells, cell, measured.gap)
    error, tested = np.sqrt(variance), np.isfinite(df)
    harder = mirror = np.zeros(cells.slices, dtype=bool)
    if measured.reference is not None and (abs(estimate) > (MARGIN + 1) * error).any():
        level = contrast(cells, cell, measured.reference)
        moved = level.estimate * (p_value(level.estimate, level.variance, level.df) < LEVEL)
        harder = _explained(measured, estimate, error, moved, cut.code[measured.unit])
    # One odd slice shows, reversed, in all the others; it cannot move their median.
    if tested.sum() > 2:
        from_median = (mean - np.median(mean[tested])) * np.sign(estimate)
        strength = np.nan_to_num(abs(estimate) / error)
        mirror = (strength < strength.max()) & (from_median < (MARGIN + 1) * error)
    return np.stack([estimate, error, df, n, harder, mirror])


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

    def by_slice(x: Floats | Ints | None) -> Floats:
        return np.bincount(part, x, k).astype(float)

    n, clusters = by_slice(count), by_slice(None)
    rest = n.sum() - n
    inside, outside = ratio(by_slice(total), n), ratio(total.sum() - by_slice(total), rest)

    # A cluster's part in the error is `own - other`; where it lacks the slice, `-other` alone.
    residual, around = total - count * inside[part], size[cluster]
    per_n, per_rest = ratio(np.ones(k), n)[part], ratio(np.ones(k), rest)[part]
    own = residual * per_n + (total - count * outside[part]) * per_rest
    other = (whole[cluster] - around * outside[part]) * per_rest
    others = whole @ whole - 2 * outside * (whole @ size) + outside**2 * (size @ size)
    clustered = by_slice(own * (own - 2 * other)) + ratio(others, rest**2)

    # The random-effects model puts `between` of the `noise` down to the clusters.
    weight = count * (per_n + per_rest)
    shared = by_slice(weight * (weight - 2 * around * per_rest)) + ratio(size @ size, rest**2)
    noise = max(value @ value / len(value) - np.nansum(n * inside**2) / len(value), 0)
    pairs = (np.bincount(cluster, residual) ** 2).sum() - noise * n.sum()
    between = np.clip(pairs / max(size @ size - n.sum(), 1), 0, noise)
    modelled = between * shared + (noise - between) * ratio(n + rest, n * rest)

    # Degrees of freedom come from the side with the smaller effective number of clusters.
    clusters_outside = np.count_nonzero(size) - by_slice((count == around) * 1.0)
    squares = size @ size - by_slice(count * (2 * around - count))
    effective = np.minimum(ratio(n**2, by_slice(count**2)), ratio(rest**2, squares))
    enough = (np.minimum(clusters, clusters_outside) >= MIN_CLUSTERS) & (effective > 2)
    df = np.where(enough, effective - 1, np.nan)
    variance = np.maximum(clustered, modelled).clip(1e-18) * (1 + 1 / df)
    return Contrast(inside - outside, variance, df, n, inside + centre)


def along(measured: Measurement, x: Floats, block: Ints | None, cluster: Ints) -> pl.DataFrame:
    """A test of the gap's slope on `x`, within blocks if there are any. All three are by unit."""
    known = np.isfinite(x[measured.unit])
    unit = measured.unit[known]

    def centred(values: Floats) -> Floats:
        return values if block is None else values - mean_by(block[unit], values)[block[unit]]

    x = centred(x[unit])
    estimate, error, df = _slope(x, centred(measured.gap[known]), cluster[unit])
    harder = False
    if measured.reference is not None and measured.noise is not None and abs(estimate) > error:
        reference = measured.reference[known]
        moved = _slope(x, centred(reference), cluster[unit])[0]
        score, reference = measured.score[known] - (estimate + moved) * x, reference - moved * x
        level = replace(measured, score=score, reference=reference, noise=measured.noise[known])
        # There is no slice here, so the slope is bounded on two arbitrary halves.
        harder = _explained(level, estimate, error, np.array([moved, 0]), unit % 2)[0]
    figures = np.array([[estimate, error, df, len(unit), harder, False]]).T
    return _tests([measured], np.array([0]), *figures)


def _slope(x: Floats, y: Floats, cluster: Ints) -> Floats:
    """The slope of centred `y` on centred `x`, its clustered error and degrees of freedom."""
    leverage = np.bincount(cluster, x * x)
    clusters, spread = np.count_nonzero(leverage > 1e-12), leverage.sum()
    if clusters < MIN_CLUSTERS:
        return np.full(3, np.nan)
    slope = x @ y / spread
    scores = np.bincount(cluster, x * (y - slope * x))
    variance = max(scores @ scores / spread**2 * clusters / (clusters - 1), 1e-18)
    return np.array([slope, np.sqrt(variance), max(spread**2 / (leverage @ leverage) - 1, 1)])


def _explained(
    measured: Measurement, estimate: Floats, error: Floats, moved: Floats, part: Ints
) -> Flags:
    """Whether some slope of the judge on its reference turns how far that `moved` into `estimate`.

    The slope is bounded in each part and outside it. Noise in the reference flattens the plain
    slope, so that is the least. The greatest is the slope corrected for that noise, or failing
    that the reverse regression's (Frisch's bounds).
    """
    assert measured.reference is not None and measured.noise is not None
    s, r = (values - values.mean() for values in (measured.score, measured.reference))
    known, parts = np.isfinite(measured.noise), len(moved)
    terms = (None, s, r, s * s, r * r, s * r, known, np.where(known, measured.noise, 0))
    inside = np.array([np.bincount(part, t, parts + 1)[:parts] for t in terms], dtype=float)
    both = np.stack([inside, inside.sum(axis=1, keepdims=True) - inside], axis=1)
    _, s, r, ss, rr, sr, share, noise = ratio(both, both[0])
    ss, rr, sr = ss - s * s, (rr - r * r).round(12), (sr - s * r).round(12)
    noise = np.where(share > 0.5, ratio(noise, share), np.nan)
    least = np.nan_to_num(ratio(sr, rr)).clip(0)
    most = np.fmin(np.fmin(ratio(ss, sr), ratio(sr.clip(0), rr - noise)), MAX_SLOPE)
    low = np.minimum(least.min(axis=0) * (1 - SLACK), 1)
    high = np.maximum(np.maximum(most, least).max(axis=0) * (1 + SLACK), 1)
    left = (estimate - (np.stack([low, high]) - 1) * moved) * np.sign(estimate)
    return np.asarray(left.min(axis=0) < MARGIN * error)


def _tests(measurements: Sequence[Measurement], which: Ints, *figures: Floats) -> pl.DataFrame:
    """A row for each test. `which` gives its measurement."""
    estimate, error, df, n, harder, mirror = figures
    names = "judge", "against", "measure", "sign", "peers"
    rows = [{name: getattr(one, name) for name in names} for one in measurements]
    half = intervals.quantile(df) * error
    tests = intervals.frame(
        estimate=estimate,
        low=estimate - half,
        high=estimate + half,
        error=error,
        p=p_value(estimate, error**2, df),
        outputs=n,
        note=[MIRROR if m else HARDER if h else None for h, m in zip(harder, mirror, strict=True)],
    )
    return pl.DataFrame(rows, schema_overrides={"judge": pl.String})[which].hstack(tests)


def note_mirrors(tests: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Note the judges whose gap is only another's, reversed: they stay near the judges' median."""
    group = ["against", "measure", "peers", *keys]
    estimate, judges = pl.col("estimate"), pl.len().over(group)
    strength = estimate.abs() / pl.col("error")
    apart = (estimate - estimate.median().over(group)) * estimate.sign() * (judges - 1) / judges
    # The distance between two judges has a larger error than that from the mean of the others.
    near = apart < 2 * MARGIN * pl.col("error")
    mirror = pl.col("peers") & (judges > 2) & (strength < strength.max().over(group)) & near
    return tests.with_columns(
        note=pl.when(mirror).then(pl.lit(MIRROR)).otherwise("note"),
        one_of_two=pl.col("peers") & (judges == 2),
    )
