"""Running every statistic on every task."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any, Unpack

import numpy as np
import polars as pl
from pydantic import Field

from radar.analysis.bench import roll
from radar.analysis.bench.concerns import concerns
from radar.analysis.bench.result import SCHEMAS, Bench, stack
from radar.evidence import Evidence, current
from radar.io import Reading, read
from radar.params import checked
from radar.progress import progress
from radar.stats import agreement, board, effects, pairwise
from radar.stats.calibration import calibrate
from radar.stats.fit import Fit, fit
from radar.stats.verdicts import HUMAN, LIVE, SCORED, Verdicts, counted

Parts = Iterator[tuple[str, pl.DataFrame]]

_TALLY = {"judged": pl.col("score").count(), "undetermined": pl.col("score").null_count()}


@checked
def bench(
    table: Any = None,
    *,
    min_items: Annotated[int, Field(ge=1)] = board.MIN_ITEMS,
    max_half_width: Annotated[float, Field(gt=0, allow_inf_nan=False)] = board.MAX_HALF_WIDTH,
    **reading: Unpack[Reading],
) -> Bench:
    """Audit a table of verdicts (files or a frame), or by default the workspace's store.

    A cell is hidden under `min_items`, or beyond ± `max_half_width` points of a 1-10 scale.
    """
    evidence = read(table, **reading)
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    scored, compared = (set(f["task"].unique()) for f in (evidence.gradings, evidence.comparisons))
    with progress("Bench", len(scored | compared), "tasks") as bar:
        for task in sorted(scored | compared):
            found = [
                *(_scores(evidence, task, min_items, max_half_width) if task in scored else ()),
                *(_comparisons(evidence, task) if task in compared else ()),
            ]
            for name, part in found:
                parts[name].append(part.with_columns(task=pl.lit(task)))
            bar.update()
    frames = {name: stack(name, parts[name]) for name in SCHEMAS}
    extra = roll.publish(evidence, evidence.panels) | {"concerns": concerns(frames, evidence.tasks)}
    frames |= {name: stack(name, [part]) for name, part in extra.items()}
    return Bench(**frames, evidence=evidence, files=list(evidence.files))


def _scores(evidence: Evidence, name: str, min_items: int, max_half_width: float) -> Parts:
    gradings = evidence.gradings.filter(task=name)
    rows = counted(gradings)
    live = rows.select("model", "score", "purpose", judge="rater").filter(LIVE)
    by_model, by_judge = (live.group_by(key).agg(**_TALLY).sort(key) for key in ("model", "judge"))
    unscored = {
        "cells": by_model.filter(judged=0).with_columns(
            shown=False, firm=False, items=0, items_needed=min_items
        ),
        "offsets": by_judge.filter(judged=0).with_columns(shared_items=0),
        "judges": by_judge.filter(judged=0),
    }
    if by_model["judged"].sum():
        task = evidence.tasks[name]
        fitted = fit(Verdicts.of(rows), task.scale, evidence.zero.get(name))
        entries = board.Board.of(fitted)
        cells = board.cells(entries, task, min_items, max_half_width)
        cells = cells.sort("shown", pl.col("score").round(10), descending=True, maintain_order=True)
        yield "cells", cells.join(by_model.drop("judged"), "model", maintain_order="left")
        if len(cells) > 1:
            yield "gaps", board.gaps(entries, cells["model"].to_list())
        yield "offsets", effects.offsets(fitted)
        yield "preference", effects.preferences(fitted)
        yield "tastes", effects.tastes(fitted)
        yield "swing", agreement.swing(fitted)
        yield from _people(fitted, rows.filter(SCORED)["output_id"], gradings, by_judge)
    elif len(live):
        yield "agreement", pl.DataFrame({"note": "Every verdict is U."})
    for key, part in unscored.items():
        yield key, part.with_columns(note=pl.lit("Every verdict is U."))


def _people(fitted: Fit, outputs: pl.Series, gradings: pl.DataFrame, tally: pl.DataFrame) -> Parts:
    """All that is measured against human labels, if there are any. Picked ones are no sample."""
    labels = current(gradings.filter(HUMAN, LIVE, SCORED, pl.col("route") != "picked"))
    means = labels.group_by("output_id").agg(pl.col("score").mean())
    ids = outputs.unique().sort().to_frame()
    human = ids.join(means, "output_id", "left", maintain_order="left")["score"].to_numpy()

    whole: dict[str, Any] = agreement.panel(fitted, human)
    voted = np.unique(labels["output_id"].to_numpy(), return_inverse=True)[1]
    whole["human_alpha"] = agreement.alpha(voted, labels["score"].to_numpy())
    if whole["alpha"] is None:
        whole["note"] = (
            "Every shared output has the same score, so there is nothing to agree on."
            if np.bincount(fitted.verdicts.output, fitted.verdicts.live).max() > 1
            else f"No output was scored by two judges. {effects.BRIDGE}"
        )
    yield "agreement", pl.DataFrame([whole])
    yield "judges", agreement.judges(fitted, human).join(tally, "judge", maintain_order="left")
    if whole["labelled"]:
        yield "calibration", calibrate(fitted, human)


def _comparisons(evidence: Evidence, name: str) -> Parts:
    rows = pairwise.settled(evidence.comparisons.filter(task=name))
    rates = pairwise.win_rates(rows)
    yield "win_rates", rates
    yield "position", pairwise.position(rows)
    if rates["judged"].sum():
        yield "matchups", pairwise.matchups(rows, rates["model"].to_list())
        yield "pair_preference", pairwise.favour(rows)
