"""The store's tables, as frames, files or lines of JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import overload

import polars as pl

from radar.errors import RadarError
from radar.read.writing import write_table
from radar.store import Store
from radar.store.export import frames, query, records
from radar.workspace import Workspace


@overload
def export(table: str, *, workspace: str | Path | None = None) -> pl.DataFrame: ...
@overload
def export(table: str, *, to: str | Path, workspace: str | Path | None = None) -> Path | None: ...
def export(
    table: str, *, to: str | Path | None = None, workspace: str | Path | None = None
) -> pl.DataFrame | Path | None:
    """One of the store's tables, such as "gradings", "outputs", "calls" or "batches", as a frame.

    With `to`, it is written to that .csv, .tsv, .xlsx, .parquet or .jsonl file, whose path is
    returned. Where there is no store, no file is written, and None is returned.
    """
    home, sql = Workspace(workspace), query(table)
    path = None if to is None else Path(to).expanduser()
    if path and path.resolve() == home.store_path.resolve():
        raise RadarError(f"{path} is the store itself. Name another file.")
    with _opened(home) as store:
        parts = frames(store, sql)
        if path is None:
            return pl.concat(parts, how="vertical_relaxed").cast({pl.Null: pl.String})
        if store.path is None:
            return None
        write_table(parts, path)
        return path


def json_lines(table: str) -> Iterator[str]:
    sql = query(table)
    with _opened(Workspace()) as store:
        yield from (json.dumps(record) + "\n" for record in records(store, sql))


@contextmanager
def _opened(home: Workspace) -> Iterator[Store]:
    # Reading models.yaml tells the scrubber its secrets. A broken one must not lock the data in.
    with suppress(RadarError):
        home.models()
    with home.store(create=False) as store, store.snapshot():
        yield store
