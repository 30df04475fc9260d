"""Storing the outputs that are to be graded, as batches that can be corrected and retracted."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from radar.evidence.columns import EXTRA, IDS
from radar.evidence.tasks import Task
from radar.hashing import digest
from radar.outcome import Doubt, count, listing
from radar.read.gather import Gathered, own_columns
from radar.read.identity import Outputs
from radar.read.overlap import Lineage
from radar.store import Store, batches, extras, imports, outputs


@dataclass(frozen=True)
class Intake:
    """`work` has each output's `output_id`, ids and own columns."""

    work: pl.DataFrame
    #: The earlier outputs that these correct, and the retracted or replaced ones that come back.
    replaced: int
    revived: int
    #: Whether these are just the rows that the file has held before.
    resaved: bool
    notes: list[str]


def take_in(
    store: Store, found: Gathered, tasks: Mapping[str, Task], lineage: Lineage, *, repeat: bool
) -> Intake:
    rows = extras.packed(found.rows["outputs"]).with_columns(output_key=pl.lit(None, pl.String))
    known = Outputs.stored(store, [rows])
    before = known.rows
    # The text decides. No output that lacks one is taken to be this one, as it would in an import.
    shown = _shown(rows, tasks)
    claims = known.claims(rows.with_columns(shown), runs=("date", "shown"))
    key = pl.coalesce("output_key", "t" + pl.col("hash")) + shown.fill_null("")
    ids, _ = known.identify(claims.with_columns(output_key=key), claims.clear())
    mine = pl.col("output_id").is_in(ids["output_id"].implode())
    outputs.add_changed(store, known.rows.filter(mine), before, known.texts)
    rows = rows.with_columns(ids["output_id"])

    def marked(frame: pl.DataFrame) -> pl.DataFrame:
        slot = pl.struct(*IDS, "asked", "date").hash()
        frame = frame.drop(IDS, strict=False).join(known.rows, "output_id", maintain_order="left")
        said = pl.struct("output_id", "cells").hash()
        return frame.with_columns(slot=slot, place=slot, output="output_id", said=said)

    held = marked(lineage.marked(imports.graded(store, before["output_id"].to_list())))
    offers = marked(rows.unique(["source", "output_id"], keep="last", maintain_order=True))
    new, ended = lineage.corrections(offers, held)
    new = lineage.beyond_twins(new.with_columns(row_id="output_id"), held)
    once = held.filter(~pl.col("moved_on")).drop_nulls("source")
    unheard = new.join(once, ["source", "slot", "said"], "anti").height
    resaved = not unheard and _held_before(store, lineage).filter(~mine).is_empty()
    labels = _labels_aside(store) if ended.height else 0
    batch = lineage.record(store, new["source"], ended["by"])
    listed = new.select("date", "cells", "row_id", import_id=batch)
    batches.add_listings(store, "outputs", listed)
    batches.supersede(store, "outputs", ended.with_columns(source="by").with_columns(by_id=batch))
    work = rows.select("output_id", *IDS, *own_columns(rows)).unique(
        "output_id", maintain_order=True
    )
    others = held.filter("stands", ~mine, pl.col("source").is_null())
    others = others.join(ended, ["row_id", "import_id"], "anti").join(new, "slot", "semi")
    notes = [] if repeat else _beside(others, lineage)
    if ended.height and (lost := _labels_aside(store) - labels) > 0:
        whose = f"{count(lost, 'label')} by people"
        notes.append(Doubt(f"The replaced outputs take {whose} with them. Label the new texts."))
    replaced = ended.filter("stands", ~mine)["output_id"].n_unique()
    return Intake(work, replaced, new.height - unheard, resaved, notes)


def _held_before(store: Store, lineage: Lineage) -> pl.DataFrame:
    """The holds of the file's earlier versions, but for those that it has corrected itself."""
    held = lineage.marked(imports.graded(store, batches.outputs_of(store, lineage.earlier)))
    return held.filter(~pl.col("moved_on")).drop_nulls("source")


def _labels_aside(store: Store) -> int:
    return batches.live_aside(store).filter("label").height


def _beside(others: pl.DataFrame, lineage: Lineage) -> list[str]:
    """A correction saved under a new name cannot be told from another run, so say which it was."""
    files = lineage.history.join(others, "import_id", "semi", maintain_order="left")
    if files.is_empty():
        return []
    return [
        f"{count(others['slot'].n_unique(), 'output')} had another text for the same item and "
        f"model in {listing(files['name'].unique(maintain_order=True), 3)}. Both count, as two "
        "runs. For a correction, run `radar grade FILE --replaces OLD`."
    ]


def _shown(rows: pl.DataFrame, tasks: Mapping[str, Task]) -> pl.Series:
    """An end for each row's key, from the own columns that its task's prompt shows to the judge."""
    own = {name.removeprefix(EXTRA).lower(): name for name in own_columns(rows)}
    asked = {
        name: sorted({own[c.lower()] for c in task.columns if c.lower() in own})
        for name, task in tasks.items()
    }
    ends = [
        f"+{digest(*(str(row[c]) for c in asked[row['task']]))[:8]}" if asked[row["task"]] else None
        for row in rows.select("task", *own.values()).iter_rows(named=True)
    ]
    return pl.Series("shown", ends, pl.String)
