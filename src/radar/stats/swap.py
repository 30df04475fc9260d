"""What one judge in place of another would do to a task's scores and bands."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import polars as pl

from radar.stats import intervals
from radar.stats.board import Board, band_cuts, cells
from radar.stats.fit import fit
from radar.stats.intervals import Floats, codes
from radar.stats.verdicts import HUMAN, LIVE, SCORED, Verdicts, counted
from radar.tasks import Task

EXCHANGES = 499
RESAMPLES = 400


def paired(rows: pl.DataFrame, candidate: str, incumbent: str | None) -> pl.DataFrame:
    """One row for each live output that both judged: `new` and `old` are null for U.

    `rows` are one task's gradings. With no incumbent, `old` is the mean of the other judges.
    `peers` is the mean of the judges who are neither, and `people` that of the human labels.
    """
    judged = counted(rows, candidates=True)
    mine, score = pl.col("rater") == candidate, pl.col("score")
    others = judged.filter(~mine, LIVE)
    theirs = pl.col("rater") == incumbent if incumbent else pl.lit(True)
    new = rows.filter(mine).group_by("output_id").agg(new=score.mean(), new_row=pl.max("row"))
    old = (
        others.join(new, "output_id", "semi")
        .group_by("output_id")
        .agg(
            pl.first("item", "cluster", "model"),
            old=score.filter(theirs).mean(),
            old_row=pl.col("row").filter(theirs).max(),
            peers=score.filter(~theirs).mean(),
        )
        .drop_nulls("old_row")
    )
    labels = rows.filter(HUMAN, pl.col("route") != "picked")
    people = labels.group_by("output_id").agg(people=score.mean())
    return old.join(new, "output_id").join(people, "output_id", "left").sort("output_id")


def distance(pairs: pl.DataFrame) -> dict[str, float | None]:
    """How far `new` sits from `old` where both gave a score. The interval respects clusters."""
    both = pairs.drop_nulls(["new", "old"])
    shift = pl.col("new") - pl.col("old")
    found = both.select(
        pairs=pl.len(),
        items=pl.n_unique("item"),
        mean_shift=shift.mean(),
        sd=shift.std(),
        mean_abs_difference=shift.abs().mean(),
        correlation=pl.corr("new", "old"),
    )
    half = np.nan
    if len(both):
        cluster, names = codes(both["cluster"])
        values = both.select(shift).to_series().to_numpy()
        mean = intervals.means(cluster * 0, values, cluster, (1, len(names)))
        half = (intervals.quantile(mean.freedom) * np.sqrt(mean.variance))[0]
    found = found.with_columns(low=pl.col("mean_shift") - half, high=pl.col("mean_shift") + half)
    return found.fill_nan(None).row(0, named=True)


def closeness(pairs: pl.DataFrame, target: str) -> dict[str, float | None] | None:
    """Each judge's Spearman correlation with `target`, and a cluster bootstrap of their gap."""
    known = pairs.select("cluster", "new", "old", target).drop_nulls()
    if known["cluster"].n_unique() < 10:
        return None
    ranks = known.select(
        "cluster", x=pl.col("new").rank(), y=pl.col("old").rank(), t=pl.col(target).rank()
    )
    x, y, t = (pl.col(name) - pl.col(name).mean() for name in "xyt")
    moments = {"n": x * 0 + 1, "x": x, "y": y, "t": t, "xx": x * x, "yy": y * y, "tt": t * t}
    moments |= {"xt": x * t, "yt": y * t}
    sums = ranks.select("cluster", **moments).group_by("cluster").sum().sort("cluster")
    table, rng = sums.drop("cluster").to_numpy(), np.random.default_rng(0)
    draws = [table[rng.integers(len(table), size=len(table))].sum(0) for _ in range(RESAMPLES)]
    total = dict(zip(moments, np.array([table.sum(0), *draws]).T, strict=True))

    def spread(a: str, b: str) -> Floats:
        return np.asarray(total[a + b] - total[a] * total[b] / total["n"])

    new, old = (
        intervals.ratio(spread(a, "t"), np.sqrt((spread(a, a) * spread("t", "t")).clip(0)))
        for a in "xy"
    )
    gaps = (new - old)[1:]
    low, high = np.quantile(gaps, [0.025, 0.975]) if np.isfinite(gaps).all() else (np.nan, np.nan)
    found = intervals.frame(
        outputs=np.array([len(known)]),
        new=new[:1],
        old=old[:1],
        low=np.array([low]),
        high=np.array([high]),
    )
    return found.row(0, named=True)


def moves(
    rows: pl.DataFrame,
    task: Task,
    zero: Sequence[str] | None,
    candidate: str,
    incumbent: str | None,
) -> pl.DataFrame:
    """Per model: its published score and band, and both had the candidate done the judging.

    Both judges stay in one fit, so the zero point holds and the candidate's offset absorbs mere
    lenience. Where it saw only some of the incumbent's outputs, the change stands for them all.
    `chance` is how often the band differs when the two exchange a random half of the items, and
    `p` tests the change, paired by item. The two must have scored some output in common.
    """
    mine = pl.col("rater") == candidate
    panel = counted(rows.filter(~mine))
    zero = [name for name in zero or () if name != candidate] or panel["rater"].unique().to_list()
    published = cells(Board.of(fit(Verdicts.of(panel), task.scale, zero)), task)

    offered = counted(rows.filter(mine).with_columns(purpose=pl.lit("live")))
    v = Verdicts.of(pl.concat([panel, offered.with_columns(purpose=pl.lit("shadow"))]))
    new = v.judge == v.judges.index(candidate)
    old = v.live & (v.judge == v.judges.index(incumbent)) if incumbent else v.live
    joins = new & np.isin(v.output, v.output[old])
    leaves = old & np.isin(v.output, v.output[new]) & bool(incumbent)
    joint = fit(v, task.scale, zero)
    before = Board.of(joint)
    swapped = dataclasses.replace(v, live=v.live & ~leaves | joins)
    change = Board.of(dataclasses.replace(joint, verdicts=swapped)).score - before.score

    models, items = len(v.models), v.item.max() + 1
    touched = np.isin(before.model * items + before.item, (v.model * items + v.item)[joins])
    model, cluster = (
        before.model[touched],
        np.unique(before.cluster[touched], return_inverse=True)[1],
    )
    found = intervals.means(model, change[touched], cluster, (models, cluster.max() + 1))
    p = intervals.p_value(found.mean, found.variance.clip(1e-18), found.freedom)

    theirs = panel.filter(LIVE, SCORED, pl.col("rater") == incumbent if incumbent else True)
    seen = pl.col("output_id").is_in(offered["output_id"].to_list())
    shares = dict(theirs.unique("output_id").group_by("model").agg(seen.mean()).iter_rows())
    entries = np.bincount(before.model, minlength=models).clip(1)
    weight = 1 / (entries * np.array([shares.get(name) or 1 for name in v.models]))
    parts = np.zeros((cluster.max() + 1, models))
    np.add.at(parts, (cluster, model), change[touched] * weight[model])
    parts = parts[:, [v.models.index(name) for name in published["model"]]]

    cuts, score, shown = band_cuts(task), published["score"].to_numpy(), published["shown"]

    def band(scores: Floats) -> intervals.Ints:
        return np.searchsorted(list(cuts.values())[1:], scores.round(9), side="right")

    rng = np.random.default_rng(0)
    half = np.array([rng.integers(2, size=len(parts)) @ parts for _ in range(EXCHANGES)])
    after = np.clip(score + parts.sum(axis=0), task.scale.low, task.scale.high)
    return published.select(
        "model",
        "shown",
        before="score",
        after=after,
        band_before="band",
        band_after=pl.when(shown).then(pl.Series([list(cuts)[b] for b in band(after)])),
        moved=shown & pl.Series(band(score) != band(after)),
        chance=shown * pl.Series((band(score + half) != band(score + parts.sum(0) - half)).mean(0)),
        p=pl.Series(p[[v.models.index(name) for name in published["model"]]], nan_to_null=True),
    )


def blame(changes: pl.DataFrame) -> pl.DataFrame:
    """Over all tasks' cells: whose score `differs` beyond noise, and which moves that `caused`."""
    adjusted = pl.Series(intervals.holm(changes["p"].to_numpy()), nan_to_null=True)
    differs = (adjusted < intervals.LEVEL).fill_null(False)
    return changes.drop("p").with_columns(
        p_adjusted=adjusted, differs=differs, caused=differs & pl.col("moved")
    )
