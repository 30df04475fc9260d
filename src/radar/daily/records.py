"""The daily radar's judgments: verdicts, labels, and what is still to be judged."""

import json
from dataclasses import dataclass, fields

from radar.daily.signals import EDITION, WITH_TEXT, Edition
from radar.store.database import Store, listed
from radar.u_reasons import UNUSABLE

_IS_CURRENT = "e.id = (SELECT max(id) FROM editions WHERE signal = e.signal)"
_WITHDRAWN_NOW = "(SELECT withdrawn FROM editions WHERE signal = e.signal ORDER BY id DESC LIMIT 1)"
_WIDTH = len(fields(Edition))


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the rules or a judge made of an edition. A withdrawal has no `position` in the date."""

    date: str
    edition_id: int
    judge: str = "rules"
    judge_mode: str = "rules"
    judge_version: str
    call_id: int | None = None
    position: int | None
    matched: list[str]
    gates: dict[str, str | None]
    truth_level: str
    value_level: str = "U"
    decision: str
    reason: str
    u_reason: str | None
    quote: str | None
    quote_status: str | None = None
    action: str | None = None
    q1: str | None = None
    q2: bool | None = None
    q3: str
    q3_quote: str | None


@dataclass(frozen=True)
class Unsettled:
    """A signal that no model has judged, with its history since any withdrawal."""

    edition: Edition
    opened: str
    first_failed: str | None = None
    #: How many unusable replies it drew, and whether either mode has shown it.
    unusable: int = 0
    shown: bool = False


@dataclass(frozen=True)
class Withdrawal:
    """`shown` is the last date whose digest held the signal."""

    signal: str
    title: str
    url: str | None
    shown: str | None


def add(store: Store, verdict: Verdict) -> None:
    valued = verdict.value_level != "U"
    valued_by = verdict.judge_mode if valued else "pending"
    encoded = {"gates": json.dumps(verdict.gates), "matched": json.dumps(verdict.matched)}
    derived = {"q2_source": valued_by, "value_source": valued_by, "counted_in_weight_stats": valued}
    store.insert("verdicts", **vars(verdict) | encoded | derived)


def add_label(store: Store, date: str, signal: str, level: str, rater: str, mode: str) -> None:
    store.insert(
        "labels", date=date, signal=signal, value_level=level, rater=rater, judge_mode=mode
    )


def unsettled(store: Store, since: str, date: str) -> list[Unsettled]:
    """Signals that no model has judged: those seen between the dates, and all internal items."""
    sql = f"""
        SELECT {EDITION}, opened, first_failed, unusable, shown FROM (
            SELECT e.id, min(past.date) AS opened, count(v.id) > 0 AS shown,
                min(v.date) FILTER (WHERE v.truth_level = 'U') AS first_failed,
                count(*) FILTER (WHERE v.u_reason IN (SELECT value FROM json_each(:unusable)))
                    AS unusable
            FROM editions e
            JOIN editions past ON past.signal = e.signal AND past.id > (
                SELECT coalesce(max(id), 0) FROM editions WHERE signal = e.signal AND withdrawn)
            LEFT JOIN verdicts v ON v.edition_id = past.id
            WHERE {_IS_CURRENT} AND e.id IN (
                SELECT id FROM editions WHERE date >= :since UNION
                SELECT editions.id FROM signals JOIN editions ON signal = signals.id
                WHERE kind = 'internal')
            GROUP BY e.id
            HAVING opened <= :date AND NOT count(*) FILTER (WHERE v.value_level != 'U')
        ) JOIN editions e USING (id) {WITH_TEXT} ORDER BY e.id"""
    rows = store.db.execute(sql, {"since": since, "date": date, "unusable": listed(UNUSABLE)})
    return [Unsettled(Edition(*row[:_WIDTH]), *row[_WIDTH:]) for row in rows]


def selected(store: Store, date: str, *, rules: bool) -> list[tuple[Edition, bool]]:
    """Each signal with a place in this date's budget, as first judged, and if it is withdrawn.

    A model does not inherit the choice of rules mode, which passes over earlier failed calls.
    Rules mode inherits a model's, less the signals that it has shown before.
    """
    sql = f"""
        SELECT {EDITION}, {_WITHDRAWN_NOW}, min(v.id) AS first
        FROM verdicts v JOIN editions e ON e.id = edition_id {WITH_TEXT}
        WHERE v.date = :date AND position IS NOT NULL AND iif(
            :rules,
            v.judge_mode = 'rules' OR NOT EXISTS (
                SELECT 1 FROM editions past JOIN verdicts ON edition_id = past.id
                WHERE past.signal = e.signal AND judge_mode = 'rules'),
            v.judge_mode != 'rules')
        GROUP BY e.signal ORDER BY position, first"""
    rows = store.db.execute(sql, {"date": date, "rules": rules})
    return [(Edition(*row[:_WIDTH]), bool(row[_WIDTH])) for row in rows]


def unrejected_withdrawals(store: Store) -> list[Edition]:
    sql = f"""SELECT {EDITION} FROM editions e {WITH_TEXT}
              WHERE withdrawn AND {_IS_CURRENT}
                AND NOT EXISTS (SELECT 1 FROM verdicts WHERE edition_id = e.id) ORDER BY e.signal"""
    return [Edition(*row) for row in store.db.execute(sql)]


def current(store: Store, date: str, version: str) -> list[tuple[Edition, Verdict]]:
    """Each signal's latest verdict of this date and version, unless it has been withdrawn since."""
    names = [field.name for field in fields(Verdict)]
    sql = f"""SELECT {EDITION}, {", ".join(f"v.{name}" for name in names)}, max(v.id)
              FROM verdicts v JOIN editions e ON e.id = edition_id {WITH_TEXT}
              WHERE v.date = ? AND judge_version = ? AND position IS NOT NULL
                AND NOT {_WITHDRAWN_NOW}
              GROUP BY e.signal ORDER BY position, e.signal"""
    found = []
    for row in store.db.execute(sql, (date, version)):
        given = dict(zip(names, row[_WIDTH:-1], strict=True))
        given |= {name: json.loads(given[name]) for name in ("gates", "matched")}
        given["q2"] = None if given["q2"] is None else bool(given["q2"])
        found.append((Edition(*row[:_WIDTH]), Verdict(**given)))
    return found


def withdrawals(store: Store, date: str) -> list[Withdrawal]:
    """The signals rejected as withdrawn on this date."""
    sql = """SELECT signal, title, url, (
                 SELECT max(verdicts.date) FROM editions past JOIN verdicts ON edition_id = past.id
                 WHERE past.signal = e.signal AND position IS NOT NULL) AS shown
             FROM verdicts v JOIN editions e ON e.id = edition_id
             WHERE v.date = ? AND withdrawn ORDER BY signal"""
    return [Withdrawal(*row) for row in store.db.execute(sql, (date,))]


def counted(store: Store) -> list[tuple[str, str, str | None]]:
    """The source, latest counted decision and latest human label of each signal that has one."""
    sql = """SELECT source, decision, max(v.id), (
                 SELECT value_level FROM labels WHERE signal = e.signal AND judge_mode = 'human'
                 ORDER BY id DESC LIMIT 1) AS label
             FROM verdicts v JOIN editions e ON e.id = edition_id
             WHERE counted_in_weight_stats GROUP BY signal"""
    return [(source, decision, label) for source, decision, _, label in store.db.execute(sql)]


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
