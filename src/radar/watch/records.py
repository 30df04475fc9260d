"""The watch's own tables in the store: changes, rubrics, removals and acceptances."""

import datetime as dt
import unicodedata
from collections.abc import Iterable

import polars as pl

from radar.dates import tomorrow
from radar.store.database import Store


def changes(store: Store) -> pl.DataFrame:
    """Each shift that the watch found in a judge's level, and the date on which it began."""
    sql = """SELECT task, judge_id, since FROM changes
             WHERE stands AND id IN (SELECT max(id) FROM changes GROUP BY task, judge_id, since)
             ORDER BY task, judge_id, since"""
    return store.frame(sql, {"task": pl.String, "judge_id": pl.Int32, "since": pl.Date})


def set_changes(
    store: Store, date: dt.date, shifts: Iterable[tuple[str, str, str, dt.date]]
) -> None:
    """Record the new ones of these shifts (task, judge, version, onset), and withdraw the rest."""
    judges = store.db.execute("SELECT id, name, version FROM judges")
    ids = {(_folded(name), version): judge for judge, name, version in judges}
    found = {(task, ids[_folded(name), version], since) for task, name, version, since in shifts}
    for task, judge, since in sorted(found ^ set(changes(store).rows())):
        row = {"task": task, "judge_id": judge, "since": str(since)}
        store.insert("changes", date=str(date), **row, stands=(task, judge, since) in found)


def _folded(name: str) -> str:
    """`Evidence` gives one spelling to names that differ only in letter case or width."""
    return unicodedata.normalize("NFKC", name).lower().removesuffix(".")


def rubric_before(store: Store, task: str, date: dt.date) -> str | None:
    """The hash of the rubric that was in force at the last watch before `date`."""
    sql = """SELECT hash FROM rubrics_in_force WHERE task = ? AND date < ?
             ORDER BY date DESC, rowid DESC"""
    hashed: str | None = store.value(sql, (task, str(date)))
    return hashed


def removals(store: Store) -> dict[dt.date, str]:
    """The judge that was removed on each date."""
    rows = store.db.execute("SELECT date, judge FROM removals ORDER BY date")
    return {dt.date.fromisoformat(date): judge for date, judge in rows}


def accept(store: Store, judge: str, task: str | None, date: dt.date | None) -> None:
    """Accept a judge's change. The default date is its last night, which may be long ago."""
    own = "judge_id IN (SELECT id FROM judges WHERE name = :judge)"
    sql = f"""SELECT max(date) FROM (
                  SELECT date FROM gradings WHERE {own} AND purpose IN ('live', 'anchor')
                  UNION SELECT date FROM comparisons WHERE {own}
                  UNION SELECT date FROM verdicts WHERE judge = :judge
                  UNION SELECT date FROM alerts WHERE judge = :judge)
              WHERE date <= :tomorrow"""
    day = date or store.value(sql, {"judge": judge, "tomorrow": str(tomorrow())}) or dt.date.today()
    store.insert("acceptances", date=str(day), judge=judge, task=task)


def acceptances(store: Store, task: str) -> set[tuple[dt.date, str]]:
    """The date and judge of each acceptance that holds for this task."""
    sql = "SELECT date, judge FROM acceptances WHERE task IS NULL OR task = ?"
    return {(dt.date.fromisoformat(date), judge) for date, judge in store.db.execute(sql, (task,))}
