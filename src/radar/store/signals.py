"""The daily radar's facts: fetches, signals and their snapshots."""

import json
from collections.abc import Sequence
from typing import Any

from radar.store.database import Store

Row = dict[str, Any]

IS_CURRENT = "e.id = (SELECT max(id) FROM editions WHERE signal = e.signal)"


def last_fetch(store: Store, settings: str) -> Row | None:
    sql = "SELECT * FROM fetches WHERE settings = ? ORDER BY id DESC LIMIT 1"
    return next(store.rows(sql, (settings,)), None)


def previous_run(store: Store, date: str) -> str | None:
    found: str | None = store.value("SELECT max(date) FROM fetches WHERE date < ?", (date,))
    return found


def last_board(store: Store, board: str) -> dict[str, dict[str, str]] | None:
    rows = store.value("SELECT rows FROM boards WHERE board = ? ORDER BY id DESC LIMIT 1", (board,))
    return json.loads(rows) if rows else None


def current_edition(store: Store, signal: str) -> Row | None:
    sql = """SELECT editions.*, text FROM editions JOIN snapshots ON hash = snapshot_hash
             WHERE signal = ? ORDER BY id DESC LIMIT 1"""
    return next(store.rows(sql, (signal,)), None)


def add_edition(store: Store, *, kind: str, text: str, **edition: object) -> None:
    signal = (edition["signal"], kind, edition["date"])
    store.db.execute("INSERT INTO signals VALUES (?, ?, ?) ON CONFLICT DO NOTHING", signal)
    snapshot = (edition["snapshot_hash"], text)
    store.db.execute("INSERT INTO snapshots VALUES (?, ?) ON CONFLICT DO NOTHING", snapshot)
    store.insert("editions", **edition)


def with_url(store: Store, url: str) -> list[str]:
    sql = "SELECT DISTINCT signal FROM editions WHERE url = ?"
    return [row["signal"] for row in store.rows(sql, (url,))]


def new_by_source(store: Store, date: str) -> dict[str, int]:
    """How many signals each source was the first to give on this date."""
    sql = """SELECT source, count(*) FROM editions e
             WHERE date = ? AND id = (SELECT min(id) FROM editions WHERE signal = e.signal)
             GROUP BY source"""
    return dict(store.db.execute(sql, (date,)))


def snapshots(store: Store, hashes: Sequence[str]) -> list[Row]:
    """The `hash`, `text` and `kind` of these snapshots."""
    sql = """SELECT hash, text, kind FROM editions
             JOIN snapshots ON hash = snapshot_hash JOIN signals ON signals.id = signal
             WHERE hash IN (SELECT value FROM json_each(?)) GROUP BY hash"""
    return list(store.rows(sql, (json.dumps(list(hashes)),)))
