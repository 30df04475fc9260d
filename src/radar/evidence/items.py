"""Rows that share their ids and yet differ: in their input, or in a column such as `turn`."""

from collections.abc import Sequence

import polars as pl

from radar.evidence.columns import HUMAN, JUDGED, LIVE, PICKED, written_id
from radar.outcome import Doubt, count, listing

# A column with more values than this measures a row, as a token count does, and names no kind.
MOST_KINDS = 30


class Split(str):
    """A note that some item ids stand for several items."""


class Unpaired(Split, Doubt):
    """The same, when it leaves a model with no item in common with any other."""


class Pooled(Doubt):
    """A note that repeats are averaged."""


def split(outputs: pl.DataFrame, counted: pl.Series) -> tuple[pl.DataFrame, list[str]]:
    """Name apart the items that share an id, among the outputs whose ids are `counted`."""
    if not outputs["question"].count():
        return outputs, []
    question = pl.when(pl.col("output_id").is_in(counted.unique().implode())).then("question")
    several = question.drop_nulls().n_unique().over("task", "item") > 1
    named = pl.format("{} (input {})", "item", question.str.head(6))
    outputs = outputs.with_columns(apart=pl.when(several).then(named))
    if not outputs["apart"].count():
        return outputs, []
    notes: list[str] = []
    item = pl.coalesce("apart", "item")
    for (task,), rows in outputs.filter(question.is_not_null()).group_by("task"):
        if not (ids := rows.drop_nulls("apart")["item"].n_unique()):
            continue
        told = (
            f"{task}: {count(ids, 'item id')} came with different inputs in different files. "
            "Those are different items, and are not paired."
        )
        alone = rows.group_by("model").agg().join(_paired(rows, item), "model", "anti")
        if names := alone.join(_paired(rows, pl.col("item")), "model")["model"].sort().to_list():
            advice = (
                f"That leaves {listing(names)} with no item in common with another model. If the "
                "inputs differ only by each arm's own prompt, pass --same-items (in Python, "
                "same_items=True)."
            )
            notes.append(Unpaired(f"{told} {advice}"))
        else:
            notes.append(Split(told))
    return outputs.with_columns(item=item), sorted(notes)


def _paired(outputs: pl.DataFrame, item: pl.Expr) -> pl.DataFrame:
    """The models that share an item with another."""
    items = outputs.select("model", item=item).unique()
    return items.filter(pl.col("item").is_duplicated()).select("model").unique()


def merged(rows: pl.DataFrame) -> pl.DataFrame:
    """Undo `split`."""
    return rows.with_columns(written_id(pl.col("item", "cluster")))


def pooled(
    gradings: pl.DataFrame, comparisons: pl.DataFrame, extras: Sequence[str], *, plain: bool = True
) -> list[str]:
    """Say what is averaged: verdicts that an own column tells apart, or else `plain` repeats."""
    kinds = (
        (gradings, ["model"], ["output_id"], ~PICKED),
        (comparisons, ["model_a", "model_b"], ["output_a", "output_b"], pl.lit(True)),
    )
    telling, told_apart, repeats = set[str](), 0, 0
    for rows, models, outputs, counts in kinds if plain or extras else ():
        ids = pl.struct("task", "item", *models, "rater", "date", "purpose").hash()
        answered = rows.lazy().filter(pl.col("u_reason").is_null(), JUDGED, counts)
        again = answered.filter(ids.is_duplicated()).with_columns(_ids=ids).collect()
        repeats += again.height - again.n_unique(["_ids", *outputs])
        groups = again["_ids"].n_unique()
        differing = [
            name
            for name in extras
            if not again[name].dtype.is_float()
            and 1 < again[name].n_unique() <= MOST_KINDS
            and again.n_unique(["_ids", name]) > groups
        ]
        telling.update(differing)
        told_apart += again.n_unique(["_ids", *differing]) - groups
    if telling:
        first = min(telling)
        return [
            Pooled(
                f"Averaged {count(told_apart, 'verdict')} with others that the same judge gave the "
                f"same task, item and model, though they differ in {listing(sorted(telling))}. To "
                f'keep them apart, pass --where "{first} = …" or --column task={first}, or join it '
                f"to the column of items: --column item=COLUMN+{first}."
            )
        ]
    return [averaged(repeats)] if plain and repeats else []


def unmet_labels(gradings: pl.DataFrame, *, stored: bool) -> list[str]:
    """Say which labels are about no judged output. A store's are a doubt if none is about one."""
    ids, notes = pl.col("output_id"), []
    if (labels := gradings.filter(HUMAN, LIVE)).is_empty():
        return []
    met = gradings.lazy().filter(JUDGED, ids.is_in(labels["output_id"].implode())).select(ids)
    labels = labels.with_columns(met=ids.is_in(met.collect()["output_id"].implode()))
    for (task,), own in labels.sort("task", "row").group_by("task", maintain_order=True):
        for one in (unmet := own.filter(met=False)).head(1).to_dicts():
            note = (
                f"{task}: {len(unmet):,} of {count(len(own), 'label')} are about outputs that no "
                f"judge graded, such as item '{one['item']:.40}' of model '{one['model']:.40}', "
                "and so calibrate nothing. A label needs its verdicts' task, item and model."
            )
            notes.append(note if stored and own["met"].any() else Doubt(note))
    return notes


def averaged(repeats: int) -> Pooled:
    return Pooled(
        f"Averaged {count(repeats, 'repeat')} of one judge on one task, item and model. If "
        "another column tells them apart, name it, as in --column task=COLUMN; if their "
        "files do, pass --set task={file}, or the same for model or judge."
    )
