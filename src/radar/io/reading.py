"""Tables as the evidence that analyses take."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import polars as pl

from radar.errors import RadarError
from radar.evidence import (
    COMPARISONS,
    GRADINGS,
    TEXTS,
    Evidence,
    lab_of,
    rater,
    same_model,
)
from radar.io.columns import Layout
from radar.io.gather import gather, judges_of, load
from radar.io.identity import Outputs
from radar.io.scales import Rubric, Scales
from radar.outcome import count, listing
from radar.params import checked
from radar.workspace import Workspace


class Reading(TypedDict, total=False):
    """How to read a table, and which rows to keep. `read` explains each."""

    columns: dict[str, str] | None
    values: dict[str, str] | None
    wide: str | None
    scale: Any
    winners: dict[str, str] | None
    lower_is_better: bool | None
    where: str | None
    since: dt.date | str | None
    workspace: str | Path | None


@checked
def read(
    table: Any = None,
    *,
    purposes: Sequence[str] = ("live", "shadow"),
    **reading: Unpack[Reading],
) -> Evidence:
    """Read a path, several paths, or a polars or pandas frame; with no table, the store.

    `columns` says which column is which (`{"item": "question_id"}`), `values` fills a column that
    is missing (`{"judge": "gpt-4o"}`), and `wide` says what score columns stand for: "judges" or
    "tasks". `where` is a polars SQL expression, and `since` a date: only such rows are kept.
    """
    home = Workspace(reading.get("workspace"))
    if table is None or isinstance(table, Evidence):
        if given := [
            n for n in ("columns", "values", "wide", "scale", "winners") if reading.get(n)
        ]:
            raise RadarError(f"{listing(given)} can only say how to read a table. Name one.")
        evidence = home.evidence(purposes) if table is None else table
    else:
        evidence = _from_tables(table, reading, home, purposes)
    if reading.get("lower_is_better"):
        turned = {
            n: t.model_copy(update={"lower_is_better": True}) for n, t in evidence.tasks.items()
        }
        evidence = replace(evidence, tasks=turned)
    if where := reading.get("where"):
        evidence = evidence.filter(pl.sql_expr(where))
    if since := reading.get("since"):
        evidence = evidence.filter(pl.col("date") >= dt.date.fromisoformat(str(since)))
    return evidence


def _from_tables(
    table: Any, reading: Reading, home: Workspace, purposes: Sequence[str]
) -> Evidence:
    outputs = Outputs()
    tasks, models = home.tasks(), home.models()
    found = gather(table, Layout.of(reading), Scales.of(reading, tasks), outputs)
    source, notes = found.name, list(found.notes)
    if found.gradings.is_empty() and found.comparisons.is_empty():
        raise RadarError(
            f"{source} holds no verdicts. {' '.join(notes)} If a column holds scores, name it with "
            "--column score=COLUMN, or pass --wide judges or --wide tasks for several."
        )
    configured = {Rubric.of(name, task).version for name, task in tasks.items()}
    gradings, comparisons = (
        _in_force(rows, purposes, configured, notes) for rows in (found.gradings, found.comparisons)
    )
    versions = {*gradings["task_version"].unique()}
    compared = {*comparisons["task_version"].unique()}
    judges = judges_of(found, models).with_columns(
        rater(), judge_lab=pl.coalesce("judge_lab", lab_of("judge", models))
    )
    written = outputs.rows.with_columns(
        cluster=pl.coalesce("cluster", "item"),
        model_lab=pl.coalesce("model_lab", lab_of("model", models)),
    )
    reasons = gradings.select("row", "reason").drop_nulls()
    texts = written.select("output_id", "hash").join(found.texts, "hash").select(TEXTS.names())
    gradings = _described(gradings, judges, written, {"output_id": ""})
    own = {**comparisons.schema, **gradings.schema}
    extras = {
        n[6:]: t
        for n, t in own.items()
        if n[:6] == "extra:" and n[6:] not in {*GRADINGS, *COMPARISONS}
    }

    def shaped(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
        given = {
            n: pl.col(f"extra:{n}") if f"extra:{n}" in rows else pl.lit(None, t)
            for n, t in extras.items()
        }
        return rows.with_columns(**given).select(*schema, *extras)

    comparisons = _described(comparisons, judges, written, {"output_a": "_a", "output_b": "_b"})
    live = (
        pl.col("purpose") == "live",
        pl.col("judge_mode") != "human",
        pl.col("score").is_not_null(),
    )
    zero = gradings.lazy().filter(live).group_by("task").agg(pl.col("rater").unique().sort())
    return Evidence(
        source=source,
        gradings=shaped(gradings, GRADINGS),
        extras=list(extras),
        comparisons=shaped(comparisons, COMPARISONS),
        tasks={
            rubric.name: rubric.task
            for wanted in (compared, versions)
            for rubric in found.rubrics
            if rubric.task and rubric.version in wanted
        },
        zero=dict(zero.sort("task").collect().iter_rows()),
        notes=notes,
        files=[path for path in found.sources if path],
        texts=lambda ids: texts.filter(pl.col("output_id").is_in(list(ids))),
        reasons=lambda rows: reasons.filter(pl.col("row").is_in(list(rows))),
    )


def read_outputs(
    table: Any,
    *,
    columns: Mapping[str, str] | None = None,
    values: Mapping[str, object] | None = None,
) -> tuple[pl.DataFrame, list[str]]:
    """Texts to be graded, and how they were read. `task` is null where the table gives none."""
    _, parts, notes = load(table, Layout(columns, values), kind="outputs")
    rows = parts["outputs"]
    if empty := rows["output"].null_count():
        notes.append(f"Kept {count(empty, 'empty output')}.")
    texts = "input", pl.col("output").fill_null(""), "context", "reference"
    return rows.select("task", "item", "model", *texts, "model_lab", "cluster"), notes


def _in_force(
    rows: pl.DataFrame, purposes: Sequence[str], configured: set[str], notes: list[str]
) -> pl.DataFrame:
    """Number the rows, and keep those that the store would give: one rubric a task."""
    rows = rows.with_columns(row=pl.int_range(1, pl.len() + 1))
    wanted = rows["purpose"].is_in(list(purposes))
    if not wanted.all():
        others = listing(rows["purpose"].filter(~wanted).unique().sort())
        notes.append(f"Left out {count(int((~wanted).sum()), 'verdict')} given for {others}.")
        rows = rows.filter(wanted)
    used = rows.group_by("task", "task_version").agg(
        pl.min("row"), pl.len(), live=(pl.col("purpose") == "live").any()
    )
    used = used.sort("task", "live", pl.col("task_version").is_in(configured), "row")
    earlier = used.filter(~pl.col("task").is_last_distinct())
    for task, n in earlier.group_by("task", maintain_order=True).agg(pl.sum("len")).iter_rows():
        notes.append(f"{task}: left out {count(n, 'verdict')} given under another rubric or scale.")
    if earlier.is_empty():
        return rows
    return rows.join(earlier, ["task", "task_version"], "anti", maintain_order="left")


def _described(
    rows: pl.DataFrame, judges: pl.DataFrame, outputs: pl.DataFrame, sides: Mapping[str, str]
) -> pl.DataFrame:
    """Add what is known of each verdict's judge and outputs."""
    keys = ["judge", "judge_version"]
    judged = rows.select(keys).join(judges, keys, "left", maintain_order="left")
    rows = rows.with_columns(judged.select("rater", "judge_lab", "judge_model"))
    for column, side in sides.items():
        # A file's outputs are numbered from 1, in order.
        output = outputs.select("cluster", "model_lab")[rows[column] - 1]
        own = same_model(pl.col(f"model{side}"), pl.col("judge"), pl.col("judge_model"))
        rows = rows.with_columns(
            output["cluster"],
            output["model_lab"].alias(f"model{side}_lab"),
            own.alias(f"own{side}"),
        )
    return rows
