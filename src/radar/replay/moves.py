"""Each model's score on one task, before and after a change of judge or rubric.

`published` are the verdicts that count, and `new` those on trial. Any change has the judges'
corrections measured again, and that error is no fault of the change. So `changes` has what the
change itself does to each model on each item, and that is what is tested and extrapolated.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from radar.bench import board, effects, intervals
from radar.bench.graded import Graded
from radar.bench.intervals import Floats, Ints, codes, representatives
from radar.evidence import LIVE, SCORED, Evidence
from radar.evidence.tasks import Task

EXCHANGES = 499
# With this share of a model's work redone, its score is taken as it stands, not extrapolated.
COMPLETE = 0.9
_KEY = ["model", "item"]


def of_judge(
    evidence: Evidence, name: str, published: pl.DataFrame, new: pl.DataFrame, replaces: bool
) -> pl.DataFrame:
    """The candidate does the work of the rows marked `_old`, instead of them if it `replaces`."""
    # A candidate that was among the reference judges does not set the zero point.
    zero = [rater for rater in evidence.zero.get(name, ()) if rater not in new["rater"]]
    evidence = replace(evidence, zero={name: zero or published["rater"].unique().to_list()})
    before = _fit(evidence, name, published)
    # The incumbent's verdicts stay in the fit as shadow ones, which keeps the zero point. So do
    # the candidate's on outputs that were drawn for another judge.
    work = published.filter(LIVE, pl.col("_old") | pl.col("route").ne_missing("drawn"))
    sides = (
        published.with_columns(_was=LIVE, _is=LIVE & ~(pl.col("_old") & replaces)),
        new.with_columns(_was=False, _is=pl.col("output_id").is_in(work["output_id"].implode())),
    )
    purpose = pl.when("_is").then(pl.lit("live")).otherwise(pl.lit("shadow"))
    rows = pl.concat(sides, how="diagonal_relaxed").with_columns(purpose=purpose)
    after = _fit(evidence, name, rows)
    # The old verdicts, with the new fit's corrections.
    unswapped = replace(after.fit.verdicts, live=after.rows["_was"].to_numpy())
    changes = (
        _item_scores(replace(after, fit=replace(after.fit, verdicts=unswapped)))
        .join(_item_scores(after), _KEY, "left", suffix="_after")
        .with_columns(change=pl.col("score_after") - pl.col("score"))
    )
    changes = _with_progress(changes, before.rows.filter(LIVE, "_old"), new)
    return _tested(_scores(before, after, changes), changes, before.task, centred=True)


def of_rubric(
    evidence: Evidence, name: str, published: pl.DataFrame, new: pl.DataFrame, pairs: pl.DataFrame
) -> pl.DataFrame:
    """`pairs` has each output's mean score under both rubrics, by the same judges."""
    before = _fit(evidence, name, published)
    after = _fit(replace(evidence, zero={}), name, new)
    # A new rubric begins the task anew, so its zero point is that of the seated judges as they are
    # now, whichever of them the sample reached.
    offsets = effects.offsets(before.fit).select("offset", rater="judge")
    old = before.rows.join(offsets, "rater").sort("date", "row")
    now = old.group_by("judge").agg(now=pl.last("offset"))
    sampled = new["judge"].unique().to_list()
    seated = sampled + [seat.name for panel in evidence.panels[-1:] for seat in panel.seats]
    zero, sampled_zero = (
        now.filter(pl.col("judge").is_in(judges)).select(pl.mean("now")).item() or 0
        for judges in (seated, sampled)
    )
    # What a judge has drifted since it scored is in that zero point, and in the change too.
    drifts = old.join(new, ["output_id", "judge"], "semi").join(now, "judge")
    drifts = drifts.group_by(_KEY).agg(drift=(pl.col("now") - pl.col("offset")).mean())
    shifts = pairs.group_by(_KEY).agg(change=(pl.col("new") - pl.col("old")).mean())
    changes = (
        _item_scores(before)
        .join(shifts, _KEY, "left")
        .join(drifts, _KEY, "left")
        .with_columns(pl.col("score") + zero - pl.col("drift").mean().over("model").fill_null(0))
    )
    changes = _with_progress(changes, published.filter(LIVE, SCORED), new)
    cells = _scores(before, after, changes, zero - sampled_zero)
    return _tested(cells, changes, before.task, centred=False)


def _fit(evidence: Evidence, name: str, rows: pl.DataFrame) -> Graded:
    graded = Graded.of(evidence, name, rows)
    assert graded, "both sides have scored some output"
    return graded


def _item_scores(graded: Graded) -> pl.DataFrame:
    """Each model's corrected score on each item."""
    entries, v = board.Board.of(graded.fit), graded.fit.verdicts
    named = graded.rows["item", "cluster"][representatives(v.item)[entries.item]]
    models = pl.Series("model", v.models).gather(entries.model)
    return named.with_columns(models, score=entries.score)


def _with_progress(changes: pl.DataFrame, work: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Whether each model's item was `redone`, or is part of the `work` that is still `due`."""
    seen = pl.col("output_id").is_in(new["output_id"].implode())
    changes = changes.join(work.group_by(_KEY).agg(seen=seen.any()), _KEY, "left")
    return changes.sort(_KEY).with_columns(
        redone=pl.col("seen").fill_null(False) & pl.col("change").is_not_null(),
        due=~pl.col("seen").fill_null(True),
    )


def _scores(before: Graded, after: Graded, changes: pl.DataFrame, shift: float = 0) -> pl.DataFrame:
    """Each model's score in the two benches, with `shift` added to the second.

    Where only a sample was redone, the items that are due are taken to change as it did on average.
    """
    change, redone, due = pl.col("change"), pl.col("redone"), pl.col("due")
    expected = pl.when(due).then(change.filter(redone).mean()).otherwise(change)
    progress = changes.group_by("model").agg(
        # How much one redone item counts in the model's score.
        weight=(redone | due).mean() / redone.sum(),
        partial=redone.any() & (redone.sum() < COMPLETE * (redone | due).sum()),
        extrapolated=pl.mean("score") + expected.mean(),
    )
    now, then = (board.cells(board.Board.of(g.fit), g.task) for g in (before, after))
    score = pl.when("partial").then("extrapolated").otherwise(pl.col("after") + shift)
    return (
        now.select("model", "shown", before="score")
        .join(then.select("model", after="score", shown_after="shown"), "model", "left")
        .join(progress, "model")
        .with_columns(
            after=score.clip(before.task.scale.low, before.task.scale.high),
            shown_after=pl.when("partial").then("shown").otherwise("shown_after").fill_null(False),
        )
        .sort("model")
    )


def _tested(cells: pl.DataFrame, changes: pl.DataFrame, task: Task, centred: bool) -> pl.DataFrame:
    """Add each model's two bands, and `p` for its mean change, paired by item.

    If `centred`, what all the models share is left out of the test, since that is only strictness.
    `chance` is how often the band differs when the sides exchange a random half of the clusters.
    """
    redone, change = changes.filter("redone"), pl.col("change")
    model = redone["model"].cast(pl.Enum(cells["model"])).to_physical().to_numpy().astype(np.intp)
    cluster, clusters = codes(redone["cluster"])
    shape = len(cells), len(clusters)
    values = redone.select(change - centred * change.mean()).to_series().to_numpy().round(12)
    mean = intervals.means(model, values, cluster, shape)

    weighted = values * cells["weight"].to_numpy()[model]
    parts = sparse.csr_array((weighted, (model, cluster)), shape=shape)
    rng, cuts = np.random.default_rng(0), board.band_cuts(task)
    half = np.array([parts @ rng.integers(2, size=len(clusters)) for _ in range(EXCHANGES)])

    def band(scores: Floats) -> Ints:
        return np.searchsorted(list(cuts.values())[1:], scores.round(9), side="right")

    before, after = cells["before"].to_numpy(), cells["after"].to_numpy()
    shown, names = (cells["shown"] & cells["shown_after"]).to_numpy(), pl.Series(list(cuts))
    return cells.with_columns(
        band_before=pl.when("shown").then(names.gather(band(before))),
        band_after=pl.when("shown_after").then(names.gather(band(after))),
        moved=shown & (band(before) != band(after)),
        chance=shown * (band(before + half) != band(before + parts.sum(axis=1) - half)).mean(0),
        p=intervals.against_zero(mean, mean.variance, task.scale.high - task.scale.low),
    ).fill_nan(None)
