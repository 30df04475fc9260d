"""Following the stored verdicts of each task, night after night."""

import dataclasses
import datetime as dt
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from radar.evidence import Evidence
from radar.jobs.watch.standing import SHIFTS, TRAIL, Standing
from radar.stats.drift import SEVERE, Limits, Night, TaskWatch
from radar.stats.drift.alarm import Array
from radar.stats.drift.rates import design_effect
from radar.stats.intervals import ratio
from radar.stats.verdicts import HUMAN, dense
from radar.store.watch import Acceptance
from radar.tasks import Scale
from radar.u_reasons import OUTAGES

_WHO = {"judge": "judge", "version": "judge_version", "mode": "judge_mode", "lab": "judge_lab"}
_COLUMNS = ("task", "rater", *_WHO.values(), "date", "purpose", "item", "u_reason")


def attempts(evidence: Evidence) -> pl.LazyFrame:
    """Every dated attempt of a judge. A comparison counts only toward the no-score rate."""
    pair = pl.struct("output_a", "output_b").rank("dense").cast(pl.Int64)
    compared = evidence.comparisons.lazy().select(
        *_COLUMNS, output_id=-pair, score=pl.lit(None, pl.Float64)
    )
    graded = evidence.gradings.lazy().select(*_COLUMNS, "output_id", "score")
    return pl.concat([graded, compared]).filter(~HUMAN, pl.col("date").is_not_null())


def follow(
    rows: pl.DataFrame,
    scale: Scale | None,
    date: dt.date,
    accepted: Sequence[Acceptance],
    limits: Limits,
) -> tuple[list[Standing], pl.DataFrame]:
    """From one task's attempts: where its recent judges stood on `date`, and their trail."""
    task = rows["task"][0]
    judges = rows.unique("rater").sort("rater").select("rater", **_WHO).to_dicts()
    raters = [judge.pop("rater") for judge in judges]
    watch, unit = TaskWatch(len(judges), limits), scale.points(1) if scale else 1
    seen: dict[int, dict[str, Any]] = {}
    standings, trail = {}, []
    nights = dict(_nights(rows, raters, scale))
    resets = [(day, name) for day, name, only in accepted if only in (None, task)]
    for day in sorted({*nights, date, *(day for day, _ in resets)}):
        measured = watch.add(nights[day]) if day in nights else []
        if day <= date and day in nights:
            for j, (u, n, *_) in enumerate(nights[day].calls.tolist()):
                if n:
                    tonight = {"last": day, "judged": int(n - u), "undetermined": int(u)}
                    seen[j] = seen.get(j, {"first": day}) | tonight
            state = watch.state()
            for j, check in measured:
                reading, size = state[j][check], unit if check in SHIFTS else 1
                point = reading.value * size, reading.limit * size, reading.level
                trail.append((day, task, raters[j], check, *point))
        watch.restart(j for j, judge in enumerate(judges) if (day, judge["judge"]) in resets)
        if day == date:
            standings = {
                j: Standing(
                    task, **judges[j], **seen[j], checks=checks, warm_up=watch.rates[j].lacking
                )
                for j, checks in watch.state().items()
            }
    latest = {j for j, now in watch.state().items() if SEVERE in (r.level for r in now.values())}
    found = [
        dataclasses.replace(standing, scale=scale, still_severe=j in latest)
        for j, standing in standings.items()
        if not any(
            s.judge == standing.judge and s.first > standing.last for s in standings.values()
        )
    ]
    return found, pl.DataFrame(trail, TRAIL, orient="row")


def _nights(
    rows: pl.DataFrame, raters: list[str], scale: Scale | None
) -> Iterator[tuple[dt.date, Night]]:
    low, point = (scale.low, scale.points(1)) if scale else (0, 1)
    rows = rows.select(
        "date",
        "output_id",
        judge=pl.col("rater").cast(pl.Enum(raters)).to_physical().cast(pl.Int64),
        item=pl.col("item").hash(),
        points=1 + (pl.col("score") - low) / point,
        anchor=pl.col("purpose") == "anchor",
        imported=pl.col("judge_mode") == "imported",
        u=pl.col("u_reason").is_not_null(),
        outage=pl.col("u_reason").is_in(list(OUTAGES)).fill_null(False),
    )
    # Asking again about a text that a judge could not handle says nothing new about the judge.
    unusable = rows.filter("u", ~pl.any_horizontal("outage", "anchor", "imported"))
    refused = unusable.group_by("output_id", "judge").agg(refused=pl.min("date"))
    rows = rows.join(refused, ["output_id", "judge"], "left", maintain_order="left")
    rows = rows.filter(pl.col("anchor") | (pl.col("date") <= pl.col("refused")).fill_null(True))
    frozen = rows.filter("anchor")["output_id"].unique().sort().to_numpy()
    for (day,), night in rows.group_by("date"):
        scored = night.drop_nulls("points")
        live, anchors = scored.filter(~pl.col("anchor")), scored.filter("anchor")
        places = dense(live["output_id"].to_numpy()), frozen.searchsorted(anchors["output_id"])
        yield (
            day,
            Night(
                _matrix(live, places[0], places[0].max(initial=0) + 1, len(raters)),
                _matrix(anchors, places[1], len(frozen), len(raters)),
                _calls(night, len(raters)),
            ),
        )


def _matrix(rows: pl.DataFrame, output: Array, outputs: int, judges: int) -> Array | None:
    """Mean points by output and judge."""
    if rows.is_empty():
        return None
    cell, size = output * judges + rows["judge"].to_numpy(), outputs * judges
    total = np.bincount(cell, rows["points"].to_numpy(), size)
    return ratio(total, np.bincount(cell, minlength=size)).reshape(outputs, judges)


def _calls(night: pl.DataFrame, judges: int) -> Array:
    """The first attempt on each output counts, so running a night again changes nothing."""
    by_judge = (
        night.lazy()
        .unique(["output_id", "judge", "anchor"], keep="first")
        .group_by("judge", "item")
        .agg(pl.col("u", "outage").sum(), n=pl.len())
        .group_by("judge")
        .agg(pl.col("u", "n", "outage").sum(), squares=(pl.col("u") ** 2).sum(), items=pl.len())
        .collect()
    )
    judge, u, n, outages, squares, items = by_judge.to_numpy().astype(int).T
    calls = np.zeros((judges, 4))
    calls[judge] = np.stack([u, n, outages, design_effect(u, squares, n, items)], axis=1)
    return calls
