"""Dated snapshots of who sits on the panel."""

import datetime as dt
from collections.abc import Iterable

from radar.seats import Seat, Snapshot
from radar.store.database import Store


def history(store: Store) -> list[Snapshot]:
    """Every panel so far, oldest first; the last is in force."""
    seats = """SELECT id, name, version, mode, model, lab FROM seats JOIN judges ON id = judge_id
               WHERE panel_id = ? ORDER BY name"""
    return [
        Snapshot(
            dt.date.fromisoformat(panel["effective"]),
            panel["reason"],
            bool(panel["provisional"]),
            tuple(Seat(**seat) for seat in store.rows(seats, (panel["id"],))),
            bool(panel["by_watch"]),
        )
        for panel in store.rows("SELECT * FROM panels ORDER BY id")
    ]


def add_panel(
    store: Store,
    judges: Iterable[int],
    effective: dt.date,
    reason: str,
    *,
    provisional: bool,
    by_watch: bool = False,
) -> None:
    flags = {"provisional": provisional, "by_watch": by_watch}
    with store.transaction():
        panel = store.insert("panels", effective=effective.isoformat(), reason=reason, **flags)
        for judge in judges:
            store.insert("seats", panel_id=panel, judge_id=judge)


def seated(store: Store) -> tuple[Seat, ...]:
    """The panel in force; none before the first."""
    return next((panel.seats for panel in history(store)[-1:]), ())
