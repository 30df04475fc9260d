"""The store's verdicts as the records that `Evidence` is assembled from."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from radar.evidence import REASONS, Evidence, Lookup
from radar.evidence.assembly import KINDS, Records, assemble
from radar.evidence.tasks import Task
from radar.models import Model
from radar.result import strings
from radar.store import extras, gradings, outputs, panels
from radar.store.database import Store, listed
from radar.store.imports import OWN
from radar.watch import records as watch

_VERDICT = {"id": pl.Int64, "judge_id": pl.Int32, "date": pl.Date, "u_reason": pl.String}
_ORIGIN = {"import_id": pl.Int64, "extras_id": pl.Int64}
_USAGE = {"task_id": pl.Int64, "purpose": pl.String, "judge_id": pl.Int32, "rows": pl.Int64}
_REASONS = "SELECT grading_id, reason FROM reasons WHERE grading_id"
_PAIR_REASONS = "SELECT id, reason FROM comparisons WHERE reason IS NOT NULL AND id"


def load(
    store: Store,
    tasks: Mapping[str, Task],
    models: Mapping[str, Model],
    purposes: Sequence[str] = ("live", "shadow"),
    since: dt.date | None = None,
) -> Evidence:
    """The verdicts that count now, to be loaded task by task; with `since`, from that date on.

    `tasks` and `models` are the workspace's: they name the current rubric, the bands, and labs.
    """
    with store.snapshot():
        aside = _aside(store)
        used = usage(store, aside)
        last = {kind: store.last_id(kind) for kind in KINDS}
        view = _View(store.path, last, aside, extras.types(store), since)
        outline = Evidence(
            "the store",
            stored=True,
            panels=panels.history(store),
            texts=_lookup(store, outputs.texts),
            reasons=_lookup(store, partial(_reasons, _REASONS)),
            pair_reasons=_lookup(store, partial(_reasons, _PAIR_REASONS)),
            keys=_lookup(store, outputs.keys),
        )
        gone = used.group_by("judge_id").agg(pl.sum("rows")).filter(rows=0)
        records = Records(
            outline,
            gradings.versions(store, tasks),
            judges(store).join(gone, "judge_id", "anti"),
            used.filter(pl.col("rows") > 0),
            _firsts(store, used),
            view.verdicts,
            view.outputs,
            view.extras,
            watch.changes(store),
        )
    evidence = assemble(records, tasks, models, purposes)
    return evidence if since is None else evidence.filter(pl.col("date") >= since)


def usage(store: Store, aside: pl.DataFrame | None = None) -> pl.DataFrame:
    """For each kind, task, purpose and judge: how many `rows` count."""
    aside = _aside(store) if aside is None else aside
    keys = ["kind", *list(_USAGE)[:-1]]
    counts = " UNION ALL ".join(
        f"SELECT '{kind}', task_id, purpose, judge_id, count(*) FROM {kind} GROUP BY 2, 3, 4"
        for kind in KINDS
    )
    gone = aside.group_by(keys).len("gone")
    return (
        store.frame(counts, {"kind": pl.String} | _USAGE)
        .join(gone, keys, "left", maintain_order="left")
        .fill_null(0)
        .select(*keys, pl.col("rows") - pl.col("gone"))
    )


def _aside(store: Store) -> pl.DataFrame:
    sql = """SELECT kind, row_id, coalesce(g.task_id, c.task_id),
                 coalesce(g.purpose, c.purpose), coalesce(g.judge_id, c.judge_id)
             FROM aside LEFT JOIN gradings g ON kind = 'gradings' AND g.id = row_id
             LEFT JOIN comparisons c ON kind = 'comparisons' AND c.id = row_id"""
    schema = {"kind": pl.String, "row": pl.Int64}
    return store.frame(sql, schema | {name: _USAGE[name] for name in list(_USAGE)[:-1]})


def judges(store: Store) -> pl.DataFrame:
    names = ("judge", "judge_version", "judge_mode", "judge_model", "judge_lab")
    return store.frame(
        "SELECT id, name, version, mode, model, lab FROM judges",
        {"judge_id": pl.Int32} | strings(*names),
    )


def _firsts(store: Store, used: pl.DataFrame) -> pl.DataFrame:
    """A score that was corrected since still says who came first."""
    sql = """SELECT task_id, judge_id, gradings.id, batch FROM json_each(?) pair
             CROSS JOIN gradings ON gradings.id = (
                 SELECT id FROM gradings INDEXED BY gradings_by_task
                 WHERE task_id = json_extract(pair.value, '$[0]') AND purpose = 'live'
                   AND judge_id = json_extract(pair.value, '$[1]') AND score IS NOT NULL
                   AND id NOT IN (
                       SELECT row_id FROM aside WHERE kind = 'gradings' AND state = 'retracted')
                 ORDER BY id LIMIT 1)
             LEFT JOIN imports ON imports.id = import_id"""
    pairs = used.filter(kind="gradings", purpose="live").select("task_id", "judge_id")
    schema = {"task_id": pl.Int64, "judge_id": pl.Int32, "row": pl.Int64, "command": pl.Int64}
    return store.frame(sql, schema, (listed(pairs.rows()),))


@dataclass(frozen=True)
class _View:
    """The store as it was when the evidence was made. Rows are only added, so ids bound it."""

    path: Path | None
    last: Mapping[str, int]
    aside: pl.DataFrame
    extras: Mapping[str, pl.DataType]
    since: dt.date | None

    def verdicts(self, kind: str, tasks: Sequence[int], purposes: Sequence[str]) -> pl.DataFrame:
        schema = _VERDICT | OWN[kind] | (_ORIGIN if self.extras else {})
        rows = f"""{kind} INDEXED BY {kind}_by_task
                   WHERE task_id IN (SELECT value FROM json_each(?)) AND purpose = ? AND id <= ?"""
        if self.since:
            rows += f" AND date >= '{self.since}'"
        with Store(self.path) as store:
            found = pl.concat(
                store.columns(rows, schema, (listed(tasks), one, self.last[kind])).with_columns(
                    purpose=pl.lit(one)
                )
                for one in dict.fromkeys(purposes)
            )
            gone = self.aside.filter(kind=kind)["row"].implode()
            found = found.filter(~pl.col("id").is_in(gone)).sort("id").rename({"id": "row"})
            if self.extras:
                found = extras.attached(store, found, self.extras).rename({"import_id": "source"})
        return found

    def outputs(self, tasks: Sequence[str]) -> pl.DataFrame:
        with Store(self.path) as store:
            return outputs.of_tasks(store, tasks, self.extras)


def _reasons(query: str, store: Store, rows: Sequence[int]) -> pl.DataFrame:
    return store.frame(f"{query} IN (SELECT value FROM json_each(?))", REASONS, (listed(rows),))


def _lookup(store: Store, query: Callable[[Store, Sequence[int]], pl.DataFrame]) -> Lookup:
    """A result outlives its connection, so each look-up opens its own."""

    def look_up(ids: Sequence[int]) -> pl.DataFrame:
        with Store(store.path) as reopened:
            return query(reopened, ids)

    return look_up
