"""The watch's own records: anchor sets, alerts and accepted changes."""

import datetime as dt
import json
from collections.abc import Sequence

from radar.store.database import Store


def anchors(store: Store, task: int) -> list[int]:
    sql = "SELECT output_id FROM anchors WHERE task_id = ? ORDER BY output_id"
    return [output for (output,) in store.db.execute(sql, (task,))]


def anchor_candidates(store: Store, task: int, judges: Sequence[int], date: dt.date) -> list[int]:
    """The outputs with a text that one of these judges had scored live by `date`."""
    sql = """SELECT DISTINCT output_id FROM gradings JOIN output_texts USING (output_id)
             WHERE task_id = ? AND purpose = 'live' AND score IS NOT NULL AND date <= ?
               AND judge_id IN (SELECT value FROM json_each(?))"""
    arguments = (task, date.isoformat(), json.dumps(list(judges)))
    return [output for (output,) in store.db.execute(sql, arguments)]


def freeze(store: Store, task: int, outputs: Sequence[int], date: dt.date) -> None:
    with store.transaction():
        for output in outputs:
            store.insert("anchors", task_id=task, output_id=output, frozen=date.isoformat())


def anchored_after(store: Store, date: dt.date) -> bool:
    sql = """SELECT 1 FROM gradings WHERE output_id IN (SELECT output_id FROM anchors)
             AND purpose = 'anchor' AND date > ?"""
    return bool(store.value(sql, (date.isoformat(),)))


def known_task(store: Store, hashed: str) -> int | None:
    task: int | None = store.value("SELECT id FROM tasks WHERE hash = ?", (hashed,))
    return task
