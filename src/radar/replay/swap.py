"""What a change of judge or rubric does to a task's scores, and whether it comes closer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from radar.ab.arms import MIN_CLUSTERS
from radar.bench import intervals
from radar.bench.agreement import ranks
from radar.bench.board import band_cuts
from radar.bench.intervals import LEVEL, Flags, Floats, Ints, codes, ratio
from radar.evidence.tasks import Task

EXCHANGES = 499
MIN_OUTPUTS = 10  # on fewer, a correlation says nothing
# With this share of a model's work redone, its score is taken as it stands, not extrapolated.
COMPLETE = 0.9


def distance(pairs: pl.DataFrame) -> dict[str, float | None]:
    """How far `new` sits from `old` where both are scores. The interval respects clusters."""
    both = pairs.drop_nulls(["new", "old"])
    shift = pl.col("new") - pl.col("old")
    varied = pl.all_horizontal(pl.col("new", "old").round(9).n_unique() > 1)
    found = both.select(
        pairs=pl.len(),
        items=pl.n_unique("item"),
        mean_shift=shift.mean(),
        sd=shift.std(),
        mean_abs_difference=shift.abs().mean(),
        correlation=pl.when(varied).then(pl.corr("new", "old")),
    )
    half = np.nan
    if len(both):
        cluster, names = codes(both["cluster"])
        values = both.select(shift).to_series().to_numpy()
        mean = intervals.means(cluster * 0, values, cluster, (1, len(names)))
        half = (intervals.quantile(mean.df) * np.sqrt(mean.variance))[0]
    found = found.with_columns(low=pl.col("mean_shift") - half, high=pl.col("mean_shift") + half)
    return found.fill_nan(None).row(0, named=True)


def closeness(parts: Sequence[pl.DataFrame], targets: tuple[str, str]) -> dict[str, Any] | None:
    """Spearman's correlation of `new` and of `old`, each with its target, averaged over `parts`.

    `low`, `high` and `p` are of new less old, from a jackknife over clusters. Too few clusters can
    prove no gain, but must hide no loss: `high` is then over outputs, and the other two are None.
    Scores that never vary have no correlation, and count as 0 in that difference.
    """
    known = [part.drop_nulls(["new", "old", *targets]) for part in parts]
    if not (known := [part for part in known if len(part) >= MIN_OUTPUTS]):
        return None
    rows = pl.concat(known)
    clustered = rows["cluster"].n_unique() >= MIN_CLUSTERS
    unit, units = codes(rows["cluster" if clustered else "output_id"].cast(pl.String))
    size, ends = len(units), np.cumsum([len(part) for part in known])
    moments = np.hstack(
        [
            _moments(own, size, part[x], part[y])
            for part, own in zip(known, np.split(unit, ends[:-1]), strict=True)
            for x, y in zip(("new", "old"), targets, strict=True)
        ]
    )
    whole = moments.sum(0)
    n, x, y, xx, yy, xy = np.vstack([whole, whole - moments]).reshape(-1, len(known), 2, 6).T
    spread = ((n * xx - x * x) * (n * yy - y * y)).round(9).clip(0)
    correlations = ratio(n * xy - x * y, np.sqrt(spread))  # by side, part and unit left out
    defined = [np.isfinite(side[:, 0]).any() for side in correlations]
    if not any(defined):
        return None
    new, old = np.nan_to_num(correlations).mean(axis=1)
    gaps, df = (new - old).round(12), np.array(size - 1.0)
    variance = (df * gaps[1:].var()).clip(1e-18)
    half = intervals.quantile(df) * np.sqrt(variance)
    return {
        "outputs": rows["output_id"].n_unique(),
        "new": float(new[0]) if defined[0] else None,
        "old": float(old[0]) if defined[1] else None,
        "low": float(gaps[0] - half) if clustered else None,
        "high": float(gaps[0] + half),
        "p": float(intervals.p_value(gaps[0], variance, df)) if clustered else None,
    }


def closer(low: Floats, p: Floats) -> Flags:
    """On which tasks a gain in `closeness` is sure, allowing for the number of tasks."""
    return np.asarray((low > 0) & (intervals.holm(p) < LEVEL))


def _moments(cluster: Ints, clusters: int, a: pl.Series, b: pl.Series) -> Floats:
    """Each cluster's sums of 1, x, y, x², y² and xy, where x and y are the ranks of `a` and `b`."""
    x, y = ranks(a.to_numpy()), ranks(b.to_numpy())
    terms = (None, x, y, x * x, y * y, x * y)
    return np.stack([np.bincount(cluster, term, clusters) for term in terms], axis=1)


def moves(
    cells: pl.DataFrame, entries: pl.DataFrame, task: Task, *, centred: bool, zero_moves: bool
) -> pl.DataFrame:
    """Per model: its score and band `before` and `after`, and whether that is more than noise.

    `cells` has each `model`'s score `before` and `after`, and whether each is `shown`. `entries`
    has a row for each model and item, with its `cluster`, its `change`, and whether it was `redone`
    or is still `due`. One that is due is taken to change as the model's redone ones did on average,
    and the score after is then the cell's `base` plus its mean change.

    `p` tests that mean change, paired by item. If `centred`, what all the models share is left
    out of it, since that is only strictness. Where the `zero_moves` with the judges, as a table's
    does, it is put back: `zero_shift` is taken off every score after. `chance` is how often the
    band differs when a random half of the clusters stands on the other side.
    """
    change, redone, due = pl.col("change"), pl.col("redone"), pl.col("due")
    usual = change.filter(redone).mean()
    cells = cells.join(
        entries.group_by("model").agg(
            entries=pl.len(),
            # How much one redone entry counts in the model's score.
            weight=(redone | due).mean() / redone.sum(),
            partial=redone.any() & (redone.sum() < COMPLETE * (redone | due).sum()),
            expected=pl.when(due).then(usual).otherwise(change).mean(),
        ),
        "model",
        maintain_order="left",
    )
    extrapolated = pl.col("base") + pl.col("expected")
    cells = cells.with_columns(
        after=pl.when("partial").then(extrapolated).otherwise("after"),
        shown_after=pl.when("partial").then("shown").otherwise("shown_after").fill_null(False),
    )
    before, after = cells["before"].to_numpy(), cells["after"].to_numpy()
    known = np.isfinite(after)
    shift = zero_moves * np.average((after - before)[known], weights=cells["entries"].filter(known))
    after = np.clip(after - shift, task.scale.low, task.scale.high)

    tested = entries.filter(redone)
    model = tested["model"].cast(pl.Enum(cells["model"])).to_physical().to_numpy().astype(np.intp)
    cluster, names = codes(tested["cluster"])
    values = tested.select(change - centred * change.mean()).to_series().to_numpy().round(12)
    found = intervals.means(model, values, cluster, (len(cells), len(names)))
    p = intervals.against_zero(found, found.variance, task.scale.high - task.scale.low)

    weighted = values * cells["weight"].to_numpy()[model]
    parts = sparse.csr_array((weighted, (model, cluster)), shape=(len(cells), len(names)))
    rng, cuts = np.random.default_rng(0), band_cuts(task)
    half = np.array([parts @ rng.integers(2, size=len(names)) for _ in range(EXCHANGES)])

    def band(scores: Floats) -> Ints:
        return np.searchsorted(list(cuts.values())[1:], scores.round(9), side="right")

    def named(scores: Floats, shown: str) -> pl.Expr:
        return pl.when(shown).then(pl.Series(list(cuts)).gather(band(scores)))

    shown = (cells["shown"] & cells["shown_after"]).to_numpy()
    return cells.select(
        "model",
        "shown",
        "before",
        after=after,
        zero_shift=pl.lit(shift),
        band_before=named(before, "shown"),
        band_after=named(after, "shown_after"),
        moved=shown & (band(before) != band(after)),
        chance=shown * (band(before + half) != band(before + parts.sum(axis=1) - half)).mean(0),
        p=p,
    ).fill_nan(None)


def blame(cells: pl.DataFrame) -> pl.DataFrame:
    """Over all tasks' cells: whose score `differs` beyond noise, and which moves that `caused`."""
    adjusted = pl.Series(intervals.holm(cells["p"].to_numpy()), nan_to_null=True)
    differs = (adjusted < LEVEL).fill_null(False)
    caused = differs & pl.col("moved")
    return cells.drop("p").with_columns(p_adjusted=adjusted, differs=differs, caused=caused)
