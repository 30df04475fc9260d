"""Batches: the versions of files that were imported or graded, and the rows that they hold."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from radar.result import strings
from radar.store import extras
from radar.store.database import Store, listed

BATCHES = pl.Schema(
    {"import_id": pl.Int64}
    | strings("name", "hash", "kind")
    | {"retracted": pl.Int64, "bare": pl.Boolean}
)


def name_of(path: str | Path, root: Path) -> str:
    """What a file's batches are called: its path from the workspace, or its whole path outside.

    Two folders' `results.csv` are two files. A link is known by its own name.
    """
    given = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100
    whole, home = given.parent.resolve() / given.name, root.resolve()
    inside = next((p.relative_to(home) for p in (given, whole) if p.is_relative_to(home)), whole)
    return inside.as_posix()


def history(store: Store) -> pl.DataFrame:
    """Every batch, oldest first. `retracted` numbers the command that retracted it, if one has.

    A `bare` batch is of format 1, whose names have no folder.
    """
    sql = """SELECT id, coalesce(name, file), hash, kind,
                 iif(id IN retracted,
                     (SELECT max(command) FROM retractions WHERE import_id = imports.id), NULL),
                 name IS NULL
             FROM imports ORDER BY id"""
    return store.frame(sql, BATCHES)


def is_retracted(store: Store, name: str, hashed: str) -> bool:
    """Whether this content was retracted, and has not been taken in under this name since."""
    same = history(store).filter(hash=hashed)
    own = same.filter(name=name)
    return bool(same.height and (own if own.height else same)["retracted"][-1])


def add(
    store: Store, kind: str, files: Iterable[tuple[str | None, str, Mapping[str, str]]]
) -> list[int]:
    """Record one command's files: each one's name (None for a frame), hash and own columns."""
    command = store.last_id("imports") + 1
    ids = []
    for number, (given, hashed, columns) in enumerate(files, command):
        name = given or f"frame-{number}"
        row = {"name": name, "file": Path(name).name, "hash": hashed}
        ids.append(
            store.insert("imports", **row, batch=command, kind=kind, columns=json.dumps(columns))
        )
    return ids


def add_listings(store: Store, kind: str, rows: pl.DataFrame) -> None:
    """Have the batches `import_id` hold the rows `row_id`; `cells` are their own columns."""
    if "cells" in rows:
        rows = rows.with_columns(extras_id=extras.ids(store, rows["cells"])).drop("cells")
    rows = rows.with_columns(pl.col(pl.Date).cast(pl.String), kind=pl.lit(kind))
    store.insert_frame("listings", rows)


def supersede(store: Store, kind: str, rows: pl.DataFrame) -> None:
    """The batches `by_id` correct the rows `row_id` that the batches `import_id` held."""
    corrected = rows.select("row_id", "import_id", "by_id").unique(maintain_order=True)
    store.insert_frame("superseded", corrected.with_columns(kind=pl.lit(kind)))


def outputs_of(store: Store, ids: Sequence[int]) -> list[int]:
    """The outputs that these batches had graded."""
    sql = """SELECT DISTINCT row_id FROM listings
             WHERE kind = 'outputs' AND import_id IN (SELECT value FROM json_each(?))"""
    return [output for (output,) in store.db.execute(sql, (listed(ids),))]


def corrected_by(store: Store, ids: Sequence[int]) -> list[int]:
    """The batches that held a row which one of these corrected."""
    sql = (
        "SELECT DISTINCT import_id FROM superseded WHERE by_id IN (SELECT value FROM json_each(?))"
    )
    return [batch for (batch,) in store.db.execute(sql, (listed(ids),))]


def retract(store: Store, ids: Sequence[int], *, undo: bool) -> None:
    command = store.last_id("retractions") + 1
    for batch in ids:
        store.insert("retractions", command=command, import_id=batch, undone=undo)


def anchors_aside(store: Store) -> int:
    """How many anchors have left with a retracted file."""
    sql = """SELECT count(*) FROM anchors
             WHERE output_id IN (SELECT row_id FROM outputs_aside WHERE state = 'retracted')"""
    return int(store.value(sql))


def live_aside(store: Store) -> pl.DataFrame:
    """`verdicts_aside` that were once published, each with whether it is a person's `label`."""
    sql = " UNION ALL ".join(
        f"""SELECT kind, id, judge_mode = 'human' FROM aside CROSS JOIN {kind} ON id = row_id
            WHERE kind = '{kind}' AND purpose = 'live'"""
        for kind in ("gradings", "comparisons")
    )
    return store.frame(sql, {"kind": pl.String, "row_id": pl.Int64, "label": pl.Boolean})


def verdicts_aside(store: Store) -> pl.DataFrame:
    """The `kind` and `row_id` of each verdict that counts nowhere."""
    return store.columns("aside", {"kind": pl.String, "row_id": pl.Int64})
