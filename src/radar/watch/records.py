"""The watch's own records: anchor sets, alerts, removals, changes and acceptances."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from radar.dates import tomorrow
from radar.result import strings
from radar.store.database import Store, listed

#: A date, a judge's name, and a task or None for all.
Acceptance = tuple[dt.date, str, str | None]
#: `since` is the judge's first night.
SERVED = pl.Schema(
    {"judge": pl.String(), "date": pl.Date()}
    | strings("served_model", "fingerprint")
    | strings("model_before", "fingerprint_before")
    | {"since": pl.Date()}
)


@dataclass(frozen=True)
class Removal:
    date: dt.date
    judge: str
    reason: str
    #: When its change began, if that is known.
    since: dt.date | None


def anchors(store: Store, task: int, size: int) -> list[int]:
    """The first `size` that were frozen, so that those brought back displace their stand-ins.

    An anchor leaves with a retracted file. One that was corrected is still a frozen text.
    """
    sql = """SELECT output_id FROM anchors WHERE task_id = ?
             AND output_id NOT IN (SELECT row_id FROM outputs_aside WHERE state = 'retracted')
             ORDER BY frozen, output_id LIMIT ?"""
    return sorted(output for (output,) in store.db.execute(sql, (task, size)))


def anchor_candidates(store: Store, task: int, judges: Sequence[int], date: dt.date) -> list[int]:
    """The latest outputs with a text that one of these judges had scored live by `date`."""
    sql = """SELECT id FROM outputs JOIN output_texts ON output_id = id
             WHERE task = (SELECT name FROM tasks WHERE id = :task)
               AND EXISTS (
                   SELECT 1 FROM gradings INDEXED BY gradings_by_output
                   WHERE output_id = outputs.id AND task_id = :task AND purpose = 'live'
                     AND score IS NOT NULL AND date <= :date
                     AND judge_id IN (SELECT value FROM json_each(:judges)))
               AND id NOT IN (SELECT row_id FROM outputs_aside)
               AND id NOT IN (SELECT output_id FROM anchors WHERE task_id = :task)
             ORDER BY id DESC LIMIT 10000"""
    arguments = {"task": task, "date": str(date), "judges": listed(judges)}
    return [output for (output,) in store.db.execute(sql, arguments)]


def freeze(store: Store, task: int, outputs: Sequence[int], date: dt.date) -> None:
    with store.transaction():
        for output in outputs:
            store.insert("anchors", task_id=task, output_id=output, frozen=date.isoformat())


def anchor_nights(store: Store, since: dt.date) -> list[dt.date]:
    """The dates from `since` on when frozen texts were asked about."""
    sql = """SELECT DISTINCT date FROM gradings WHERE date >= :since AND purpose = 'anchor'
             UNION SELECT date FROM rechecks WHERE date >= :since"""
    return _dates(store, sql, {"since": str(since)})


def add_alert(store: Store, date: dt.date, *told: str) -> None:
    """`told` is the judge, its version, the task, the status and the message."""
    sql = "INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    store.db.execute(sql, (date.isoformat(), *told))


def last_alerts(store: Store, date: dt.date) -> dict[tuple[str, str, str], dt.date]:
    """By judge, version and task, the last date up to this one on which an alarm was told."""
    sql = """SELECT judge, judge_version, task, max(date) FROM alerts WHERE date <= ?
             GROUP BY 1, 2, 3"""
    rows = store.db.execute(sql, (str(date),))
    return {(judge, v, task): dt.date.fromisoformat(day) for judge, v, task, day in rows}


def changes(store: Store) -> pl.DataFrame:
    """Each shift that the watch found in a judge's level, and the date on which it began.

    The judge was removed for it, or it was accepted, or its alarm stands. A judge may have several.
    """
    sql = """SELECT task, judge_id, since FROM changes
             WHERE stands AND id IN (SELECT max(id) FROM changes GROUP BY task, judge_id, since)
             ORDER BY task, judge_id, since"""
    return store.frame(sql, {"task": pl.String, "judge_id": pl.Int32, "since": pl.Date})


def set_changes(store: Store, date: dt.date, found: set[tuple[str, int, dt.date]]) -> None:
    """Record what is new in these rows of `changes`, and withdraw the rest."""
    known = set(changes(store).rows())
    for task, judge, since in sorted(known ^ found):
        row = {"task": task, "judge_id": judge, "since": str(since)}
        store.insert("changes", date=str(date), **row, stands=(task, judge, since) in found)


def rubric_before(store: Store, task: str, date: dt.date) -> str | None:
    """The hash of the rubric that the last watch before `date` found in force."""
    sql = """SELECT hash FROM rubrics_in_force WHERE task = ? AND date < ?
             ORDER BY date DESC, rowid DESC"""
    hashed: str | None = store.value(sql, (task, str(date)))
    return hashed


def note_rubric(store: Store, task: str, date: dt.date, hashed: str) -> None:
    if rubric_before(store, task, date + dt.timedelta(1)) != hashed:
        store.insert("rubrics_in_force", date=str(date), task=task, hash=hashed)


def removed(store: Store) -> list[Removal]:
    """Every removal, oldest first. One of format 1 takes its `since` from the changes."""
    sql = """SELECT date, judge, reason, coalesce(since, (
                 SELECT since FROM changes JOIN judges ON judges.id = judge_id
                 WHERE name = judge AND stands AND since <= removals.date
                 ORDER BY changes.date DESC, since LIMIT 1))
             FROM removals ORDER BY date"""
    schema = {"date": pl.Date, "judge": pl.String, "reason": pl.String, "since": pl.Date}
    return [Removal(*row) for row in store.frame(sql, schema).rows()]


def removals(store: Store) -> dict[dt.date, str]:
    """The judge that was removed on each date."""
    return {removal.date: removal.judge for removal in removed(store)}


def add_removal(store: Store, removal: Removal) -> None:
    days = {"date": str(removal.date), "since": removal.since and str(removal.since)}
    store.insert("removals", judge=removal.judge, reason=removal.reason, **days)


def accept(store: Store, judge: str, task: str | None, date: dt.date | None) -> None:
    """By default on the judge's last night, which is not today when old nights are filled in."""
    own = "judge_id IN (SELECT id FROM judges WHERE name = :judge)"
    sql = f"""SELECT DISTINCT date FROM gradings WHERE {own} AND purpose IN ('live', 'anchor')
              UNION SELECT date FROM comparisons WHERE {own}
              UNION SELECT date FROM verdicts WHERE judge = :judge
              UNION SELECT date FROM alerts WHERE judge = :judge"""
    if date is None:
        nights = _dates(store, sql, {"judge": judge})
        date = max((night for night in nights if night <= tomorrow()), default=dt.date.today())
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


def served_changes(store: Store, date: dt.date) -> pl.DataFrame:
    """Each model name or fingerprint that a judge's provider first gave after its first night."""
    sql = """SELECT * FROM (
                 SELECT judge, min(date) AS date, served_model, fingerprint,
                     lag(served_model) OVER turn AS model_before,
                     lag(fingerprint) OVER turn AS fingerprint_before,
                     min(min(date)) OVER (PARTITION BY judge) AS since
                 FROM served WHERE date <= ? GROUP BY judge, served_model, fingerprint
                 WINDOW turn AS (PARTITION BY judge ORDER BY min(date), min(rowid)))
             WHERE date > since ORDER BY date DESC, judge"""
    return store.frame(sql, SERVED, (date.isoformat(),))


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
    """By snapshot, the version's first `size` verdicts, less those rechecked on `date`."""
    sql = """SELECT snapshot_hash, id FROM (
                 SELECT snapshot_hash, verdicts.id
                 FROM verdicts JOIN editions ON editions.id = edition_id
                 WHERE judge_version = :version AND u_reason IS NULL AND verdicts.date < :date
                 ORDER BY verdicts.id LIMIT :size)
             WHERE id NOT IN (SELECT verdict_id FROM rechecks WHERE date = :date)"""
    return dict(store.db.execute(sql, {"version": version, "date": str(date), "size": size}))


def add_recheck(store: Store, date: dt.date, verdict: int, call: int, answer: str | None) -> None:
    store.insert("rechecks", date=str(date), verdict_id=verdict, call_id=call, answer=answer)


def flips(store: Store, version: str, date: dt.date) -> dict[str, tuple[int, int]]:
    """By date: how many answers differed from the first verdict, and how many there were."""
    sql = f"""SELECT rechecks.date, sum(answer != {_ANSWER}), count(*)
              FROM rechecks JOIN verdicts ON verdicts.id = verdict_id
              WHERE judge_version = ? AND rechecks.date <= ? AND answer IS NOT NULL
              GROUP BY rechecks.date"""
    return {night: (n, of) for night, n, of in store.db.execute(sql, (version, str(date)))}


def _dates(store: Store, sql: str, arguments: dict[str, str]) -> list[dt.date]:
    return [dt.date.fromisoformat(date) for (date,) in store.db.execute(sql, arguments) if date]
