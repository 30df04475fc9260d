"""The one place where a file's or a store's records become `Evidence`.

It settles the rubric in force, which rows count, each judge's and model's lab, and the zero point.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from radar.evidence.columns import (
    CHANGES,
    COMPARISONS,
    GRADINGS,
    JUDGED,
    KEYS,
    LIVE,
    lab_of,
    rater,
    spellings,
)
from radar.evidence.frames import Deferred, Evidence, Parts
from radar.evidence.items import pooled, split, unmet_labels
from radar.evidence.tasks import Task
from radar.evidence.widening import described, no_rows, public_name, widened
from radar.models import Model
from radar.outcome import Doubt, count, listing
from radar.seats import Snapshot

KINDS = {"gradings": GRADINGS, "comparisons": COMPARISONS}
#: The columns that name each kind's outputs.
SIDES = {"gradings": ["output_id"], "comparisons": ["output_a", "output_b"]}


@dataclass(frozen=True)
class Version:
    """One rubric and scale of a task. One that has only comparisons may have no `task`."""

    name: str
    hash: str | None
    task: Task | None
    #: Whether it is the one in `tasks.yaml`.
    configured: bool


@dataclass(frozen=True)
class Records:
    """Verdicts as a source keeps them: narrow, and referring to tasks, judges and outputs by id."""

    #: The source's name, notes, files, panels and look-ups.
    outline: Evidence
    #: By task id, oldest first.
    versions: Mapping[int, Version]
    #: `judge_id`, `judge`, `judge_version`, `judge_mode`, `judge_model` and `judge_lab`.
    judges: pl.DataFrame
    #: How many `rows` there are of each `kind`, `task_id`, `purpose` and `judge_id`.
    usage: pl.DataFrame
    #: For each `task_id` and `judge_id`, the first live score's `row`, and the `command` that
    #: brought it, which is null for a call.
    firsts: pl.DataFrame
    #: The rows of a kind with these task ids and purposes, in order.
    verdicts: Callable[[str, Sequence[int], Sequence[str]], pl.DataFrame]
    #: The outputs of the tasks with these names, in order.
    outputs: Callable[[Sequence[str]], pl.DataFrame]
    #: The users' own columns, which verdicts and outputs may have as `extra:<name>`.
    extras: Mapping[str, pl.DataType] = field(default_factory=dict)
    #: `task`, `judge_id` and `since`.
    changes: pl.DataFrame | None = None


def by_force(versions: Mapping[int, Version], usage: pl.DataFrame) -> list[int]:
    """Task ids in an order in which a task's last is in force.

    That is the one in `tasks.yaml` if judges have used it live, and else the newest that they have.
    """
    live, judged = (set(usage.filter(*kept)["task_id"]) for kept in ((LIVE,), (LIVE, JUDGED)))
    return sorted(versions, key=lambda n: (n in judged, n in live, versions[n].configured, n))


def assemble(
    records: Records,
    configured: Mapping[str, Task],
    models: Mapping[str, Model],
    purposes: Sequence[str],
) -> Evidence:
    """The verdicts of these purposes under each task's rubric in force; a store's, deferred."""
    judges, stored = _judges(records.judges, models), records.outline.stored
    usage = records.usage.join(judges.select("judge_id", "judge_mode"), "judge_id")
    notes = list(records.outline.notes)
    if not stored and (others := usage.filter(~pl.col("purpose").is_in(purposes))).height:
        given = listing(others["purpose"].unique().sort())
        notes.append(f"Left out {count(int(others['rows'].sum()), 'verdict')} given for {given}.")
    usage = usage.filter(pl.col("purpose").is_in(purposes))
    in_force = {
        kind: _in_force(records.versions, usage.filter(kind=kind), configured, notes)
        for kind in KINDS
    }
    chosen = {n: records.versions[i] for kind in reversed(KINDS) for n, i in in_force[kind].items()}
    scored = list(in_force["gradings"].values()) if "live" in purposes else []
    outline = replace(
        records.outline,
        tasks={name: version.task for name, version in chosen.items() if version.task},
        zero=_zero_points(records, judges, scored),
        notes=list(dict.fromkeys(notes)),
        keys=lambda ids: _keys(records.outline.keys(ids), chosen),
        extras=[public_name(name) for name in records.extras],
    )
    if records.changes is not None:
        changes = records.changes.join(judges, "judge_id", maintain_order="left")
        outline = replace(outline, changes=changes.select(CHANGES.names()))

    any_judged = not usage.filter(JUDGED).is_empty()

    def load(names: Sequence[str]) -> Evidence:
        rows = {
            kind: records.verdicts(kind, [ids[n] for n in names if n in ids], purposes)
            for kind, ids in in_force.items()
        }
        counted = pl.concat(rows[kind][side] for kind in KINDS for side in SIDES[kind])
        outputs, remarks = split(described(records.outputs(names), models), counted)
        gradings, comparisons = (
            widened(rows.pop(kind), judges, outputs, records.extras, KINDS[kind]) for kind in KINDS
        )
        remarks += pooled(gradings, comparisons, outline.extras, plain=not stored)
        remarks += unmet_labels(gradings, stored=stored) if any_judged else []
        notes = [*outline.notes, *remarks]
        return replace(outline, gradings=gradings, comparisons=comparisons, notes=notes)

    if not stored:
        return load(sorted(chosen))
    kept = pl.col("task_id").is_in([i for ids in in_force.values() for i in ids.values()])
    simulated = not usage.filter(kept, judge_mode="simulated").is_empty()
    gradings, comparisons = (no_rows(schema, records.extras) for schema in KINDS.values())
    outline = replace(outline, gradings=gradings, comparisons=comparisons)
    return Deferred(Parts(outline, sorted(chosen), load, simulated))


def _judges(judges: pl.DataFrame, models: Mapping[str, Model]) -> pl.DataFrame:
    named = judges.with_columns(pl.col("judge").replace(spellings(judges["judge"])))
    lab = pl.coalesce(pl.col("judge_lab").str.to_lowercase(), lab_of("judge", models))
    return named.with_columns(rater(), judge_lab=lab).sort("judge_id")


def _in_force(
    versions: Mapping[int, Version],
    usage: pl.DataFrame,
    configured: Mapping[str, Task],
    notes: list[str],
) -> dict[str, int]:
    """The id in force for each task in `usage`. What that leaves out is added to `notes`."""
    met = set(usage["task_id"])
    used: dict[str, list[int]] = {}
    for task in by_force(versions, usage):
        if task in met:
            used.setdefault(versions[task].name, []).append(task)
    for name, (*earlier, last) in sorted(used.items()):
        task_then, task_now = versions[last].task, configured.get(name)
        both = task_then and task_then.gradable and task_now and task_now.gradable
        if both and not versions[last].configured:
            stale = f"{name}: nothing is graded yet under the rubric now in params/tasks.yaml."
            notes.append(Doubt(f"{stale} These verdicts are of the earlier one."))
        old = usage.filter(LIVE, pl.col("task_id").is_in(earlier))
        sizes = {"verdict": old.filter(JUDGED), "label": old.filter(~JUDGED)}
        if left := listing(count(int(r["rows"].sum()), n) for n, r in sizes.items() if r.height):
            other = "given under another rubric or scale, counting each attempt"
            notes.append(f"{name}: left out {left} {other}.")
    return {name: tasks[-1] for name, tasks in sorted(used.items())}


def _zero_points(
    records: Records, judges: pl.DataFrame, tasks: Sequence[int]
) -> dict[str, list[str]]:
    """Whoever came first fixes a task's zero: the first command's judges, or the first panel."""
    firsts = records.firsts.filter(pl.col("task_id").is_in(tasks))
    firsts = firsts.join(judges, "judge_id").filter(JUDGED).sort("row")
    zero = {}
    for (task,), rows in firsts.group_by("task_id", maintain_order=True):
        first = rows.row(0, named=True)
        chosen = rows.filter(pl.col("command").eq_missing(pl.lit(first["command"], pl.Int64)))
        if first["command"] is None and (seats := _panel_of(first["judge_id"], records.outline)):
            chosen = chosen.filter(pl.col("judge_id").is_in([seat.id for seat in seats.seats]))
        zero[records.versions[task].name] = sorted(set(chosen["rater"]))
    return dict(sorted(zero.items()))


def _panel_of(judge: int, evidence: Evidence) -> Snapshot | None:
    return next((p for p in evidence.panels if any(seat.id == judge for seat in p.seats)), None)


def _keys(outputs: pl.DataFrame, in_force: Mapping[str, Version]) -> pl.DataFrame:
    def by_task(values: Mapping[str, str | None]) -> pl.Expr:
        return pl.col("task").replace_strict(values, default=None, return_dtype=pl.String)

    return outputs.with_columns(
        scale=by_task({name: str(v.task.scale) for name, v in in_force.items() if v.task}),
        task_version=by_task({name: v.hash and f"v{v.hash[:8]}" for name, v in in_force.items()}),
        # The key repeats the item, where no spreadsheet turns 007 into 7.
        output_key=pl.format("{}/{}", "output_key", "item"),
    ).select(KEYS.names())
