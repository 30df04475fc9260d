"""Importing tables into the store: all or nothing, and only what it lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import polars as pl

from radar.errors import RadarError
from radar.evidence.assembly import KINDS, SIDES, Version, by_force
from radar.evidence.items import averaged
from radar.models import Model
from radar.outcome import Doubt, Outcome, count, listing, progress
from radar.params import checked
from radar.read import loading
from radar.read.changes import Changes, changes
from radar.read.columns import Layout
from radar.read.gather import Gathered, gather, judges_of, on_scales, placed
from radar.read.identity import Outputs
from radar.read.overlap import Lineage, Names
from radar.read.reading import Format
from radar.read.scales import Rubric, Scales
from radar.result import Result
from radar.store import Store, batches, evidence, extras, gradings, imports, outputs
from radar.workspace import Workspace

_STEP = 100_000


@dataclass(frozen=True, repr=False, kw_only=True)
class Imported(Result):
    """What was added. `undetermined` of the added verdicts are U; `known` ones were skipped.

    `replaced` counts the stored verdicts that these rows correct.
    """

    source: str
    gradings: int
    comparisons: int
    texts: int
    undetermined: int
    known: int
    replaced: int
    notes: list[str]

    @property
    def outcome(self) -> Outcome:
        added = {"grading": self.gradings, "comparison": self.comparisons, "text": self.texts}
        what = listing(count(n, noun) for noun, n in added.items() if n) or "nothing new"
        headline = f"Imported {what} from {self.source}."
        if self.undetermined:
            headline += f" U: {count(self.undetermined, 'verdict')}."
        if self.known:
            headline += f" The store already had {count(self.known, 'verdict')}."
        if self.replaced:
            headline += f" This replaces {count(self.replaced, 'earlier verdict')}."
        return Outcome("Import", headline, "import").having_read(self.notes)

    @property
    def findings(self) -> Sequence[str]:
        return self.outcome.notes


@checked
def import_tables(
    table: Any,
    *,
    labelled_as: Literal["human", "model"] | None = None,
    replaces: Names = None,
    repeat: bool = False,
    name: str | None = None,
    workspace: str | Path | None = None,
    **reading: Unpack[Format],
) -> Imported:
    """Add paths, frames or a list of records to the store, read as `radar.read` reads them.

    A file that comes back changed corrects its earlier rows, and so does a frame under the same
    `name`. Another file that gives a judge, output and date another score is refused, unless it
    `replaces` the earlier file or is a `repeat` of it. With `labelled_as`, the rows are labels.
    """
    home = Workspace(workspace)
    configured, models = home.tasks(), home.models()
    loaded = loading.load(table, Layout.of(reading), labelled_as=labelled_as)
    with home.lock("import"):
        # Reading comes first, so that a run can go on beside it, and a bad file makes no store.
        with home.store(create=False) as store:
            versions, names = gradings.versions(store, configured), imports.names(store)
            found = gather(loaded, names | {"task": [*configured, *names["task"]]})
            found = on_scales(found, Scales.of(reading, configured, _rubrics(store, versions)))
            lineage = Lineage.of(store, home.root, "import", found.tables, name, replaces, repeat)
        with home.store() as store, store.transaction():
            known = Outputs.stored(store, found.rows.values())
            before = known.rows
            if not found.rows["outputs"].is_empty():
                known.forget_texts(outputs.attached_by(store, lineage.earlier))
            found = placed(found, known)
            planned = {
                kind: changes(store, kind, found, known.rows, versions, lineage, repeat=repeat)
                for kind in KINDS
            }
            listed, texts = _store_outputs(store, found, planned, known, before)
            _store_verdicts(store, found, planned, listed, lineage, models)
    added = [plan.new for plan in planned.values()]
    repeats = sum(plan.repeats for plan in planned.values())
    adding = {n for p in planned.values() if p.ended.is_empty() for n in set(p.new["source"])}
    reread = [
        Doubt(
            f"{found.tables[n].name} was imported before with other options, and those rows count "
            "too. If they were a mistake, retract the file and import it again."
        )
        for n in sorted(adding.intersection(lineage.unchanged))
    ]
    return Imported(
        source=found.name,
        gradings=added[0].height,
        comparisons=added[1].height,
        texts=texts,
        undetermined=sum(rows["u_reason"].count() for rows in added),
        known=sum(found.rows[kind].height - plan.new.height for kind, plan in planned.items()),
        replaced=sum(p.ended.filter("stands")["row_id"].n_unique() for p in planned.values()),
        notes=[*found.notes, *([averaged(repeats)] if repeats else []), *reread],
    )


def _rubrics(store: Store, versions: Mapping[int, Version]) -> list[Rubric]:
    """The versions that have verdicts which count; of a task's, the last is in force."""
    used = evidence.usage(store).filter(pl.col("rows") > 0)
    used = used.join(evidence.judges(store), "judge_id")
    ranked = (versions[n] for n in by_force(versions, used) if n in used["task_id"])
    return [Rubric(version.name, str(version.hash), version.task) for version in ranked]


def _store_outputs(
    store: Store,
    found: Gathered,
    planned: Mapping[str, Changes],
    known: Outputs,
    before: pl.DataFrame,
) -> tuple[pl.DataFrame, int]:
    """Write the outputs and texts. Give what the tables of outputs add, and count the texts."""
    listed = extras.packed(found.rows["outputs"]).select("source", "output_id", "cells")
    had = imports.cells(store, listed["output_id"].to_list())
    texted = known.rows.drop_nulls("hash").join(before, ["output_id", "hash"], "anti")
    gains = pl.col("output_id").is_in(texted["output_id"].implode())
    same = listed.join(had, ["output_id", "cells"], "semi")["output_id"].implode()
    listed = listed.filter(
        gains | (pl.col("cells").is_not_null() & ~pl.col("output_id").is_in(same))
    )

    # A text that a table of outputs gives to an output that had none stays that table's.
    joined = texted.join(listed, "output_id", "semi").filter(~pl.col("key").str.starts_with("t"))
    joined = joined.join(before, "output_id", "semi").select(
        "output_id", "hash", "asked", "question"
    )
    outputs.add_texts(store, known.texts.join(joined, "hash", "semi"))
    used = [before["output_id"], listed["output_id"]]
    used += [plan.new[side] for kind, plan in planned.items() for side in SIDES[kind]]
    now = known.rows.filter(pl.col("output_id").is_in(pl.concat(used).unique().implode()))
    outputs.add_changed(store, now.join(joined, "output_id", "anti"), before, known.texts)
    listed = listed.join(joined, "output_id", "left", maintain_order="left")
    return listed.rename({"output_id": "row_id"}), now.filter(gains).height


def _store_verdicts(
    store: Store,
    found: Gathered,
    planned: Mapping[str, Changes],
    listed: pl.DataFrame,
    lineage: Lineage,
    models: Mapping[str, Model],
) -> None:
    """Write a batch for each file that changes anything, and all that it holds and corrects."""
    sources = [part for plan in planned.values() for part in plan.sources]
    batch = lineage.record(store, listed["source"], *sources)
    batches.add_listings(store, "texts", listed.with_columns(import_id=batch).drop("source"))
    with progress("Importing", sum(plan.new.height for plan in planned.values()), "rows") as bar:
        for kind, plan in planned.items():
            if not any(map(len, plan.sources)):
                continue
            rows = _with_ids(store, plan.new, found.rubrics, models).with_columns(import_id=batch)
            for part in rows.iter_slices(_STEP):
                imports.add_verdicts(store, kind, part)
                bar.update(part.height)
            batches.add_listings(store, kind, plan.shared.select("row_id", import_id=batch))
            ended = plan.ended.with_columns(source="by")
            batches.supersede(store, kind, ended.with_columns(by_id=batch))


def _with_ids(
    store: Store, rows: pl.DataFrame, rubrics: Sequence[Rubric], models: Mapping[str, Model]
) -> pl.DataFrame:
    """Add the store's `task_id` and `judge_id`, adding the tasks and judges that are new."""
    used = set(rows["task_version"].unique())
    tasks = {
        r.version: gradings.task_id(store, r.name, r.task, r.hash)
        for r in rubrics
        if r.version in used
    }
    judges, keys = judges_of([rows], models), ["judge", "judge_version", "judge_mode"]
    ids = [_judge(store, *row) for row in judges.select(*keys, "judge_model", "judge_lab").rows()]
    judges = judges.select(*keys, judge_id=pl.Series(ids, dtype=pl.Int64))
    task = pl.col("task_version").replace_strict(tasks, return_dtype=pl.Int64)
    return rows.join(judges, keys, maintain_order="left").with_columns(task_id=task)


def _judge(store: Store, name: str, version: str, mode: str, model: str, lab: str) -> int:
    judge = gradings.judge_id(store, name, version, mode, model, lab)
    if (known := imports.mode_of(store, judge)) != mode:
        raise RadarError(
            f"The store has '{name}' in version '{version}' as {known}, not {mode}. "
            "Give these rows another version with --set judge_version=NAME."
        )
    return judge
