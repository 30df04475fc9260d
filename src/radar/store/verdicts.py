"""The daily radar's judgments: verdicts, labels, and what is still to be judged."""

import json
from typing import Any

from radar.store.database import Store
from radar.store.signals import IS_CURRENT, Row
from radar.u_reasons import UNUSABLE

# An edition `e` with all that is needed to judge it and to show it.
_EDITION = "e.id AS edition_id, e.signal, kind, source, title, url, published, snapshot_hash, text"
_WITH_TEXT = "JOIN signals ON signals.id = e.signal JOIN snapshots ON hash = snapshot_hash"
_WITHDRAWN_NOW = "(SELECT withdrawn FROM editions WHERE signal = e.signal ORDER BY id DESC LIMIT 1)"


def add(store: Store, verdict: dict[str, Any]) -> None:
    encoded = {name: json.dumps(verdict[name]) for name in ("gates", "matched")}
    store.insert("verdicts", **verdict | encoded)


def unsettled(store: Store, since: str, date: str) -> list[Row]:
    """Signals that no model has judged: those seen between the dates, and every internal item.

    Each has its history since any withdrawal: when it `opened`, when a call for it `first_failed`,
    how many `unusable` replies it drew, and whether any mode has `shown` it.
    """
    sql = f"""
        SELECT {_EDITION}, opened, first_failed, unusable, shown FROM (
            SELECT e.id, min(past.date) AS opened, count(v.id) > 0 AS shown,
                min(v.date) FILTER (WHERE v.truth_level = 'U') AS first_failed,
                count(*) FILTER (WHERE v.u_reason IN (SELECT value FROM json_each(:unusable)))
                    AS unusable
            FROM editions e
            JOIN editions past ON past.signal = e.signal AND past.id > (
                SELECT coalesce(max(id), 0) FROM editions WHERE signal = e.signal AND withdrawn)
            LEFT JOIN verdicts v ON v.edition_id = past.id
            WHERE {IS_CURRENT} AND e.id IN (
                SELECT id FROM editions WHERE date >= :since UNION
                SELECT editions.id FROM signals JOIN editions ON signal = signals.id
                WHERE kind = 'internal')
            GROUP BY e.id
            HAVING opened <= :date AND NOT count(*) FILTER (WHERE v.value_level != 'U')
        ) JOIN editions e USING (id) {_WITH_TEXT} ORDER BY e.id"""
    unusable = json.dumps(list(UNUSABLE))
    return list(store.rows(sql, {"since": since, "date": date, "unusable": unusable}))


def selected(store: Store, date: str, *, rules: bool) -> list[Row]:
    """The signals that hold a place in this date's budget, each as it was first judged.

    A model does not inherit the choice of rules mode, which passes over earlier failed calls.
    Rules mode inherits a model's, less the signals that it has shown before.
    """
    sql = f"""
        SELECT {_EDITION}, {_WITHDRAWN_NOW} AS withdrawn, min(v.id) AS first
        FROM verdicts v JOIN editions e ON e.id = edition_id {_WITH_TEXT}
        WHERE v.date = :date AND position IS NOT NULL AND iif(
            :rules,
            v.judge_mode = 'rules' OR NOT EXISTS (
                SELECT 1 FROM editions past JOIN verdicts ON edition_id = past.id
                WHERE past.signal = e.signal AND judge_mode = 'rules'),
            v.judge_mode != 'rules')
        GROUP BY e.signal ORDER BY position, first"""
    return list(store.rows(sql, {"date": date, "rules": rules}))


def unrejected_withdrawals(store: Store) -> list[Row]:
    sql = f"""SELECT {_EDITION} FROM editions e {_WITH_TEXT}
              WHERE withdrawn AND {IS_CURRENT}
                AND NOT EXISTS (SELECT 1 FROM verdicts WHERE edition_id = e.id) ORDER BY e.signal"""
    return list(store.rows(sql))


def current(store: Store, date: str, version: str) -> list[Row]:
    """Each signal's latest verdict of this date and version, unless it has been withdrawn since."""
    sql = f"""SELECT {_EDITION}, v.*, max(v.id)
              FROM verdicts v JOIN editions e ON e.id = edition_id {_WITH_TEXT}
              WHERE v.date = ? AND judge_version = ? AND position IS NOT NULL
                AND NOT {_WITHDRAWN_NOW}
              GROUP BY e.signal ORDER BY position, e.signal"""
    return [
        row | {name: json.loads(row[name]) for name in ("gates", "matched")}
        for row in store.rows(sql, (date, version))
    ]


def withdrawals(store: Store, date: str) -> list[Row]:
    """The signals rejected as withdrawn on this date, and when each had last been `shown`."""
    sql = """SELECT signal, title, url, (
                 SELECT max(verdicts.date) FROM editions past JOIN verdicts ON edition_id = past.id
                 WHERE past.signal = e.signal AND position IS NOT NULL) AS shown
             FROM verdicts v JOIN editions e ON e.id = edition_id
             WHERE v.date = ? AND withdrawn ORDER BY signal"""
    return list(store.rows(sql, (date,)))


def counted(store: Store) -> list[Row]:
    """Each signal's latest verdict that counts in the weights, with its latest human `label`."""
    sql = """SELECT source, decision, max(v.id), (
                 SELECT value_level FROM labels WHERE signal = e.signal AND judge_mode = 'human'
                 ORDER BY id DESC LIMIT 1) AS label
             FROM verdicts v JOIN editions e ON e.id = edition_id
             WHERE counted_in_weight_stats GROUP BY signal"""
    return list(store.rows(sql))


def labelled(store: Store, version: str, mode: str) -> list[tuple[str, str]]:
    """Each rater's latest label of a signal, with the value level that this version last gave."""
    sql = """SELECT label, given FROM (
                 SELECT value_level AS label, max(id), (
                     SELECT v.value_level FROM editions e JOIN verdicts v ON edition_id = e.id
                     WHERE e.signal = labels.signal AND judge_version = ? AND position IS NOT NULL
                     ORDER BY v.value_level = 'U', v.id DESC LIMIT 1) AS given
                 FROM labels WHERE judge_mode = ? GROUP BY signal, rater)
             WHERE given IS NOT NULL"""
    return store.db.execute(sql, (version, mode)).fetchall()
