"""The watch's own records: anchor sets, alerts and accepted changes."""

import datetime as dt
import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from radar.store.database import Store

#: A date, a judge's name, and a task or None for all.
Acceptance = tuple[dt.date, str, str | None]


def anchors(store: Store, task: int) -> list[int]:
    sql = "SELECT output_id FROM anchors WHERE task_id = ? ORDER BY output_id"
    return [output for (output,) in store.db.execute(sql, (task,))]


def anchor_candidates(store: Store, task: int, judges: Sequence[int], date: dt.date) -> list[int]:
    """The latest outputs with a text that one of these judges had scored live by `date`."""
    sql = """SELECT DISTINCT output_id FROM gradings JOIN output_texts USING (output_id)
             WHERE task_id = ? AND purpose = 'live' AND score IS NOT NULL AND date <= ?
               AND judge_id IN (SELECT value FROM json_each(?))
             ORDER BY output_id DESC LIMIT 10000"""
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


def add_alert(store: Store, date: dt.date, *told: str) -> None:
    """`told` is the judge, its version, the task, the status and the message."""
    sql = "INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    store.db.execute(sql, (date.isoformat(), *told))


def changes(store: Store) -> pl.DataFrame:
    """Each shift that the watch found in a judge's level, and the date on which it began.

    The judge was removed for it, or it was accepted, or its alarm stands. A judge may have several.
    """
    sql = """SELECT task, judge_id, since FROM changes
             WHERE stands AND id IN (SELECT max(id) FROM changes GROUP BY task, judge_id, since)
             ORDER BY task, judge_id, since"""
    return store.frame(sql, {"task": pl.String, "judge_id": pl.Int32, "since": pl.Date})


def removals(store: Store) -> dict[dt.date, str]:
    rows = store.db.execute("SELECT date, judge FROM removals ORDER BY date")
    return {dt.date.fromisoformat(date): judge for date, judge in rows}


def accept(store: Store, judge: str, task: str | None, date: dt.date | None) -> None:
    """By default on the judge's last night, which is not today when old nights are filled in."""
    own = "judge_id IN (SELECT id FROM judges WHERE name = :judge)"
    sql = f"""SELECT max(date) FROM (
                  SELECT date FROM gradings WHERE {own} AND purpose IN ('live', 'anchor')
                  UNION ALL SELECT date FROM comparisons WHERE {own}
                  UNION ALL SELECT date FROM verdicts WHERE judge = :judge
                  UNION ALL SELECT date FROM alerts WHERE judge = :judge)"""
    date = date or dt.date.fromisoformat(store.value(sql, {"judge": judge}) or str(dt.date.today()))
    if (date, judge, task) not in acceptances(store):
        store.insert("acceptances", date=date.isoformat(), judge=judge, task=task)


def acceptances(store: Store) -> list[Acceptance]:
    rows = store.db.execute("SELECT date, judge, task FROM acceptances ORDER BY date")
    return [(dt.date.fromisoformat(date), judge, task) for date, judge, task in rows]


def watched(store: Store) -> tuple[set[str], set[str]]:
    """The names of the judges and of the tasks that the store knows."""
    judges = """SELECT name FROM judges WHERE mode != 'human'
                UNION SELECT judge FROM verdicts WHERE call_id IS NOT NULL"""
    tasks = "SELECT name FROM tasks"
    return {n for (n,) in store.db.execute(judges)}, {n for (n,) in store.db.execute(tasks)}


def served_changes(store: Store, date: dt.date) -> list[dict[str, Any]]:
    """Each model name or fingerprint that a judge's provider first gave after its first night."""
    sql = """SELECT * FROM (
                 SELECT judge, min(date) AS date, served_model, fingerprint,
                     lag(served_model) OVER turn AS model_before,
                     lag(fingerprint) OVER turn AS fingerprint_before,
                     min(min(date)) OVER (PARTITION BY judge) AS since
                 FROM served WHERE date <= ? GROUP BY judge, served_model, fingerprint
                 WINDOW turn AS (PARTITION BY judge ORDER BY min(date), min(rowid)))
             WHERE date > since ORDER BY date DESC, judge"""
    return list(store.rows(sql, (date.isoformat(),)))


def daily_judge(store: Store, date: dt.date) -> dict[str, Any] | None:
    """The model's version that last judged signals by `date`."""
    sql = """SELECT date, judge, judge_version, judge_mode FROM verdicts
             WHERE call_id IS NOT NULL AND date <= ? ORDER BY date DESC, id DESC LIMIT 1"""
    return next(store.rows(sql, (date.isoformat(),)), None)


def daily_calls(store: Store, version: str, date: dt.date) -> list[dict[str, Any]]:
    """This version's first call on each signal and date, oldest first."""
    sql = """SELECT min(id), date, edition_id, u_reason, quote_status FROM verdicts
             WHERE judge_version = ? AND date <= ? GROUP BY date, edition_id ORDER BY date"""
    return list(store.rows(sql, (version, date.isoformat())))


_ANSWER = "truth_level || ' ' || q1 || ' ' || q2"


def due_rechecks(store: Store, version: str, date: dt.date, size: int) -> dict[str, int]:
    """By snapshot, the version's first `size` verdicts, less those rechecked from `date` on."""
    sql = """SELECT snapshot_hash, id FROM (
                 SELECT snapshot_hash, verdicts.id
                 FROM verdicts JOIN editions ON editions.id = edition_id
                 WHERE judge_version = :version AND u_reason IS NULL AND verdicts.date < :date
                 ORDER BY verdicts.id LIMIT :size)
             WHERE id NOT IN (SELECT verdict_id FROM rechecks WHERE date >= :date)"""
    return dict(store.db.execute(sql, {"version": version, "date": str(date), "size": size}))


def flips(store: Store, version: str, date: dt.date) -> dict[str, tuple[int, int]]:
    """By date: how many answers differed from the first verdict, and how many there were."""
    sql = f"""SELECT rechecks.date, sum(answer != {_ANSWER}), count(*)
              FROM rechecks JOIN verdicts ON verdicts.id = verdict_id
              WHERE judge_version = ? AND rechecks.date <= ? AND answer IS NOT NULL
              GROUP BY rechecks.date"""
    return {night: (n, of) for night, n, of in store.db.execute(sql, (version, str(date)))}
