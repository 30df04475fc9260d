"""The tables that `radar export` gives: one query each, in `exports/`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from radar.errors import RadarError, nearest
from radar.store.database import Store

QUERIES = Path(__file__).parent / "exports"
BATCH_ROWS = 10_000

_CONVERSIONS: dict[str, Callable[[Any], Any]] = {"bool": bool, "json": json.loads}


def query(table: str) -> str:
    known = {path.stem: path for path in QUERIES.glob("*.sql")}
    if table not in known:
        raise RadarError(f"There is no table '{table}' to export. {nearest(table, known)}")
    return known[table].read_text(encoding="utf-8")


def records(store: Store, sql: str) -> Iterator[dict[str, Any]]:
    """Row by row. A column aliased "name:bool" or "name:json" is converted."""
    cursor = store.db.execute(sql)
    names, _, kinds = zip(*(column[0].partition(":") for column in cursor.description), strict=True)
    converted = [
        (name, _CONVERSIONS[kind]) for name, kind in zip(names, kinds, strict=True) if kind
    ]
    for row in cursor:
        record = dict(zip(names, row, strict=True))
        for name, convert in converted:
            record[name] = None if record[name] is None else convert(record[name])
        yield record


def frames(store: Store, sql: str) -> Iterator[pl.DataFrame]:
    """The rows in batches, of which there is at least one. JSON stays text."""
    cursor = store.db.execute(sql)
    aliases = [column[0] for column in cursor.description]
    typed = [
        (pl.nth(n).cast(pl.Boolean) if alias.endswith(":bool") else pl.nth(n)).alias(
            alias.partition(":")[0]
        )
        for n, alias in enumerate(aliases)
    ]
    while True:
        batch = cursor.fetchmany(BATCH_ROWS)
        yield pl.DataFrame(batch, aliases, orient="row", infer_schema_length=None).select(typed)
        if len(batch) < BATCH_ROWS:
            return
