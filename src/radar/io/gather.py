"""Tables read into rows that know their task and output, for `read` and `import` alike."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from radar.io import identity, loading, names, verdicts
from radar.io.columns import Layout
from radar.io.scales import Rubric, Scales
from radar.models import Model
from radar.outcome import Doubt, count, listing


@dataclass(frozen=True)
class Gathered:
    """A verdict's `source` is an index into `sources`: the path of a file, or None for a frame."""

    sources: list[Path | None]
    gradings: pl.DataFrame
    comparisons: pl.DataFrame
    texts: pl.DataFrame
    rubrics: list[Rubric]
    notes: list[str]

    @property
    def name(self) -> str:
        return listing(map(_name, self.sources), 3)


def load(
    table: Any, layout: Layout, *, kind: str | None = None, labelled_as: str | None = None
) -> tuple[list[Path | None], dict[str, pl.DataFrame], list[str]]:
    """The tables' paths, their typed rows by kind, and how they were read."""
    loaded = loading.load(table, layout, kind=kind, labelled_as=labelled_as)
    parts = {name: [_nothing(name)] for name in ("gradings", "comparisons", "outputs")}
    for n, one in enumerate(loaded):
        parts[one.kind].append(one.rows.with_columns(source=pl.lit(n, pl.Int32)))
    rows = {name: pl.concat(f[1:] or f, how="diagonal_relaxed") for name, f in parts.items()}
    return [one.path for one in loaded], rows, [note for one in loaded for note in one.notes]


def gather(
    table: Any,
    layout: Layout,
    scales: Scales,
    outputs: identity.Outputs,
    labelled_as: str | None = None,
) -> Gathered:
    """Read tables. `outputs` gains the outputs and texts that they bring."""
    sources, parts, notes = load(table, layout, labelled_as=labelled_as)
    gradings, rubrics, remarks = scales.settle(parts.pop("gradings"))
    comparisons, compared, _ = replace(scales, stored=[*scales.stored, *rubrics]).settle(
        parts["comparisons"]
    )
    sides = [comparisons.rename({v: k for k, v in side.items()}) for side in names.SIDES.values()]
    listed = parts["outputs"].with_columns(judge_mode=pl.lit(None, pl.String))
    claims, texts = zip(*map(_claims, (gradings, *sides, listed)), strict=True)
    placed = outputs.identify(pl.concat(claims[:3]), claims[3].drop_nulls("hash"))
    n, m = gradings.height, comparisons.height
    a, b = placed[n : n + m], placed[n + m :]
    gradings = gradings.with_columns(placed[:n]).drop(*names.TEXTS, "output_key")
    comparisons = comparisons.with_columns(
        output_a=a["output_id"], output_b=b["output_id"], pinned=a["pinned"] | b["pinned"]
    )
    gradings, comparisons = _once(gradings, notes), _once(comparisons, notes)
    if repeats := _repeats(gradings) + _repeats(comparisons):
        remarks.append(
            Doubt(
                f"Averaged {count(repeats, 'repeat')} of one judge on one task, item and model. If "
                "another column tells them apart, name it, as in --column task=COLUMN; if their "
                "files do, pass --set task={file}, or the same for model or judge."
            )
        )
    return Gathered(
        sources,
        gradings,
        comparisons,
        pl.concat(texts).unique("hash", maintain_order=True),
        list({r.hash: r for r in (*rubrics, *compared)}.values()),
        [*notes, *remarks],
    )


def judges_of(found: Gathered, models: Mapping[str, Model]) -> pl.DataFrame:
    """One row for each version of each judge, in the order met."""
    keys, facts = ("judge", "judge_version", "judge_mode"), ("judge_lab", "judge_model")
    ids = {name: model.id for name, model in models.items()}
    configured = pl.col("judge").replace_strict(ids, default=None, return_dtype=pl.String)
    return (
        pl.concat(rows.select(*keys, *facts) for rows in (found.gradings, found.comparisons))
        .group_by(keys, maintain_order=True)
        .agg(pl.col(facts).first(ignore_nulls=True))
        .with_columns(pl.col("judge_model").fill_null(configured))
    )


def subject(*about: str | pl.Expr) -> pl.Expr:
    """Equal for one judge's verdicts of one date `about` the same thing, whatever they say."""
    labelled = pl.when(pl.col("judge_mode").is_in(verdicts.LABELS)).then("judge_mode")
    return pl.struct("judge", "date", "purpose", *about, verdicts.bare_version(), labelled).hash()


def answered(rows: pl.DataFrame) -> pl.Expr:
    """Whether a verdict is neither U nor a picked label, which has a rule of its own."""
    if "score" in rows:
        return pl.col("score").is_not_null() & (pl.col("route") != "picked")
    return pl.col("winner").is_not_null()


def fingerprints(rows: pl.DataFrame, *about: str) -> pl.Series:
    """Equal for equal verdicts `about` the same thing; a repeat within a `source` is another."""
    said = [pl.col("score"), pl.col("route") == "picked"] if "score" in rows else [pl.col("winner")]
    same = rows.select("source", same=subject(*about, *said))
    nth = pl.col("same").cum_count().over("source", "same").alias("nth")
    return same.select(pl.struct("same", nth).hash()).to_series()


def _once(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Files that overlap count what they share once, as they would if imported one by one."""
    if rows["source"].n_unique() < 2:
        return rows
    first = fingerprints(rows, *_graded(rows)).is_first_distinct()
    if again := int((~first).sum()):
        notes.append(f"Counted once {count(again, 'verdict')} that several files hold.")
    return rows.filter(first)


def _repeats(rows: pl.DataFrame) -> int:
    subjects = rows.select(subject(*_graded(rows)).filter(answered(rows))).to_series()
    return len(subjects) - subjects.n_unique()


def _graded(rows: pl.DataFrame) -> tuple[str, ...]:
    return "task_version", *(("output_id",) if "score" in rows else ("output_a", "output_b"))


def _name(source: Path | None) -> str:
    return source.name if source else "the table"


def _nothing(kind: str) -> pl.DataFrame:
    return loading.nothing(kind).with_columns(source=pl.lit(0, pl.Int32))


def _claims(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """What each row says of its output, and the texts that the rows hold."""
    hashes, texts = identity.hashed(rows)
    label = pl.col("judge_mode").is_in(verdicts.LABELS)
    return rows.with_columns(hash=hashes, label=label).select(identity.CLAIM), texts
