"""Setting each judge against its peers or people: in every slice, and along length."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from radar.bench.intervals import (
    LEVEL,
    Flags,
    Floats,
    Ints,
    dense,
    frame,
    mean_by,
    p_value,
    quantile,
    ratio,
)
from radar.explore.traits import Cut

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


# What is left after a rival explanation must be this many standard errors from zero. The test
# that counts all that was tried comes on top.
MARGIN = 2.0
# The bounds on a stretch are estimates themselves, so they are widened by this share.
SLACK = 0.1

HARDER = "What it is set against moves too, so a wider or narrower scale may explain it."
ECHO = "It mirrors a larger difference in another judge or slice."


@dataclass(frozen=True)
class Measurement:
    """One judge's (or the panel's) `score` of some units, beside a `reference` if it has one.

    `blur` is the variance of the noise in the reference, or NaN. `sign` is the only direction
    that is of interest, or 0. `peers` says that the reference is made of the other judges.
    """

    judge: str | None
    against: str
    measure: str
    unit: Ints
    score: Floats
    reference: Floats | None = None
    blur: Floats | None = None
    sign: int = 0
    peers: bool = False

    @cached_property
    def gap(self) -> Floats:
        return self.score if self.reference is None else self.score - self.reference


def _labels(readings: Sequence[Measurement]) -> pl.DataFrame:
    names = "judge", "against", "measure", "sign", "peers"
    rows = [{name: vars(reading)[name] for name in names} for reading in readings]
    return pl.DataFrame(rows, schema_overrides={"judge": pl.String})


def by_judge(
    names: Sequence[str], judge: Ints, unit: Ints, score: Floats, against: str, measure: str
) -> Iterator[Measurement]:
    """Each judge's scores beside the mean of the other judges of the same units."""
    others = np.bincount(unit)[unit] - 1
    mean = ratio(np.bincount(unit, score)[unit] - score, others)
    squares = ratio(np.bincount(unit, score**2)[unit] - score**2, others) - mean**2
    blur = ratio(squares, others - 1)
    for j, name in enumerate(names):
        if len(at := np.flatnonzero((judge == j) & (others > 0))):
            yield Measurement(
                name, against, measure, unit[at], score[at], mean[at], blur[at], peers=True
            )


def over_slices(
    readings: Sequence[Measurement], cuts: Iterable[Cut], cluster: Ints
) -> pl.DataFrame:
    """A row for each reading and slice with enough clusters. `cluster` is given by unit."""
    tables, labels = [], _labels(readings)
    for cut in cuts if readings else ():
        cells = Cells.of(cut.code, cluster, len(cut.table))
        # Of two slices each mirrors the other, so the one that is clearly the rule is left out.
        size = np.bincount(cut.code, minlength=cells.slices)[: cells.slices]
        wanted = (size < 0.6 * size.sum()) | (cells.slices > 2)
        figures = np.hstack([_slices(reading, cut, cells) for reading in readings])
        which, part = np.divmod(np.arange(figures.shape[1]), cells.slices)
        table = pl.concat([labels[which], cut.table[part], _rows(*figures)], how="horizontal")
        tables.append(table.with_columns(column=pl.lit(cut.column)).filter(wanted[part]))
    return pl.concat(tables, how="diagonal").drop_nulls("p") if tables else pl.DataFrame()


def _slices(reading: Measurement, cut: Cut, cells: Cells) -> Floats:
    """The arguments of `_rows`, with a column for each slice."""
    cell = cells.of_unit[reading.unit]
    found = contrast(cells, cell, reading.gap)
    error, tested = np.sqrt(found.variance), np.isfinite(found.df)
    harder = np.zeros(cells.slices, dtype=bool)
    if reading.reference is not None and (abs(found.estimate) > (MARGIN + 1) * error).any():
        level = contrast(cells, cell, reading.reference)
        moved = level.estimate * (p_value(level.estimate, level.variance, level.df) < LEVEL)
        harder = _explained(reading, found.estimate, error, moved, cut.code[reading.unit])
    # One odd slice shows, reversed, in all the others; it cannot move their median.
    echo = np.zeros_like(harder)
    if tested.sum() > 2:
        apart = (found.mean - np.median(found.mean[tested])) * np.sign(found.estimate)
        strength = np.nan_to_num(abs(found.estimate) / error)
        echo = (strength < strength.max()) & (apart < (MARGIN + 1) * error)
    return np.stack([found.estimate, error, found.df, found.n, harder, echo])


def along(reading: Measurement, x: Floats, block: Ints | None, cluster: Ints) -> pl.DataFrame:
    """The slope of the reading's gap on `x`, within blocks if there are any. All are by unit."""
    known = np.isfinite(x[reading.unit])
    unit = reading.unit[known]

    def centred(values: Floats) -> Floats:
        return values if block is None else values - mean_by(block[unit], values)[block[unit]]

    x, harder = centred(x[unit]), np.zeros(1, dtype=bool)
    estimate, variance, degrees = np.array([slope(x, centred(reading.gap[known]), cluster[unit])]).T
    if reading.reference is not None and reading.blur is not None and estimate**2 > variance:
        score, reference = reading.score[known], reading.reference[known]
        moved = slope(x, centred(reference), cluster[unit])[0]
        left = score - (estimate + moved) * x, reference - moved * x
        rest = replace(reading, score=left[0], reference=left[1], blur=reading.blur[known])
        harder = _explained(rest, estimate, np.sqrt(variance), np.array([moved, 0]), unit % 2)[:1]
    table = _rows(estimate, np.sqrt(variance), degrees, np.array([len(unit)]), harder, [False])
    return _labels([reading]).hstack(table)


def _explained(
    reading: Measurement, estimate: Floats, error: Floats, moved: Floats, part: Ints
) -> Flags:
    """Whether some stretch of the scale turns the reference's own move into the estimate."""
    assert reading.reference is not None and reading.blur is not None
    least, most = stretches(reading.score, reading.reference, reading.blur, part, len(moved))
    bounds = np.stack([np.minimum(least * (1 - SLACK), 1), np.maximum(most * (1 + SLACK), 1)])
    left = (estimate - (bounds - 1) * moved) * np.sign(estimate)
    return np.asarray(left.min(axis=0) < MARGIN * error)


def _rows(
    estimate: Floats, error: Floats, degrees: Floats, n: Floats, harder: Flags, echo: Iterable[bool]
) -> pl.DataFrame:
    half = quantile(degrees) * error
    return frame(
        estimate=estimate,
        low=estimate - half,
        high=estimate + half,
        error=error,
        p=p_value(estimate, error**2, degrees),
        outputs=n,
        note=[ECHO if e else HARDER if h else None for h, e in zip(harder, echo, strict=True)],
    )


def without_echoes(table: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Note the judges whose gap is only another's, reversed: they stay near the judges' median."""
    group = ["against", "measure", "peers", *keys]
    estimate, judges = pl.col("estimate"), pl.len().over(group)
    strength = estimate.abs() / pl.col("error")
    apart = (estimate - estimate.median().over(group)) * estimate.sign() * (judges - 1) / judges
    # The distance between two judges has a larger error than that from the mean of the others.
    near = apart < 2 * MARGIN * pl.col("error")
    echo = pl.col("peers") & (judges > 2) & (strength < strength.max().over(group)) & near
    return table.with_columns(
        note=pl.when(echo).then(pl.lit(ECHO)).otherwise("note"),
        one_of_two=pl.col("peers") & (judges == 2),
    )
