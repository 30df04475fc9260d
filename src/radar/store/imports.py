"""What an import must know of the store, and writing what it brings in bulk."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from radar.store.database import Store
from radar.store.outputs import TEXT_FIELDS

_OUTPUT = ("task", "item", "model", "key", "hash", "cluster", "model_lab")
_VERDICT = {
    "task_id": pl.Int64,
    "judge_id": pl.Int64,
    "date": pl.Date,
    "purpose": pl.String,
}
_OWN = {
    "gradings": {"output_id": pl.Int64, "route": pl.String, "score": pl.Float64},
    "comparisons": {"output_a": pl.Int64, "output_b": pl.Int64, "winner": pl.String},
}


def tasks(store: Store) -> list[dict[str, Any]]:
    """Every version of every task, oldest first, and whether it has `live` verdicts."""
    live = "EXISTS (SELECT 1 FROM {} WHERE task_id = tasks.id AND purpose = 'live')"
    either = " OR ".join(map(live.format, _OWN))
    return list(store.rows(f"SELECT *, {either} AS live FROM tasks ORDER BY id"))


def outputs(store: Store, ids: Sequence[int] | None = None) -> pl.DataFrame:
    """These outputs, or all, each with the hash of its text."""
    sql = f"SELECT id, {', '.join(_OUTPUT)} FROM outputs LEFT JOIN output_texts ON output_id = id"
    schema = {"output_id": pl.Int64} | dict.fromkeys(_OUTPUT, pl.String)
    if ids is None:
        return store.frame(f"{sql} ORDER BY id", schema)
    wanted = "WHERE id IN (SELECT value FROM json_each(?))"
    return store.frame(f"{sql} {wanted}", schema, (json.dumps(list(ids)),))


def days(store: Store) -> pl.DataFrame:
    """The days on which judges met each output that its text identifies."""
    judged = """SELECT {0}, date FROM {1} JOIN outputs ON outputs.id = {0}
                WHERE key IS NULL AND date IS NOT NULL AND purpose = 'live'
                  AND judge_mode NOT IN ('human', 'model_labelled')"""
    sides = (("output_id", "gradings"), ("output_a", "comparisons"), ("output_b", "comparisons"))
    sql = " UNION ".join(judged.format(*side) for side in sides)
    return store.frame(sql, {"output_id": pl.Int64, "date": pl.Date})


def verdicts(store: Store, table: str, judges: Iterable[str]) -> pl.DataFrame:
    """What judges of these names have said in `gradings` or `comparisons`, and still stands."""
    named = "FROM judges WHERE name IN (SELECT value FROM json_each(?))"
    arguments = (json.dumps(list(judges)),)
    who = {"judge_id": pl.Int64} | dict.fromkeys(
        ("judge", "judge_version", "judge_mode"), pl.String
    )
    known = store.frame(f"SELECT id, name, version, mode {named}", who, arguments)
    schema = {"id": pl.Int64, "import_id": pl.Int64} | _VERDICT | _OWN[table]
    sql = f"""SELECT {", ".join(schema)} FROM {table} WHERE judge_id IN (SELECT id {named})
              AND id NOT IN (SELECT verdict_id FROM replaced WHERE kind = '{table}')"""
    return store.frame(sql, schema, arguments).join(known, "judge_id")


def last_id(store: Store, table: str) -> int:
    return int(store.value(f"SELECT coalesce(max(id), 0) FROM {table}"))


def replace(store: Store, table: str, ids: pl.Series) -> None:
    """Set verdicts aside, on the word of the latest import."""
    rows = ids.to_frame("verdict_id").with_columns(
        kind=pl.lit(table), import_id=last_id(store, "imports")
    )
    store.insert_frame("replaced", rows)


def mode_of(store: Store, judge: int) -> str:
    return str(store.value("SELECT mode FROM judges WHERE id = ?", (judge,)))


def add_files(store: Store, files: Iterable[tuple[str, str]]) -> list[int]:
    """Record the name and hash of each file of one import."""
    batch = last_id(store, "imports") + 1
    return [store.insert("imports", file=name, hash=hashed, batch=batch) for name, hashed in files]


def add_outputs(store: Store, new: pl.DataFrame, texted: pl.DataFrame, texts: pl.DataFrame) -> None:
    """Add the `new` outputs, and give the `texted` ones the texts that their hashes name."""
    # An output that comes with its text needs no key.
    key = pl.when(pl.col("key").ne_missing("t" + pl.col("hash"))).then("key")
    columns = ("task", "item", "model", key, "cluster", "model_lab")
    store.insert_frame("outputs", new.select(*columns, id="output_id"))
    used = texts.join(texted, "hash", "semi").select("hash", *TEXT_FIELDS)
    sql = "INSERT INTO texts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    store.db.executemany(sql, used.iter_rows())
    store.insert_frame("output_texts", texted.select("output_id", "hash"))


def add_verdicts(store: Store, table: str, rows: pl.DataFrame) -> None:
    start = last_id(store, table) + 1
    rows = rows.with_columns(
        pl.col("date").cast(pl.String), id=pl.int_range(start, start + pl.len())
    )
    columns = ["id", *_VERDICT, *_OWN[table], "judge_mode", "u_reason", "import_id"]
    if table == "comparisons":
        store.insert_frame(table, rows.select(*columns, "reason"))
    else:
        store.insert_frame(table, rows.select(columns))
        store.insert_frame("reasons", rows.select("reason", grading_id="id").drop_nulls())


def task_of(store: Store, grading: int) -> dict[str, Any]:
    """The version of the task that a grading was given under."""
    sql = "SELECT * FROM tasks WHERE id = (SELECT task_id FROM gradings WHERE id = ?)"
    return next(store.rows(sql, (grading,)))
