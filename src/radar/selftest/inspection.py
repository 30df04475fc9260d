"""Looking at whole tables, and trying what the store must refuse. For the self-test."""

import sqlite3
from typing import Any

from radar.store.database import Store


def rows(store: Store, table: str) -> list[dict[str, Any]]:
    return list(store.rows(f"SELECT * FROM {table} ORDER BY rowid"))


def refuses(store: Store, table: str, row: dict[str, Any]) -> bool:
    """Whether a constraint keeps this row out. Nothing is kept."""
    try:
        with store.transaction(keep=False):
            store.insert(table, **row)
    except sqlite3.IntegrityError:
        return True
    return False


def can_be_changed(store: Store, table: str) -> bool:
    """Whether the table's rows can be updated or deleted. Nothing is kept."""
    for change in (f"UPDATE {table} SET date = date", f"DELETE FROM {table}"):
        try:
            with store.transaction(keep=False):
                store.db.execute(change)
        except sqlite3.IntegrityError:
            continue
        return True
    return False
