"""Outputs, with their texts, inputs and own columns."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from radar.evidence.columns import EXTRA, IDS, TEXT_FIELDS, TEXTS, plain_id
from radar.hashing import digest
from radar.result import strings
from radar.secrets import scrub
from radar.store import extras
from radar.store.database import Store, listed

_FACTS = ("cluster", "model_lab")

#: `key` tells an output from others with its ids where its text's `hash` does not. `asked` and
#: `question` are as in the table `output_inputs`.
OUTPUTS = pl.Schema(
    {"output_id": pl.Int64} | strings(*IDS, "key", "hash", "asked", "question", *_FACTS)
)

_WHOLE = f"SELECT id, {', '.join(OUTPUTS.names()[1:])} FROM whole_outputs"
_AMONG = "IN (SELECT value FROM json_each(?))"


def text_hash(row: Mapping[str, Any]) -> str:
    """Covers all that a judge is shown, so a changed context is a new output too."""
    return digest(*(row.get(name) or None for name in TEXT_FIELDS))[:32]


def add_outputs(store: Store, rows: Iterable[Mapping[str, Any]]) -> list[int]:
    """The id of each output that comes from no file, added if it is new.

    A row has `task`, `item`, `model` and `output`, and may have `input`, `context`, `reference`,
    `cluster`, `model_lab` and any `extra:<name>`.
    """
    find = """SELECT id FROM outputs INDEXED BY outputs_by_ids JOIN output_texts ON output_id = id
              WHERE item = ? AND model = ? AND task = ? AND hash = ? AND extras_id IS ?"""
    ids = []
    with store.transaction():
        for row in rows:
            hashed, cells = text_hash(row), extras.cells_of(row)
            own = cells and extras.add(store, cells)
            output = store.value(find, (row["item"], row["model"], row["task"], hashed, own))
            if output is None:
                _add_text(store, hashed, *(row.get(name) for name in TEXT_FIELDS))
                fields = {name: row.get(name) for name in (*IDS, *_FACTS)}
                output = store.insert("outputs", **fields, extras_id=own)
                store.insert("output_texts", output_id=output, hash=hashed)
            ids.append(output)
    return ids


def add_changed(store: Store, now: pl.DataFrame, before: pl.DataFrame, texts: pl.DataFrame) -> None:
    """Store the outputs, texts and inputs that `now` has beyond `before`."""

    def gained(column: str) -> pl.DataFrame:
        return now.drop_nulls(column).join(before.drop_nulls(column), "output_id", "anti")

    # An output that comes with its text needs no key.
    key = pl.when(pl.col("key").ne_missing("t" + pl.col("hash"))).then("key")
    store.insert_frame("outputs", gained("output_id").select(*IDS, key, *_FACTS, id="output_id"))
    texted = gained("hash").select("output_id", "hash")
    add_texts(store, texts.join(texted, "hash", "semi"))
    store.insert_frame("output_texts", texted)
    store.insert_frame("output_inputs", gained("asked").select("output_id", "asked", "question"))


def add_texts(store: Store, texts: pl.DataFrame) -> None:
    for row in texts.select("hash", *TEXT_FIELDS).iter_rows():
        _add_text(store, *row)


def _add_text(store: Store, hashed: str, *parts: str | None) -> None:
    sql = "INSERT INTO texts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    store.db.execute(sql, (hashed, *(part and scrub(part) for part in parts)))


def attached_by(store: Store, batches: Sequence[int]) -> pl.Series:
    """The outputs that have their texts from these batches, and had none before."""
    rows = f"given WHERE hash IS NOT NULL AND import_id {_AMONG}"
    return store.columns(rows, {"row_id": pl.Int64}, (listed(batches),)).to_series()


def text_of(store: Store, output_id: int) -> dict[str, Any]:
    """All that a prompt may show of an output that has a text: ids, texts and `extra:<name>`."""
    sql = """SELECT o.id AS output_id, task, item, model, cluster, input, output, context,
                 reference, cells
             FROM whole_outputs o CROSS JOIN texts USING (hash)
             LEFT JOIN extras ON extras.id = extras_id WHERE o.id = ?"""
    row = next(store.rows(sql, (output_id,)))
    own = json.loads(row.pop("cells") or "{}")
    return row | {EXTRA + name: value for name, value in own.items()}


def texts(store: Store, ids: Sequence[int]) -> pl.DataFrame:
    sql = f"""SELECT id, input, output, context, reference
              FROM whole_outputs CROSS JOIN texts USING (hash) WHERE id {_AMONG}"""
    return store.frame(sql, TEXTS, (listed(ids),))


def with_text(store: Store) -> pl.Series:
    """The ids of the outputs that a judge can be shown."""
    return store.columns("whole_outputs WHERE hash IS NOT NULL", {"id": pl.Int64}).to_series()


def keyed(outputs: pl.DataFrame) -> pl.DataFrame:
    """OUTPUTS rows with the `output_key` and `input_key` that an export gives them."""
    return outputs.with_columns(
        output_key=pl.coalesce("key", "t" + pl.col("hash"), pl.lit("u")),
        input_key=pl.format("i{}-{}", "asked", "question"),
    )


def keys(store: Store, ids: Sequence[int]) -> pl.DataFrame:
    return keyed(store.frame(f"{_WHOLE} WHERE id {_AMONG}", OUTPUTS, (listed(ids),)))


def of_items(store: Store, items: pl.Series) -> pl.DataFrame:
    """The outputs of these items, in any task. Format 1 may hold the item `7` as `7.0`."""
    spelled = listed(pl.concat([items, items + ".0"]))
    found = store.frame(f"{_WHOLE} WHERE item {_AMONG} ORDER BY id", OUTPUTS, (spelled,))
    return found.with_columns(plain_id(pl.col("item")))


def of_tasks(store: Store, tasks: Sequence[str], own: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """What statistics need of these tasks' outputs, with their `own` columns."""
    schema = {"id": pl.Int64} | strings(*IDS, *_FACTS, "question")
    schema |= {"extras_id": pl.Int64} if own else {}
    found = store.columns(f"whole_outputs WHERE task {_AMONG}", schema, (listed(tasks),))
    found = extras.attached(store, found, own) if own else found
    return found.rename({"id": "output_id"}).sort("output_id")
