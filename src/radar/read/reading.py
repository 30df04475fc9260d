"""Tables, or the store, as the evidence that analyses take."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import polars as pl

from radar.errors import RadarError
from radar.evidence import HUMAN, LIVE, REASONS, SCORED, TEXTS, Evidence, Lookup
from radar.evidence.assembly import KINDS, Records, Version, assemble
from radar.evidence.columns import EXTRA
from radar.evidence.tasks import Task
from radar.models import Model
from radar.outcome import Doubt, count, listing
from radar.params import checked
from radar.read import loading
from radar.read.columns import Layout
from radar.read.gather import Gathered, gather, judges_of, on_scales, own_columns, placed
from radar.read.identity import Outputs
from radar.read.scales import Scales
from radar.store import evidence as stored
from radar.store.gradings import task_hash
from radar.store.outputs import keyed
from radar.workspace import Workspace

#: Labels that are given in JupyterLab lie beside their file, under its name with this ending.
LABELS_SUFFIX = ".labels.csv"


class UnreadLabels(Doubt):
    """A note that such labels were left out."""


class Columns(TypedDict, total=False):
    """How to find a table's columns. `read` explains each."""

    columns: dict[str, str] | None
    values: dict[str, str] | None
    encoding: str | None


class Format(Columns, total=False):
    """How to read a table of verdicts."""

    wide: str | None
    scale: Any
    winners: dict[str, str] | None


class Reading(Format, total=False):
    """How to read a table, and which rows to keep."""

    same_items: bool | None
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

    How to read a table:
        columns: which column is which, as in `{"item": "question_id"}`.
        values: a value for a column that is missing, as in `{"judge": "gpt-4o"}`. With
            `{"kim": "human"}`, the judge kim is a person.
        encoding: that of a text file that is not Unicode, such as "cp1252".
        wide: what the score columns stand for, "judges" or "tasks".
        scale: such as "1-5" or "binary". Otherwise `tasks.yaml` gives it, or else the data.
        winners: other spellings of a winner, as in `{"model_1": "a"}`.

    For a table and the store alike:
        same_items: pair items by id even where files give them different inputs.
        lower_is_better: as for toxicity. Scores keep their values.
        where: keep only the rows that meet this SQL condition, such as "category = 'math'".
        since: keep only the rows of this date or later.
    """
    home, since = Workspace(reading.get("workspace")), _date(reading.get("since"))
    if table is None or isinstance(table, Evidence):
        _refuse_format(reading, "the store" if table is None else "Evidence")
    if table is None:
        with home.store(create=False) as store:
            evidence = stored.load(store, home.tasks(), home.models(), purposes, since)
    else:
        evidence = table if isinstance(table, Evidence) else _tables(table, reading, home, purposes)
        evidence = evidence.filter(pl.col("date") >= since) if since else evidence
    if reading.get("same_items"):
        evidence = evidence.same_items()
    if reading.get("lower_is_better"):
        evidence = evidence.each(_turned)
    if where := reading.get("where"):
        evidence = evidence.filter(where)
    if (where or since) and not evidence.task_names:
        given = {"where": where and repr(where), "since": since}
        asked = (f"{name}={value}" for name, value in given.items() if value)
        raise RadarError(
            f"No verdict in {evidence.source} meets {listing(asked)}. Text is compared exactly, "
            "and a row with no date is not since any."
        )
    return evidence


def read_outputs(table: Any, **reading: Unpack[Columns]) -> tuple[pl.DataFrame, list[str]]:
    """Texts to be graded, and how they were read. `task` is null where the table gives none."""
    found = outputs_to_grade(table, reading, {})
    return found.rows["outputs"], list(found.notes)


def outputs_to_grade(table: Any, reading: Columns, known: Mapping[str, Sequence[str]]) -> Gathered:
    """The same, with the tables that they came from, and with names spelled as `known`."""
    found = gather(loading.load(table, Layout.of(reading), kind="outputs"), known)
    rows = found.rows["outputs"]
    empty = rows["output"].null_count()
    return replace(
        found,
        rows={"outputs": rows.with_columns(pl.col("output").fill_null(""))},
        notes=[*found.notes, *([f"Kept {count(empty, 'empty output')}."] if empty else [])],
    )


def _date(given: dt.date | str | None) -> dt.date | None:
    try:
        return dt.datetime.fromisoformat(str(given).strip()).date() if given else None
    except ValueError:
        raise RadarError(
            f"since (--since) cannot be {given!r}. Write a date as YYYY-MM-DD, such as 2026-03-01."
        ) from None


def _refuse_format(reading: Mapping[str, Any], source: str) -> None:
    if given := [f"`{name}=`" for name in Format.__annotations__ if reading.get(name)]:
        raise RadarError(
            f"{listing(given)} can only say how to read a table, and {source} is read already. "
            "Name a file or frame as `table`, or leave that out."
        )


def _turned(evidence: Evidence) -> Evidence:
    tasks = {n: t.model_copy(update={"lower_is_better": True}) for n, t in evidence.tasks.items()}
    return replace(evidence, tasks=tasks)


def _tables(table: Any, reading: Reading, home: Workspace, purposes: Sequence[str]) -> Evidence:
    tasks, models, outputs = home.tasks(), home.models(), Outputs()
    found = gather(loading.load(table, Layout.of(reading)), {"task": list(tasks)})
    found = placed(on_scales(found, Scales.of(reading, tasks)), outputs)
    if all(found.rows[kind].is_empty() for kind in KINDS):
        raise RadarError(
            f"{found.name} holds no verdicts. {' '.join(found.notes)} If a column holds scores, "
            "name it with --column score=COLUMN, or pass --wide judges or --wide tasks for several."
        )
    if not any(found.rows[kind].select(HUMAN.any()).item() for kind in KINDS):
        found = replace(found, notes=[*found.notes, *_unread_labels(found)])
    return assemble(_records(found, outputs, tasks, models), tasks, models, purposes)


def _unread_labels(found: Gathered) -> list[str]:
    beside = (table.path.with_suffix(LABELS_SUFFIX) for table in found.tables if table.path)
    return [
        UnreadLabels(f"People's labels in {path.name} were not read. Name it after the file.")
        for path in beside
        if path.is_file()
    ]


def _records(
    found: Gathered, outputs: Outputs, tasks: Mapping[str, Task], models: Mapping[str, Model]
) -> Records:
    """Number the files' tasks, judges and rows, as a store that imported them together would."""
    judges = judges_of((found.rows[kind] for kind in KINDS), models)
    judges = judges.with_columns(judge_id=pl.int_range(pl.len(), dtype=pl.Int32))
    ids = {rubric.version: n for n, rubric in enumerate(found.rubrics)}
    who = ["judge", "judge_version", "judge_mode"]

    def judge_id(part: pl.DataFrame) -> pl.Series:
        return part[who].join(judges[[*who, "judge_id"]], who, maintain_order="left")["judge_id"]

    rows = {
        kind: found.rows[kind].with_columns(
            judge_id(found.rows[kind]),
            row=pl.int_range(1, pl.len() + 1),
            task_id=pl.col("task_version").replace_strict(ids, return_dtype=pl.Int64),
            kind=pl.lit(kind),
        )
        for kind in KINDS
    }
    # A label keeps to a version only if the file named it, since no store need know any other.
    named = {
        task for part in rows.values() for task in set(part["task_id"].filter(part["exported"]))
    }
    current = {task_hash(name, task) for name, task in tasks.items()}
    own = own_columns(found.rows["outputs"])
    listed = found.rows["outputs"].group_by("output_id").agg(pl.col(own).last(ignore_nulls=True))
    written = outputs.rows.join(listed, "output_id", "left", maintain_order="left")
    texts = written.select("output_id", "hash").join(outputs.texts, "hash").select(TEXTS.names())
    types = pl.concat(
        (part.select(own_columns(part)).clear() for part in found.rows.values()),
        how="diagonal_relaxed",
    ).schema
    reasons = {kind: part.select(REASONS.names()).drop_nulls() for kind, part in rows.items()}
    return Records(
        Evidence(
            found.name,
            notes=found.notes,
            files=[table.path for table in found.tables if table.path],
            texts=_lookup(texts, "output_id"),
            reasons=_lookup(reasons["gradings"], "row"),
            pair_reasons=_lookup(reasons["comparisons"], "row"),
            keys=lambda ids: keyed(_lookup(written, "output_id")(ids)),
        ),
        versions={
            n: Version(r.name, r.hash if n in named else None, r.task, r.hash in current)
            for n, r in enumerate(found.rubrics)
        },
        judges=judges,
        usage=pl.concat(
            part.group_by("kind", "task_id", "purpose", "judge_id").len("rows")
            for part in rows.values()
        ),
        firsts=rows["gradings"]
        .lazy()
        .filter(LIVE, SCORED)
        .group_by("task_id", "judge_id")
        .agg(pl.min("row"), command=1)
        .collect(),
        verdicts=lambda kind, tasks, purposes: rows[kind].filter(
            pl.col("task_id").is_in(tasks), pl.col("purpose").is_in(purposes)
        ),
        outputs=lambda names: written,
        extras={name.removeprefix(EXTRA): kind for name, kind in types.items()},
    )


def _lookup(rows: pl.DataFrame, key: str) -> Lookup:
    return lambda ids: rows.filter(pl.col(key).is_in(list(ids)))
