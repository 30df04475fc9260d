"""What an import or a grading run must know of the store, and writing verdicts in bulk."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from radar.evidence.assembly import SIDES
from radar.result import bools, strings
from radar.secrets import scrub
from radar.store import extras
from radar.store.database import Store, listed

_VERDICT = {"task_id": pl.Int64, "judge_id": pl.Int64, "judge_mode": pl.String}
_VERDICT |= {"date": pl.Date, "purpose": pl.String, "u_reason": pl.String}
#: The columns that only one kind of verdict has.
OWN: dict[str, dict[str, Any]] = {
    "gradings": {"output_id": pl.Int64, "route": pl.String, "score": pl.Float64},
    "comparisons": {"output_a": pl.Int64, "output_b": pl.Int64, "winner": pl.String}
    | {"share_a": pl.Float64, "ordered": pl.Boolean},
}
_HOLD = {"row_id": pl.Int64, "import_id": pl.Int64, "cells": pl.String}
_AMONG = "IN (SELECT value FROM json_each({}))"


def names(store: Store) -> dict[str, list[str]]:
    """The tasks, judges and models that the store knows, as it first spelled them."""
    queries = {
        "task": "SELECT name FROM tasks GROUP BY name ORDER BY min(id)",
        "judge": "SELECT name FROM judges GROUP BY name ORDER BY min(id)",
        "model": "SELECT model FROM outputs GROUP BY model ORDER BY min(id)",
    }
    return {what: [name for (name,) in store.db.execute(sql)] for what, sql in queries.items()}


def uses(store: Store, outputs: Sequence[int]) -> pl.DataFrame:
    """For these outputs, each `date` on which a judge met one live, and whether that use `stands`.

    Any other use, such as a label or a file that lists the output, has no date.
    """
    judged = """SELECT {1}, iif(purpose = 'live' AND judge_mode NOT IN ('human', 'model_labelled'),
                    date, NULL), id NOT IN (SELECT row_id FROM aside WHERE kind = '{0}')
                FROM {0} WHERE {1} IN wanted"""
    sql = f"""WITH wanted AS (SELECT value FROM json_each(?))
              SELECT row_id, NULL, import_id NOT IN retracted FROM listings
              WHERE kind = 'texts' AND row_id IN wanted
              UNION SELECT row_id, NULL, row_id NOT IN (SELECT row_id FROM outputs_aside)
              FROM listings WHERE kind = 'outputs' AND row_id IN wanted
              {" ".join(f"UNION {judged.format(k, side)}" for k in SIDES for side in SIDES[k])}"""
    schema = {"output_id": pl.Int64, "date": pl.Date, "stands": pl.Boolean}
    return store.frame(sql, schema, (listed(outputs),))


def verdicts(
    store: Store, kind: str, outputs: Sequence[int], offered: pl.DataFrame, batches: Iterable[int]
) -> pl.DataFrame:
    """The verdicts on these outputs that the `offered` ones may repeat or correct.

    Those are by their judges or from these `batches`, and of their dates unless they are labels.

    A verdict has a row for each batch that holds it, which says whether that hold `stands`, and
    the hash of the file that first brought it as its `origin`.
    """
    columns = _VERDICT | OWN[kind]
    reason = (
        "(SELECT reason FROM reasons WHERE grading_id = v.id)" if kind == "gradings" else "reason"
    )
    sql = f"""SELECT v.id, import_id, cells, {", ".join(columns)}, j.name, j.version, {reason}, hash
              FROM {kind} v CROSS JOIN judges j ON j.id = judge_id
              LEFT JOIN extras ON extras.id = extras_id LEFT JOIN imports ON imports.id = import_id
              WHERE {SIDES[kind][0]} {_AMONG.format(":outputs")}
                AND (j.name {_AMONG.format(":judges")} OR import_id {_AMONG.format(":batches")})
                AND (date IS NULL OR date {_AMONG.format(":dates")}
                     OR judge_mode IN ('human', 'model_labelled'))"""
    more = strings("judge", "judge_version", "reason", "origin")
    arguments = {"outputs": listed(outputs), "batches": listed(batches)}
    arguments |= {f"{name}s": listed(offered[name].unique()) for name in ("judge", "date")}
    rows = store.frame(sql, _HOLD | columns | more, arguments)
    shared = _listings(store, kind, rows["row_id"].to_list()).select("row_id", "import_id")
    also = rows.drop("import_id").join(shared, "row_id").select(rows.columns)
    return _standing(store, kind, pl.concat([rows, also]))


def graded(store: Store, outputs: Sequence[int]) -> pl.DataFrame:
    """A row for each batch that had one of these outputs graded, as `verdicts` gives them."""
    rows = _listings(store, "outputs", outputs).with_columns(output_id="row_id")
    return _standing(store, "outputs", rows)


def cells(store: Store, outputs: Sequence[int]) -> pl.DataFrame:
    """The own columns that these outputs have."""
    sql = f"""SELECT o.id, cells FROM whole_outputs o CROSS JOIN extras ON extras.id = extras_id
              WHERE o.id {_AMONG.format("?")}"""
    return store.frame(sql, {"output_id": pl.Int64, "cells": pl.String}, (listed(outputs),))


def _listings(store: Store, kind: str, rows: Sequence[int]) -> pl.DataFrame:
    sql = f"""SELECT row_id, import_id, cells, date FROM listings LEFT JOIN extras ON id = extras_id
              WHERE kind = ? AND row_id {_AMONG.format("?")}"""
    return store.frame(sql, _HOLD | {"date": pl.Date}, (kind, listed(rows)))


def _standing(store: Store, kind: str, holds: pl.DataFrame) -> pl.DataFrame:
    """Add whether each hold `stands`, and whether its file has `moved_on` to a later version."""
    sql = """SELECT row_id, import_id, 0, EXISTS (
                 SELECT 1 FROM superseded s JOIN imports old ON old.id = s.import_id
                 JOIN imports new ON new.id = by_id AND new.name = old.name
                 WHERE s.kind = :kind AND s.row_id = ended.row_id AND old.id = ended.import_id)
             FROM ended WHERE kind = :kind AND row_id IN (SELECT value FROM json_each(:rows))"""
    hold = {"row_id": pl.Int64, "import_id": pl.Int64}
    flags = bools("stands", "moved_on")
    ended = store.frame(sql, hold | flags, {"kind": kind, "rows": listed(holds["row_id"])})
    holds = holds.join(ended, list(hold), "left").sort(list(hold))
    return holds.with_columns(pl.col("stands").fill_null(True), pl.col("moved_on").fill_null(False))


def mode_of(store: Store, judge: int) -> str:
    return str(store.value("SELECT mode FROM judges WHERE id = ?", (judge,)))


def scrubbed(reasons: pl.Series) -> pl.Series:
    """Reasons as they are stored."""
    return reasons.map_elements(scrub, pl.String)


def add_verdicts(store: Store, kind: str, rows: pl.DataFrame) -> None:
    start = store.last_id(kind) + 1
    rows = rows.with_columns(
        pl.col("date").cast(pl.String),
        id=pl.int_range(start, start + pl.len()),
        extras_id=extras.ids(store, rows["cells"]),
    )
    columns = ["id", *_VERDICT, *OWN[kind], "import_id", "extras_id"]
    if kind == "comparisons":
        store.insert_frame(kind, rows.select(*columns, "reason"))
    else:
        store.insert_frame(kind, rows.select(columns))
        store.insert_frame("reasons", rows.select("reason", grading_id="id").drop_nulls())
