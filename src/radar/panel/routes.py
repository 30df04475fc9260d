"""Which judge grades which output. Every draw depends on names alone, so a rerun draws the same."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any, Literal

import polars as pl

from radar.evidence import same_model
from radar.evidence.tasks import Task
from radar.hashing import draw
from radar.models import Model
from radar.panel.scoring import Assignment

Route = Literal["panel", "drawn", "pairwise"]

# Offsets can only be told from outputs that two judges graded.
SECOND_JUDGE_SHARE = 0.1


def sampled(outputs: pl.DataFrame, share: float) -> pl.DataFrame:
    """A stable share of the items, each with all its outputs, so that models stay paired."""
    items = [item for item in outputs["item"].unique() if draw("sample", item) < share]
    return outputs.filter(pl.col("item").is_in(items))


def is_own(judge: Model) -> pl.Expr:
    return same_model(pl.col("model"), pl.lit(judge.name), pl.lit(judge.id))


def assign(
    route: Route, outputs: pl.DataFrame, judges: Sequence[Model], tasks: Mapping[str, Task]
) -> Iterator[Assignment]:
    """The work for `outputs`, a frame of `output_id`, `task`, `item` and `model`."""
    for (name,), rows in outputs.group_by("task", maintain_order=True):
        if route == "panel":
            work = {j.name: rows.filter(~is_own(j))["output_id"].to_list() for j in judges}
        else:
            work = _drawn(rows, judges) if route == "drawn" else _pairs(rows, judges)
        yield from (Assignment(j, name, tasks[name], work[j.name], route) for j in judges)


def _ranked(judges: Sequence[Model], *about: str) -> list[str]:
    """A random order in which a judge who joins or leaves does not reorder the others."""
    return sorted((judge.name for judge in judges), key=lambda name: draw(name, *about))


def _drawn(rows: pl.DataFrame, judges: Sequence[Model]) -> dict[str, list[Any]]:
    drawn: dict[str, list[int]] = {judge.name: [] for judge in judges}
    for item, ids in rows.group_by("item", maintain_order=True).agg("output_id").iter_rows():
        seats = 2 if draw("second", item) < SECOND_JUDGE_SHARE else 1
        for name in _ranked(judges, item)[:seats]:
            drawn[name] += ids
    return drawn


def _pairs(rows: pl.DataFrame, judges: Sequence[Model]) -> dict[str, list[Any]]:
    pairs: dict[str, list[tuple[int, int]]] = {judge.name: [] for judge in judges}
    by_item = rows.group_by("item", "run", maintain_order=True).agg("output_id", "model")
    for item, _, ids, models in by_item.iter_rows():
        for (a, model_a), (b, model_b) in permutations(zip(ids, models, strict=True), 2):
            if model_a != model_b:
                pairs[_ranked(judges, item, *sorted((model_a, model_b)))[0]].append((a, b))
    return pairs
