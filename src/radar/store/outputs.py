"""Outputs and their texts."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from radar.evidence import TEXTS
from radar.hashing import digest
from radar.store.database import Store

TEXT_FIELDS = ("input", "output", "context", "reference")

_TEXTS = """SELECT output_id, input, output, context, reference
            FROM output_texts JOIN texts USING (hash)"""


def text_hash(row: Mapping[str, Any]) -> str:
    """Covers all that a judge is shown, so a changed context is a new output too."""
    return digest(*(row.get(name) or None for name in TEXT_FIELDS))[:32]


def add_text(store: Store, row: Mapping[str, Any]) -> str:
    hashed = text_hash(row)
    values = (hashed, *(row.get(name) for name in TEXT_FIELDS))
    store.db.execute("INSERT INTO texts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", values)
    return hashed


def add_outputs(store: Store, rows: Iterable[Mapping[str, Any]]) -> list[int]:
    """The id of each output, added if it is new.

    A row has `task`, `item`, `model` and `output`, and may have `input`, `context`, `reference`,
    `cluster` and `model_lab`.
    """
    find = """SELECT id FROM outputs JOIN output_texts ON output_id = id
              WHERE item = ? AND model = ? AND task = ? AND hash = ?"""
    ids = []
    with store.transaction():
        for row in rows:
            hashed = add_text(store, row)
            output = store.value(find, (row["item"], row["model"], row["task"], hashed))
            if output is None:
                fields = ("task", "item", "model", "cluster", "model_lab")
                output = store.insert("outputs", **{name: row.get(name) for name in fields})
                store.insert("output_texts", output_id=output, hash=hashed)
            ids.append(output)
    return ids


def text_of(store: Store, output_id: int) -> dict[str, Any]:
    """The texts of an output that has them."""
    return next(store.rows(f"{_TEXTS} WHERE output_id = ?", (output_id,)))


def texts(store: Store, ids: Sequence[int]) -> pl.DataFrame:
    sql = f"{_TEXTS} WHERE output_id IN (SELECT value FROM json_each(?))"
    return store.frame(sql, TEXTS, (json.dumps(list(ids)),))


def with_text(store: Store) -> pl.Series:
    """The ids of the outputs that a judge can be shown."""
    return store.frame("SELECT output_id FROM output_texts", {"output_id": pl.Int64}).to_series()
