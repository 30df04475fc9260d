"""One task's bench as it is, and as it would be after a change of judge or rubric.

`published` are the verdicts that count, and `new` those on trial. The corrections are measured
again after any change, and that error is no fault of the change. So each function also says what
the change itself does to each model and item, which is what `swap.moves` tests and extrapolates.
"""

from dataclasses import replace

import polars as pl

from radar.bench import board, effects
from radar.bench.graded import Graded
from radar.bench.intervals import representatives
from radar.evidence import LIVE, SCORED, Evidence
from radar.replay import swap

_ENTRY = ["model", "item"]


def of_judge(
    evidence: Evidence, name: str, published: pl.DataFrame, new: pl.DataFrame, replaces: bool
) -> pl.DataFrame:
    """The candidate does the work of the rows marked `_old`, in their place if it `replaces`."""
    before, leaves = _published(evidence, name, published), pl.col("_old") & replaces
    base = _entries(before)
    if evidence.stored:
        # The incumbent's verdicts stay in the fit, where they hold the zero point. So do the
        # candidate's on outputs that were drawn for another judge.
        its = published.filter(LIVE, pl.col("_old") | (pl.col("route") != "drawn"))["output_id"]
        sides = (
            published.with_columns(_was=LIVE, _is=LIVE & ~leaves),
            new.with_columns(_was=False, _is=pl.col("output_id").is_in(its.implode())),
        )
        purpose = pl.when("_is").then(pl.lit("live")).otherwise(pl.lit("shadow"))
        rows = pl.concat(sides, how="diagonal_relaxed").with_columns(purpose=purpose)
        after = _fitted(before.evidence, name, rows)
        unswapped = replace(after.fit.verdicts, live=after.rows["_was"].to_numpy())
        base = _entries(replace(after, fit=replace(after.fit, verdicts=unswapped)))
    else:
        rows = pl.concat([published.filter(~leaves), new], how="diagonal_relaxed")
        after = _fitted(replace(evidence, zero={}), name, rows)
    entries = base.join(_entries(after), _ENTRY, "left", suffix="_after").with_columns(
        change=pl.col("score_after") - pl.col("score")
    )
    entries = _with_progress(entries, before.rows.filter(LIVE, "_old"), new)
    cells = _cells(before, after, entries)
    return swap.moves(cells, entries, before.task, centred=True, zero_moves=not evidence.stored)


def of_rubric(
    evidence: Evidence, name: str, published: pl.DataFrame, new: pl.DataFrame, pairs: pl.DataFrame
) -> pl.DataFrame:
    """`pairs` has each output's mean score under both rubrics, by the same judges."""
    before = _published(evidence, name, published)
    after = _fitted(replace(evidence, zero={}), name, new)
    changes = pairs.group_by(_ENTRY).agg(change=(pl.col("new") - pl.col("old")).mean())
    entries = _entries(before).join(changes, _ENTRY, "left")
    # A new rubric begins the task anew, so its zero point is that of the seated judges as they are
    # now, whichever of them the sample reached.
    offsets = effects.offsets(before.fit).select("offset", rater="judge")
    old = before.rows.join(offsets, "rater").sort("date", "row")
    now = old.group_by("judge").agg(now=pl.last("offset"))
    reached = now.join(new, "judge", "semi")["now"]
    seats = [seat.name for panel in evidence.panels[-1:] for seat in panel.seats]
    seated = now.filter(pl.col("judge").is_in([*seats, *new["judge"].unique()]))["now"]
    zero, sampled = (pl.select(pl.lit(own).mean()).item() or 0 for own in (seated, reached))
    # What a judge has drifted since is in that zero point, and in the change too.
    drifts = old.join(new, ["output_id", "judge"], "semi").join(now, "judge")
    drifts = drifts.group_by(_ENTRY).agg(drift=(pl.col("now") - pl.col("offset")).mean())
    entries = entries.join(drifts, _ENTRY, "left").with_columns(
        pl.col("score") + zero - pl.col("drift").mean().over("model").fill_null(0)
    )
    entries = _with_progress(entries, published.filter(LIVE, SCORED), new)
    cells = _cells(before, after, entries).with_columns(pl.col("after") + zero - sampled)
    return swap.moves(cells, entries, before.task, centred=False, zero_moves=False)


def _published(evidence: Evidence, name: str, rows: pl.DataFrame) -> Graded:
    """The bench's fit. A candidate that was among the judges does not set its zero point."""
    raters = rows["rater"].unique().to_list()
    zero = [rater for rater in evidence.zero.get(name, ()) if rater in raters] or raters
    return _fitted(replace(evidence, zero={name: zero}), name, rows)


def _fitted(evidence: Evidence, name: str, rows: pl.DataFrame) -> Graded:
    graded = Graded.of(evidence, name, rows)
    assert graded, "both sides have scored some output"
    return graded


def _entries(graded: Graded) -> pl.DataFrame:
    """Each model's corrected score on each item."""
    entries, v = board.Board.of(graded.fit), graded.fit.verdicts
    named = graded.rows["item", "cluster"][representatives(v.item)[entries.item]]
    models = pl.Series("model", v.models).gather(entries.model)
    return named.with_columns(models, score=entries.score)


def _with_progress(entries: pl.DataFrame, work: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Whether each entry was `redone`, or is part of the `work` that is still `due`."""
    seen = pl.col("output_id").is_in(new["output_id"].implode())
    entries = entries.join(work.group_by(_ENTRY).agg(seen=seen.any()), _ENTRY, "left")
    return entries.sort(_ENTRY).with_columns(
        redone=pl.col("seen").fill_null(False) & pl.col("change").is_not_null(),
        due=~pl.col("seen").fill_null(True),
    )


def _cells(before: Graded, after: Graded, entries: pl.DataFrame) -> pl.DataFrame:
    now, then = (board.cells(board.Board.of(g.fit), g.task) for g in (before, after))
    return (
        now.select("model", "shown", before="score")
        .join(then.select("model", after="score", shown_after="shown"), "model", "left")
        .join(entries.group_by("model").agg(base=pl.mean("score")), "model")
        .sort("model")
    )
