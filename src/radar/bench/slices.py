"""Scores and leaders within the slices of a column, with the judges corrected once for the task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from radar.bench import board, comparisons, pairwise
from radar.bench.board import beaten, leaders
from radar.bench.graded import Graded
from radar.bench.intervals import LEVEL, Flags
from radar.errors import RadarError
from radar.evidence import Evidence
from radar.explore import traits
from radar.outcome import listing
from radar.result import floats, stack, strings

MAX_SLICES = 100
SCHEMA = (
    strings("task", "column", "value", "model")
    | floats("score", "low", "high")
    | {
        "items": pl.Int64,
        "leads": pl.Boolean,
        "outdone": pl.Boolean,
        "measure": pl.String,
        "note": pl.String,
    }
    | floats("least", "most")
)


def check(evidence: Evidence, by: Sequence[str]) -> None:
    """Refuse a name that is no extra column and no trait."""
    known = list(dict.fromkeys([*evidence.extras, "length", *traits.TRAITS]))
    for name in by:
        if name not in known:
            raise RadarError(
                f"There is no column {name!r} to slice by. `--by` (in Python, `by=`) takes one of "
                f"your extra columns or a trait of the text: {listing(known, 30)}."
            )


def of_scores(graded: Graded, by: Sequence[str]) -> pl.DataFrame:
    """Each model's corrected score in each slice. A model `leads` if no other surely beats it."""
    fit, v, task = graded.fit, graded.fit.verdicts, graded.task
    rows, parts = graded.repeats("row", "rater", "score"), []
    last = rows.select(pl.col("row").max().over("output_id", "rater")).to_series()
    at = last.replace_strict(graded.rows["row"], np.arange(len(v.score))).to_numpy()
    if not set(by) <= set(graded.evidence.extras):
        about = traits.of_scores(graded).drop(rows.columns, strict=False)
        rows = rows.hstack(about[v.output[at]])
    for labels, inside, tried in _slices(rows, by):
        if not inside.any():
            continue
        n = np.bincount(at, inside, len(v.score))
        score = np.bincount(at, inside * rows["score"].to_numpy(), len(n)) / np.maximum(n, 1)
        within = replace(v, live=n > 0, score=np.where(n > 0, score, v.score))
        entries = board.Board.of(replace(fit, verdicts=within))
        cells = board.best_first(board.cells(entries, task), task.lower_is_better)
        gaps = board.gaps(entries, cells["model"].to_list(), task.lower_is_better)
        table = cells.with_columns(*labels, **_standing(cells, gaps, tried))
        parts.append(table.with_columns(task=pl.lit(graded.name), measure=pl.lit("score")))
    return stack(SCHEMA, parts)


def of_comparisons(evidence: Evidence, name: str, by: Sequence[str]) -> pl.DataFrame:
    """Each model's rating in each slice, as its `score`. Each slice has a fit of its own."""
    evidence = evidence.only(name)
    rows, parts = evidence.comparisons, []
    if not set(by) <= set(evidence.extras):
        pairs = comparisons.described(evidence, traits.of_comparisons(evidence))
        keys = rows.select(comparisons.PAIR_KEY)
        about = keys.join(pairs, pairwise.PAIR, "left", maintain_order="left")
        rows = rows.hstack(about.drop(rows.columns, strict=False))
    for labels, inside, tried in _slices(rows, by):
        games = comparisons.contests(pairwise.settled(rows.filter(inside)).filter(~pl.col("human")))
        if len(games):
            ratings, gaps = comparisons.rate(games)
            items = (
                pairwise.both_sides(games).group_by(model="model_a").agg(items=pl.n_unique("item"))
            )
            table = ratings.join(items, "model", maintain_order="left").rename({"rating": "score"})
            table = table.with_columns(*labels, **_standing(table, gaps, tried))
            parts.append(table.with_columns(task=pl.lit(name), measure=pl.lit("rating")))
    return stack(SCHEMA, parts)


def _slices(rows: pl.DataFrame, by: Sequence[str]) -> Iterator[tuple[list[pl.Expr], Flags, int]]:
    """Each slice's labels and rows, and its column's number of slices.

    Rows with no value make a last slice, whose value is null.
    """
    for name in dict.fromkeys(by):
        if not rows[name].count():
            continue
        cut = traits.cut(rows[name], MAX_SLICES + 1)
        if len(cut.table) > MAX_SLICES:
            raise RadarError(
                f"The column {name!r} has {rows[name].n_unique():,} values, and `--by` (in Python, "
                f"`by=`) takes at most {MAX_SLICES}. Group them, or pick some with `--where`."
            )
        for k, labels in enumerate([*cut.table.to_dicts(), {}]):
            named = [pl.lit(value).alias(key) for key, value in {"column": name, **labels}.items()]
            yield named, np.asarray(cut.code == k), len(cut.table)


def _standing(models: pl.DataFrame, gaps: pl.DataFrame, slices: int) -> dict[str, pl.Expr]:
    """A model `leads` if it is unbeaten, which is null if that may be for want of tests or items.

    It is `outdone` if it is beaten even allowing for the number of slices (Bonferroni).
    """
    model = pl.col("model")
    leading, sure = model.is_in(leaders(models, gaps)), pl.col("p_adjusted") * slices < LEVEL
    return {
        "leads": pl.when(leading | model.is_in(beaten(gaps))).then(leading),
        "outdone": model.is_in(beaten(gaps.filter(sure))),
    }
