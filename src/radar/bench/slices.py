"""Each model's score or rating in each slice of a task, and which models lead there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from radar.bench import board, comparisons, pairwise
from radar.bench.graded import Graded
from radar.bench.intervals import LEVEL, Flags
from radar.bench.standings import Standings
from radar.errors import RadarError
from radar.evidence import Evidence
from radar.explore import traits
from radar.outcome import listing

MAX_SLICES = 100


def check_slices(evidence: Evidence, by: Sequence[str]) -> None:
    """Refuse a name that is no extra column, no trait and not `run`."""
    known = list(dict.fromkeys([*evidence.extras, "run", "length", *traits.TRAITS]))
    for name in by:
        if name not in known:
            raise RadarError(
                f"There is no column {name!r} to slice by. `--by` (in Python, `by=`) takes one of "
                f"your extra columns or a trait of the text: {listing(known, 30)}."
            )


def score_slices(graded: Graded, by: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Each model's corrected score in each slice. Judges are corrected once for the task."""
    fit, v = graded.fit, graded.fit.verdicts
    rows = graded.repeats("row", "rater", "score")
    last = rows.select(pl.col("row").max().over("output_id", "rater")).to_series()
    at = last.replace_strict(graded.rows["row"], np.arange(len(v.score))).to_numpy()
    if not set(by) <= set(rows.columns):
        about = traits.of_scores(graded).drop(rows.columns, strict=False)
        rows = rows.hstack(about[v.output[at]])
    for labels, inside, tried in _slices(rows, by):
        if not inside.any():
            continue
        n = np.bincount(at, inside, len(v.score))
        score = np.bincount(at, inside * rows["score"].to_numpy(), len(n)) / np.maximum(n, 1)
        within = replace(v, live=n > 0, score=np.where(n > 0, score, v.score))
        part = replace(graded, fit=replace(fit, verdicts=within))
        yield _table(Standings.of_judges(part), labels, tried)


def rating_slices(evidence: Evidence, task: str, by: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Each model's rating in each slice, as its `score`. Each slice has a fit of its own."""
    rows = evidence.comparisons
    if not set(by) <= set(rows.columns):
        pairs = comparisons.described(evidence, traits.of_comparisons(evidence))
        keys = rows.select(comparisons.PAIR_KEY)
        about = keys.join(pairs, pairwise.PAIR, "left", maintain_order="left")
        rows = rows.hstack(about.drop(rows.columns, strict=False))
    for labels, inside, tried in _slices(rows, by):
        games = comparisons.contests(pairwise.settled(rows.filter(inside)).filter(~pl.col("human")))
        if len(games):
            yield _table(Standings.of_games(task, games), labels, tried)


def _slices(rows: pl.DataFrame, by: Sequence[str]) -> Iterator[tuple[list[pl.Expr], Flags, int]]:
    """Each slice's labels and rows, and its column's number of slices.

    Rows with no value make a last slice, whose value is null.
    """
    for name in dict.fromkeys(by):
        if name not in rows or not rows[name].count():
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


def _table(standings: Standings, labels: list[pl.Expr], slices: int) -> pl.DataFrame:
    """`leads` is null for a model with too little data to take part.

    A model is `outdone` if it is beaten even allowing for the number of slices (Bonferroni).
    """
    sure = standings.gaps.filter(pl.col("p_adjusted") * slices < LEVEL).drop_nulls("better")
    return standings.scores.with_columns(
        *labels,
        measure=pl.lit(standings.measure),
        leads=pl.when(pl.col("chance").is_not_null()).then("leads"),
        outdone=pl.col("model").is_in(sure.select(board.WORSE).to_series().implode()),
    )
