"""The judges' dated attempts as the watch reads them: a few columns, and a few nights at a time."""

import datetime as dt
from collections.abc import Mapping, Sequence

import polars as pl

from radar.evidence import JUDGED
from radar.result import strings
from radar.store.database import Store, listed
from radar.u_reasons import OUTAGES

_COUNTS = "{0}.id NOT IN (SELECT row_id FROM aside WHERE kind = '{0}')"
_WATCHED = "purpose IN ('live', 'anchor')"
#: The outputs that an attempt was on: `versus` is the second of a comparison.
_SIDES = {"gradings": ("output_id", "NULL"), "comparisons": ("output_a", "output_b")}
_ATTEMPT = {"judge_id": pl.Int64, "output_id": pl.Int64, "versus": pl.Int64}


def judges(store: Store) -> pl.DataFrame:
    """Every version of every judge. Those who give labels are no judges."""
    sql = "SELECT id, name, version, mode, lower(lab) FROM judges ORDER BY name, version"
    names = strings("judge", "judge_version", "judge_mode", "judge_lab")
    return store.frame(sql, {"judge_id": pl.Int64} | names).filter(JUDGED)


def calendar(store: Store) -> pl.DataFrame:
    """How many `rows` count, by `table`, `date`, `task_id`, `judge_id` and `purpose`."""
    sql = " UNION ALL ".join(
        f"""SELECT '{table}', date, task_id, judge_id, purpose, count(*)
            FROM {table} INDEXED BY {table}_by_night WHERE {_WATCHED} AND {_COUNTS.format(table)}
            GROUP BY date, task_id, judge_id, purpose"""
        for table in _SIDES
    )
    ids = {"date": pl.Date, "task_id": pl.Int64, "judge_id": pl.Int64}
    return store.frame(sql, {"table": pl.String} | ids | {"purpose": pl.String, "rows": pl.Int64})


def attempts(
    store: Store, tasks: Mapping[str, int], gone: pl.DataFrame, dates: Sequence[dt.date]
) -> pl.DataFrame:
    """These nights' attempts, in order. `tasks` gives a task's id for each table.

    `item` only tells whether failures come together, so it is null if none failed.
    """
    schema = _ATTEMPT | {"id": pl.Int64, "date": pl.Date, "anchor": pl.Boolean}
    schema |= {"score": pl.Float64, "u_reason": pl.String}
    parts = []
    for table, task in tasks.items():
        output, versus = _SIDES[table]
        score = "score" if table == "gradings" else "NULL"
        sql = f"""(SELECT id, date, judge_id, {output} AS output_id, {versus} AS versus,
                       purpose = 'anchor' AS anchor, {score} AS score, u_reason
                   FROM {table} INDEXED BY {table}_by_night
                   WHERE date IN (SELECT value FROM json_each(?)) AND task_id = ? AND {_WATCHED})"""
        rows = store.columns(sql, schema, (listed(dates), task))
        aside = gone.filter(kind=table)["row_id"].implode()
        parts.append(rows.filter(~pl.col("id").is_in(aside)).sort("id"))
    rows = pl.concat(parts)
    outputs = rows["output_id"].unique() if rows["u_reason"].count() else ()
    sql = "outputs WHERE id IN (SELECT value FROM json_each(?))"
    items = store.columns(sql, {"id": pl.Int64, "item": pl.String}, (listed(outputs),))
    return rows.join(items.rename({"id": "output_id"}), "output_id", "left", maintain_order="left")


def refusals(store: Store, tasks: Mapping[str, int]) -> pl.DataFrame:
    """The first `date` on which a judge that radar calls gave nothing usable for a live output."""
    parts = []
    for table, task in tasks.items():
        output, versus = _SIDES[table]
        index = "INDEXED BY gradings_left_u" if table == "gradings" else ""
        sql = f"""SELECT judge_id, {output}, {versus}, min(date) FROM {table} {index}
                  WHERE u_reason IS NOT NULL AND u_reason NOT IN (SELECT value FROM json_each(?))
                    AND task_id = ? AND purpose = 'live' AND judge_mode != 'imported'
                    AND {_COUNTS.format(table)}
                  GROUP BY 1, 2, 3"""
        parts.append(store.frame(sql, _ATTEMPT | {"date": pl.Date}, (listed(OUTAGES), task)))
    return pl.concat(parts)


def anchored(store: Store, task: int | None) -> list[int]:
    """The outputs that have been graded as this task's anchors, in order."""
    sql = """SELECT DISTINCT output_id FROM gradings WHERE task_id = ? AND purpose = 'anchor'
             ORDER BY output_id"""
    return [output for (output,) in store.db.execute(sql, (task,))]
