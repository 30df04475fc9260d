"""The users' own columns, kept as one JSON object of texts a row, and typed by their batches."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from radar.evidence.columns import EXTRA
from radar.secrets import scrub
from radar.store.database import Store, listed

# From the narrowest, so that of a column's types in several files the last holds them all.
TYPES: dict[str, pl.DataType] = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "text": pl.String(),
}


def types_of(rows: pl.DataFrame) -> dict[str, str]:
    """The names and types of the own columns that hold something."""
    return {
        c.name.removeprefix(EXTRA): next((n for n, t in TYPES.items() if c.dtype == t), "text")
        for c in rows.select(pl.selectors.starts_with(EXTRA))
        if c.count()
    }


def types(store: Store) -> dict[str, pl.DataType]:
    """The own columns of the batches that are not retracted, in the order met."""
    sql = """SELECT key, value FROM imports, json_each(columns)
             WHERE imports.id NOT IN retracted ORDER BY imports.id"""
    found: dict[str, str] = {}
    for name, kind in store.db.execute(sql):
        found[name] = max(kind, found.get(name, kind), key=list(TYPES).index)
    return {name: TYPES[kind] for name, kind in found.items()}


def cells_of(row: Mapping[str, Any]) -> str | None:
    """A row's own columns as they are stored; None if it has none."""
    own = {
        name.removeprefix(EXTRA): scrub(str(value))
        for name, value in row.items()
        if name.startswith(EXTRA) and value is not None
    }
    return json.dumps(own, sort_keys=True, ensure_ascii=False) if own else None


def packed(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with a column `cells`, which holds each row's `cells_of`."""
    if not (names := [name for name in rows.columns if name.startswith(EXTRA)]):
        return rows.with_columns(cells=pl.lit(None, pl.String))
    distinct = rows.select(names).unique()
    cells = pl.Series(map(cells_of, distinct.iter_rows(named=True)), dtype=pl.String)
    distinct = distinct.with_columns(cells=cells)
    return rows.join(distinct, names, "left", nulls_equal=True, maintain_order="left")


def unpacked(cells: pl.Series, kinds: Mapping[str, pl.DataType]) -> list[pl.Series]:
    """The typed `extra:<name>` columns that stored cells hold."""
    if not kinds:
        return []
    texts = cells.cast(pl.String).str.json_decode(pl.Struct(dict.fromkeys(kinds, pl.String)))
    return [
        column.cast(kinds[column.name], strict=False).alias(EXTRA + column.name)
        for column in texts.struct.unnest()
    ]


def ids(store: Store, cells: pl.Series) -> pl.Series:
    """The id of each row's cells, added if they are new."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    found = pl.Series([add(store, one) for one in distinct], dtype=pl.Int64)
    return cells.replace_strict(distinct, found, default=None, return_dtype=pl.Int64)


def add(store: Store, cells: str) -> int:
    known: int | None = store.value("SELECT id FROM extras WHERE cells = ?", (cells,))
    return known or store.insert("extras", cells=cells)


def attached(store: Store, rows: pl.DataFrame, kinds: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """`rows` with their own columns in place of their `extras_id`."""
    sql = "SELECT id, cells FROM extras WHERE id IN (SELECT value FROM json_each(?))"
    wanted = listed(rows["extras_id"].unique())
    found = store.frame(sql, {"extras_id": pl.Int64, "cells": pl.String}, (wanted,))
    found = found.with_columns(unpacked(found["cells"], kinds)).drop("cells")
    return rows.join(found, "extras_id", "left", maintain_order="left").drop("extras_id")
