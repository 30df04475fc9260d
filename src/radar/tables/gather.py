"""One or more tables, read into rows that know their task and output. `read` and `import` share it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from radar.errors import RadarError, nearest
from radar.models import Model
from radar.tables import files, identity, names, verdicts
from radar.tables.columns import Layout, arrange
from radar.tables.scales import Rubric, Scales


@dataclass(frozen=True)
class Gathered:
    """Every verdict has its `source`, an index into `sources`."""

    sources: list[str]
    gradings: pl.DataFrame
    comparisons: pl.DataFrame
    texts: pl.DataFrame
    rubrics: list[Rubric]
    notes: list[str]


def load(
    table: Any, layout: Layout, *, kind: str | None = None, labelled_as: str | None = None
) -> tuple[list[str], dict[str, pl.DataFrame], list[str]]:
    """The tables' names, their typed rows by kind, and how they were read."""
    given = list(table) if isinstance(table, list | tuple) else [table]
    if not given:
        raise RadarError("Name at least one file to read.")
    if isinstance(given[0], dict):
        given = [pl.DataFrame(given, infer_schema_length=None, strict=False)]
    sources, notes, headers = [], [], []
    parts = {name: [_nothing(name)] for name in ("gradings", "comparisons", "outputs")}
    for n, one in enumerate(given):
        is_path = isinstance(one, str | os.PathLike)
        sources.append(Path(one).name if is_path else "the table")
        rows = files.read_table(one) if is_path else files.as_text(one)
        headers += rows.columns
        with _about(sources[-1]):
            found, rows, how = arrange(rows, layout, kind)
            rows, remarks = verdicts.typed(found, rows, labelled_as)
        parts[found].append(rows.with_columns(source=pl.lit(n, pl.Int32)))
        notes.append(" ".join([f"Read {sources[-1]} as {how}", *remarks]))
    for name, header in (layout.columns or {}).items():
        if names.plain(header) not in map(names.plain, headers):
            raise RadarError(
                f"--column {name}={header}: no such column. {nearest(header, set(headers))}"
            )
    return sources, {name: pl.concat(frames[1:] or frames) for name, frames in parts.items()}, notes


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
    ids = outputs.identify(pl.concat(claims[:3]), claims[3].drop_nulls("hash"))
    n, m = gradings.height, comparisons.height

    def exact(*claimed: pl.DataFrame) -> pl.Series:
        return (
            pl.concat(claimed)
            .select(pl.any_horizontal(pl.col("output_key", "hash").is_not_null()))
            .to_series()
        )

    gradings = gradings.with_columns(output_id=ids[:n], exact=exact(claims[0]))
    comparisons = comparisons.with_columns(
        output_a=ids[n : n + m], output_b=ids[n + m :], exact=exact(claims[1])
    )
    return Gathered(
        sources,
        gradings.drop(*names.TEXTS, "output_key"),
        comparisons.drop(*names.PROMPT, "output_key_a", "output_key_b"),
        pl.concat(texts).unique("hash", maintain_order=True),
        list({r.hash: r for r in (*compared, *rubrics)}.values()),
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


@contextmanager
def _about(source: str) -> Iterator[None]:
    try:
        yield
    except RadarError as error:
        raise RadarError(f"{source}: {error}") from None


def _nothing(kind: str) -> pl.DataFrame:
    """No rows, with the columns that rows of this kind have."""
    empty = pl.DataFrame(schema=dict.fromkeys(names.COLUMNS[kind], pl.String))
    return verdicts.typed(kind, empty, None)[0].with_columns(source=pl.lit(0, pl.Int32))


def _claims(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """What each row says of its output, and the texts that the rows hold."""
    hashes, texts = identity.hashed(rows)
    label = pl.col("judge_mode").is_in(verdicts.LABELS)
    return rows.with_columns(hash=hashes, label=label).select(identity.CLAIM), texts
