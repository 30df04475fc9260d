"""Reading the store's verdicts into the frames that analyses take."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import polars as pl

from radar.evidence import (
    COMPARISONS,
    GRADINGS,
    REASONS,
    Evidence,
    Lookup,
    lab_of,
    plain_winners,
    rater,
    same_model,
)
from radar.models import Model
from radar.outcome import Doubt, count
from radar.store import outputs, panels
from radar.store.database import Store
from radar.store.gradings import task_hash
from radar.tasks import Scale, Task

_VERDICT = {
    "id": pl.Int64,
    "task_id": pl.Int32,
    "judge_id": pl.Int32,
    "date": pl.Date,
    "purpose": pl.String,
    "u_reason": pl.String,
}
_COLUMNS: dict[str, dict[str, Any]] = {
    "gradings": _VERDICT | {"output_id": pl.Int64, "route": pl.String, "score": pl.Float64},
    "comparisons": _VERDICT | {"output_a": pl.Int64, "output_b": pl.Int64, "winner": pl.String},
    "outputs": {"id": pl.Int64}
    | dict.fromkeys(("task", "item", "cluster", "model", "model_lab"), pl.String),
}
_kept: ContextVar[dict[object, pl.DataFrame]] = ContextVar("kept")


@contextmanager
def reading_once() -> Iterator[None]:
    """Rows are only appended, so inside this block each load reads just those that are new."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def load(
    store: Store,
    tasks: Mapping[str, Task],
    models: Mapping[str, Model],
    purposes: Sequence[str] = ("live", "shadow"),
) -> Evidence:
    """The verdicts of these purposes, under each task's current rubric.

    `tasks` and `models` are the workspace's: they name the current rubric, the bands, and labs.
    """
    gradings, comparisons = (_verdicts(store, t, purposes) for t in ("gradings", "comparisons"))
    # Read after the verdicts: rows are only added, so these hold all that the verdicts refer to.
    stored = {row["id"]: row for row in store.rows("SELECT * FROM tasks")}
    judges = _judges(store, models)
    written = _outputs(store, models)

    gradings, left_out = _current_rubrics(gradings, stored, tasks)
    comparisons, also_left_out = _current_rubrics(comparisons, stored, tasks)
    in_use = sorted({*comparisons["task_id"].unique(), *gradings["task_id"].unique()})
    gradings = gradings.join(judges, "judge_id", maintain_order="left")
    comparisons = comparisons.join(judges, "judge_id", maintain_order="left")
    zero = _zero_points(store, gradings, judges, stored)
    gradings, comparisons = gradings.filter("stands"), comparisons.filter("stands")

    def own(suffix: str) -> pl.Expr:
        names = pl.col("judge"), pl.col("judge_model")
        return same_model(pl.col(f"model{suffix}"), *names).alias(f"own{suffix}")

    def side(letter: str) -> pl.DataFrame:
        names = {"output_id": f"output_{letter}", "model": f"model_{letter}"}
        return written.rename(names | {"model_lab": f"model_{letter}_lab"})

    return Evidence(
        source="the store",
        gradings=gradings.join(written, "output_id", maintain_order="left")
        .with_columns(own(""))
        .select(GRADINGS.names()),
        comparisons=comparisons.join(side("a"), "output_a", maintain_order="left")
        .join(side("b"), "output_b", maintain_order="left")
        .with_columns(own("_a"), own("_b"), *plain_winners())
        .select(COMPARISONS.names()),
        tasks={
            stored[i]["name"]: _task(stored[i], tasks)
            for i in in_use
            if stored[i]["low"] is not None
        },
        zero=zero,
        panels=panels.history(store),
        notes=list(dict.fromkeys([*left_out, *also_left_out])),
        texts=_lookup(store, outputs.texts),
        reasons=_lookup(store, _reasons),
    )


def _judges(store: Store, models: Mapping[str, Model]) -> pl.DataFrame:
    names = ("judge", "judge_version", "judge_mode", "judge_model", "judge_lab")
    judges = store.frame(
        "SELECT id, name, version, mode, model, lab FROM judges",
        {"judge_id": pl.Int32} | dict.fromkeys(names, pl.String),
    )
    lab = pl.coalesce(pl.col("judge_lab").str.to_lowercase(), lab_of("judge", models))
    return judges.with_columns(rater(), judge_lab=lab)


def _table(store: Store, name: str) -> pl.DataFrame:
    schema, kept = _COLUMNS[name], _kept.get({})
    earlier = kept.get((store.path, name), pl.DataFrame(schema=schema))
    sql = f"SELECT {', '.join(schema)} FROM {name} WHERE id > ? ORDER BY id"
    added = store.frame(sql, schema, (earlier["id"].max() or 0,))
    kept[store.path, name] = whole = pl.concat([earlier, added])
    return whole


def _verdicts(store: Store, table: str, purposes: Sequence[str]) -> pl.DataFrame:
    sql = "SELECT verdict_id FROM replaced WHERE kind = ?"
    replaced = store.frame(sql, {"id": pl.Int64}, (table,))["id"].implode()
    wanted = _table(store, table).filter(pl.col("purpose").is_in(list(purposes)))
    return wanted.with_columns(stands=~pl.col("id").is_in(replaced)).rename({"id": "row"})


def _outputs(store: Store, models: Mapping[str, Model]) -> pl.DataFrame:
    written = _table(store, "outputs").rename({"id": "output_id"})
    return written.with_columns(
        cluster=pl.coalesce("cluster", "item"),
        model_lab=pl.coalesce(pl.col("model_lab").str.to_lowercase(), lab_of("model", models)),
    )


def _current_rubrics(
    verdicts: pl.DataFrame, stored: Mapping[int, dict[str, Any]], tasks: Mapping[str, Task]
) -> tuple[pl.DataFrame, list[str]]:
    """Keep one rubric a task: that of tasks.yaml if it has live verdicts, else the newest."""
    used = verdicts.group_by("task_id").agg(pl.len(), live=(pl.col("purpose") == "live").any())
    rubrics: dict[str, list[tuple[bool, bool, int, int]]] = {}
    for task, rows, live in used.iter_rows():
        name = stored[task]["name"]
        configured = name in tasks and stored[task]["hash"] == task_hash(name, tasks[name])
        rubrics.setdefault(name, []).append((live, configured, task, rows))
    keep, notes = [], list[str]()
    for name, versions in sorted(rubrics.items()):
        *earlier, (_, configured, task, _) = sorted(versions)
        keep.append(task)
        if not configured and stored[task]["rubric"] and name in tasks and tasks[name].rubric:
            stale = f"{name}: nothing is graded yet under the rubric now in params/tasks.yaml."
            notes.append(Doubt(f"{stale} These verdicts are of the earlier one."))
        if earlier:
            rows = count(sum(version[3] for version in earlier), "verdict")
            notes.append(f"{name}: left out {rows} given under another rubric or scale.")
    return verdicts.filter(pl.col("task_id").is_in(keep)) if notes else verdicts, notes


def _task(row: dict[str, Any], tasks: Mapping[str, Task]) -> Task:
    scale = Scale(row["low"], row["high"], bool(row["binary"]))
    configured = tasks.get(row["name"])
    bands = configured.bands if configured and configured.scale == scale else None
    lower = bool(configured and configured.lower_is_better)
    return Task(scale=scale, rubric=row["rubric"], bands=bands, lower_is_better=lower)


def _zero_points(
    store: Store, gradings: pl.DataFrame, judges: pl.DataFrame, stored: Mapping[int, dict[str, Any]]
) -> dict[str, list[str]]:
    """Whoever came first fixes a task's zero: the first import's judges, or the first panel."""
    live = gradings.lazy().filter(
        pl.col("purpose") == "live", pl.col("judge_mode") != "human", pl.col("score").is_not_null()
    )
    firsts = live.group_by("task_id", "judge_id").agg(pl.col("row").min()).sort("row").collect()
    raters = dict(judges.select("judge_id", "rater").iter_rows())
    seated = [{seat.id for seat in panel.seats} for panel in panels.history(store)]
    batch = (
        "SELECT batch FROM gradings JOIN imports ON imports.id = import_id WHERE gradings.id = ?"
    )
    zero = {}
    for (task,), rows in firsts.group_by("task_id", maintain_order=True):
        origin = {judge: store.value(batch, (row,)) for _, judge, row in rows.iter_rows()}
        first = rows["judge_id"][0]
        chosen = {judge for judge, file in origin.items() if file == origin[first]}
        if origin[first] is None:
            chosen &= next((panel for panel in seated if first in panel), chosen)
        zero[stored[task]["name"]] = sorted(raters[judge] for judge in chosen)
    return zero


def _reasons(store: Store, rows: Sequence[int]) -> pl.DataFrame:
    sql = "SELECT * FROM reasons WHERE grading_id IN (SELECT value FROM json_each(?))"
    return store.frame(sql, REASONS, (json.dumps(list(rows)),))


def _lookup(store: Store, query: Callable[[Store, Sequence[int]], pl.DataFrame]) -> Lookup:
    """A result outlives its connection, so each look-up opens its own."""

    def look_up(ids: Sequence[int]) -> pl.DataFrame:
        with Store(store.path) as reopened:
            return query(reopened, ids)

    return look_up
