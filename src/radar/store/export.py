"""The tables that `radar export` gives: one query each, in `exports/`.

A column aliased "name:bool" or "name:json" is converted, and ":extras" holds the users' columns.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from radar.errors import RadarError, nearest
from radar.evidence.columns import EXTRA
from radar.secrets import scrub
from radar.store import extras
from radar.store.database import Store

QUERIES = Path(__file__).parent / "exports"
BATCH_ROWS = 10_000
# What `import` takes for radar's own columns in any export.
_BOOKKEEPING = {"call", "file", "file_hash", "input_key", "rubric"}

_CONVERSIONS: dict[str, Callable[[Any], Any]] = {"bool": bool, "json": json.loads}


def query(table: str) -> str:
    known = {path.stem: path for path in QUERIES.glob("*.sql")}
    if table not in known:
        raise RadarError(f"There is no table '{table}' to export. {nearest(table, known)}")
    return known[table].read_text(encoding="utf-8")


def records(store: Store, sql: str) -> Iterator[dict[str, Any]]:
    """Row by row. An own column with one of the table's names gets the prefix `extra_`."""
    for aliases, batch, own in _batches(store, sql):
        names, _, kinds = zip(*(alias.partition(":") for alias in aliases), strict=True)
        converted = [(n, _CONVERSIONS[kind]) for n, kind in zip(names, kinds, strict=True) if kind]
        for row, more in zip(batch, own.to_dicts() or [{}] * len(batch), strict=True):
            record = dict(zip(names, row, strict=True))
            for name, convert in converted:
                record[name] = None if record[name] is None else convert(record[name])
            yield record | more


def frames(store: Store, sql: str) -> Iterator[pl.DataFrame]:
    """The same in frames, of which there is at least one. JSON stays text."""
    for aliases, batch, own in _batches(store, sql):
        rows = pl.DataFrame(batch, aliases, orient="row", infer_schema_length=None)
        rows = rows.with_columns(pl.col("^.*:bool$").cast(pl.Boolean))
        yield rows.rename(lambda alias: alias.partition(":")[0]).hstack(own.get_columns())


def _batches(
    store: Store, sql: str
) -> Iterator[tuple[list[str], Sequence[Sequence[Any]], pl.DataFrame]]:
    """The aliases, some rows with their secrets masked, and those rows' own columns."""
    kinds = extras.types(store)
    cursor = store.db.execute(sql)
    aliases = [column[0] for column in cursor.description if column[0] != ":extras"]
    taken = {alias.partition(":")[0] for alias in aliases} | _BOOKKEEPING
    names = {EXTRA + name: f"extra_{name}" if name in taken else name for name in kinds}
    while True:
        batch = [
            [scrub(cell) if isinstance(cell, str) else cell for cell in row]
            for row in cursor.fetchmany(BATCH_ROWS)
        ]
        own = pl.DataFrame()
        if len(aliases) < len(cursor.description):
            cells = pl.Series([row.pop() for row in batch], dtype=pl.String)
            own = pl.DataFrame(extras.unpacked(cells, kinds)).rename(names)
        yield aliases, batch, own
        if len(batch) < BATCH_ROWS:
            return
