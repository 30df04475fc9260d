"""What a new judge or an edited rubric would do to the bench, and whether to make the change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import polars as pl

from radar.bench.graded import verdicts
from radar.evidence import JUDGED, LIVE, SAMPLED, Evidence, Lookup, current
from radar.replay import moves, swap
from radar.result import bools, floats, ints, stack, strings

# Below these, a difference is not worth holding a change for.
SCORE_CHANGE = 0.15  # in points of a 1-10 scale
U_RISE, MORE_U = 0.05, 5  # as a share and as a count, so that a handful of outputs decides nothing
AGREEMENT_DROP = 0.1
MIN_CORRELATION = 0.2
MIN_ITEMS = 30  # as the go-live gate asks
EXAMPLES = 6


class Recommendation(StrEnum):
    BETTER = "better"
    GO = "go"
    HOLD = "hold"
    UNDETERMINED = "undetermined"


_VERSUS = pl.Struct(ints("outputs") | floats("new", "old", "low", "high", "p"))
_FIGURES = (
    ints("outputs", "pairs", "items")
    | floats("mean_shift", "sd", "mean_abs_difference", "correlation", "low", "high")
    | floats("new_u_rate", "old_u_rate")
    | {"people": _VERSUS, "peers": _VERSUS}
)
_OUTPUT = strings("task", "item", "model") | floats("old", "new")
SCHEMAS = {
    "tasks": strings("task") | _FIGURES | bools("rate", "closer", "more_u", "further", "unrelated"),
    "judges": strings("task", "judge") | _FIGURES,
    "cells": strings("task", "model")
    | floats("before", "after", "people", "zero_shift", "chance", "p_adjusted")
    | strings("band_before", "band_after")
    | bools("shown", "moved", "differs", "caused", "correction", "objection"),
    "outputs": _OUTPUT | floats("people") | strings("cluster"),
    "examples": _OUTPUT | strings("input", "output", "old_reason", "new_reason"),
}
Parts = Iterator[tuple[str, pl.DataFrame]]


@dataclass(frozen=True)
class Trial:
    """The verdicts on trial on one task, as rows of `gradings`, with their reasons.

    They are one candidate's, in place of the judge that it `replaces` or beside the others; or,
    with `rubric`, the seated judges' own under an edited rubric.
    """

    rows: pl.DataFrame
    reasons: Lookup
    replaces: str | None = None
    rubric: bool = False


def compare(evidence: Evidence, trials: Mapping[str, Trial]) -> dict[str, Any]:
    """The frames of `SCHEMAS`, for the trial of each task."""
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    for name, trial in sorted(trials.items()):
        for key, part in _one_task(evidence.only(name), name, trial):
            parts[key].append(part.with_columns(task=pl.lit(name)))
    if parts["cells"]:
        parts["cells"] = [swap.blame(pl.concat(parts["cells"]))]
    frames = {key: stack(schema, parts[key]) for key, schema in SCHEMAS.items()}
    tasks = _judged(frames["tasks"])
    # In turn from each task, or a pass/fail task would fill the list.
    examples = frames["examples"].sort(pl.int_range(pl.len()).over("task"), maintain_order=True)
    cells = _objected(frames["cells"], tasks, evidence)
    return frames | {"tasks": tasks, "cells": cells, "examples": examples.head(EXAMPLES)}


def recommend(tasks: pl.DataFrame, cells: pl.DataFrame) -> Recommendation:
    faults = tasks["more_u"] | tasks["further"] | tasks["unrelated"]
    if faults.any() or cells["objection"].any():
        return Recommendation.HOLD
    if tasks.is_empty() or (tasks["items"] < MIN_ITEMS).any() or unseen(cells):
        return Recommendation.UNDETERMINED
    return Recommendation.BETTER if tasks["closer"].any() else Recommendation.GO


def unseen(cells: pl.DataFrame) -> list[str]:
    """The published models whose change could not be measured, if those are most."""
    shown = cells.filter("shown")
    missed = shown.filter(pl.col("p_adjusted").is_null())["model"]
    return sorted(set(missed)) if 2 * len(missed) > len(shown) else []


def _judged(tasks: pl.DataFrame) -> pl.DataFrame:
    """Whether the change is surely `closer` to people on each task, and the faults it may have."""
    closer = pl.Series(swap.closer(*(tasks["people"].struct[k].to_numpy() for k in ("low", "p"))))
    # Where people labelled, they are the better yardstick.
    versus = pl.coalesce("people", "peers").struct
    drop = versus["old"].fill_null(0) - versus["new"].fill_null(0)
    rise = pl.col("new_u_rate") - pl.col("old_u_rate")
    unrelated = (pl.col("correlation").fill_null(0) < MIN_CORRELATION) & (pl.col("sd") > 0)
    flags: dict[str, pl.Expr | pl.Series] = {
        "closer": closer,
        "more_u": rise > pl.max_horizontal(U_RISE, MORE_U / pl.col("outputs")),
        "further": (versus["high"] < 0) & (drop > AGREEMENT_DROP),
        "unrelated": unrelated & (pl.col("items") >= MIN_ITEMS) & (versus["low"].fill_null(0) <= 0),
    }
    return tasks.with_columns(**{name: flag.fill_null(False) for name, flag in flags.items()})


def _objected(cells: pl.DataFrame, tasks: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """A change beyond noise is an `objection`, unless people side with it.

    They do on a task where it is surely closer to them. Once that holds on some task, it is enough
    on the others that their labels lean its way. To order outputs better is not to place every
    model better, so a move is a `correction` only if it also nears the model's mean label.
    """
    people = pl.col("people").struct
    leaning = pl.col("closer").any() & (people["new"] >= people["old"].fill_null(0))
    closer, backed = (tasks.filter(kept)["task"].implode() for kept in ("closer", leaning))
    least = {name: task.scale.points(SCORE_CHANGE) for name, task in evidence.tasks.items()}
    limit = pl.col("task").replace_strict(least, return_dtype=pl.Float64)
    large = (pl.col("after") - pl.col("before")).abs() >= limit
    matters = pl.col("caused") | (pl.col("differs") & large)
    was, will = ((pl.col(side) - pl.col("people")).abs() for side in ("before", "after"))
    return cells.with_columns(
        correction=pl.col("caused") & pl.col("task").is_in(closer) & (will < was).fill_null(False),
        objection=matters.fill_null(False) & ~pl.col("task").is_in(backed),
    )


def _one_task(evidence: Evidence, name: str, trial: Trial) -> Parts:
    new = current(trial.rows.with_columns(purpose=pl.lit("live")))
    rows = evidence.gradings
    if not trial.rubric:
        rows = rows.filter(~pl.col("rater").is_in(new["rater"].unique().implode()))
        raters = rows.filter(JUDGED, LIVE, pl.col("judge").eq_missing(trial.replaces))["rater"]
        # `_old` marks the incumbent's latest version, or for an addition every judge.
        incumbent = pl.col("rater").eq_missing(pl.lit(raters.last(), pl.String))
        rows = rows.with_columns(_old=incumbent if trial.replaces else pl.lit(True))
    evidence = replace(evidence, gradings=rows)
    published = verdicts(evidence)
    live = published.filter(LIVE)
    met = _by_judge(live, new) if trial.rubric else _against_incumbent(live, new)
    if met.is_empty():
        return
    labels = current(rows.filter(SAMPLED))
    labels = labels.group_by("output_id").agg(pl.first("model"), people=pl.mean("score"))
    met = met.join(labels.drop("model"), "output_id", "left")
    met = met.sort("output_id", "new_row")
    pairs, judges = met, [met]
    if trial.rubric:
        pairs, judges = _panel_means(met), met.sort("judge", "output_id").partition_by("judge")
        each = [{"judge": own["judge"][0]} | _figures(own, own, [own]) for own in judges]
        yield "judges", pl.DataFrame(each, SCHEMAS["judges"])
    figures = _figures(met, pairs, judges) | {"rate": evidence.tasks[name].scale.binary}
    yield "tasks", pl.DataFrame([figures], SCHEMAS["tasks"])
    yield "outputs", pairs
    yield "examples", _examples(met, evidence, trial)
    if not figures["pairs"]:
        return
    if trial.rubric:
        cells = moves.of_rubric(evidence, name, published, new, pairs)
    else:
        cells = moves.of_judge(evidence, name, published, new, bool(trial.replaces))
    by_model = labels.group_by("model").agg(pl.mean("people"))
    yield "cells", cells.join(by_model, "model", "left", maintain_order="left")


def _against_incumbent(live: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """A row for each output that both judged. A U is null; `peers` are the judges who stay."""
    score, old = pl.col("score"), pl.col("_old")
    theirs = live.join(new, "output_id", "semi").group_by("output_id")
    return (
        theirs.agg(
            pl.first("item", "cluster", "model"),
            old=score.filter(old).mean(),
            old_row=pl.col("row").filter(old).max(),
            old_peers=score.filter(~old).mean(),
        )
        .drop_nulls("old_row")
        .join(new.select("output_id", new="score", new_row="row"), "output_id")
        .with_columns(new_peers="old_peers")
    )


def _by_judge(live: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """A row for each judge and output under both rubrics, with its peers' mean under each."""
    keys = ["output_id", "judge"]
    old = live.sort("row").unique(keys, keep="last")
    met = old.select(*keys, "item", "cluster", "model", old="score", old_row="row").join(
        new.select(*keys, new="score", new_row="row"), keys
    )
    both = pl.col("old").is_not_null() & pl.col("new").is_not_null()
    own = pl.when(both).then(pl.col("old", "new"))
    others = (own.sum() - own) / (both.sum() - 1).replace(0, None)
    return met.with_columns(others.over("output_id").name.suffix("_peers"))


def _panel_means(met: pl.DataFrame) -> pl.DataFrame:
    """Each output's mean score under each rubric, by the same judges."""
    both = met.drop_nulls(["old", "new"]).group_by("output_id", maintain_order=True)
    return both.agg(pl.first("item", "cluster", "model", "people"), pl.mean("old", "new"))


def _figures(met: pl.DataFrame, pairs: pl.DataFrame, judges: list[pl.DataFrame]) -> dict[str, Any]:
    return {
        "outputs": met["output_id"].n_unique(),
        **swap.distance(pairs),
        **{f"{side}_u_rate": met[side].null_count() / len(met) for side in ("new", "old")},
        "people": swap.closeness([pairs], ("people", "people")),
        "peers": swap.closeness(judges, ("new_peers", "old_peers")),
    }


def _examples(met: pl.DataFrame, evidence: Evidence, trial: Trial) -> pl.DataFrame:
    """The outputs whose score changed most, apart from the mean shift."""
    shift = (pl.col("new") - pl.col("old")).round(9)
    ranked = met.with_columns(apart=(shift - shift.mean()).abs().round(9)).filter(shift != 0)
    top = ranked.sort(-pl.col("apart"), "item", "model", "old_row")
    top = top.unique("output_id", keep="first", maintain_order=True).head(EXAMPLES)
    found = {"output_id": evidence.texts(top["output_id"].to_list())}
    for side, reasons in (("old", evidence.reasons), ("new", trial.reasons)):
        names = {"row": f"{side}_row", "reason": f"{side}_reason"}
        found[f"{side}_row"] = reasons(top[f"{side}_row"].to_list()).rename(names)
    for key, more in found.items():
        top = top.join(more, key, "left", maintain_order="left")
    # An addition is set against the panel's mean, which gave no reason.
    return top if trial.replaces or trial.rubric else top.drop("old_reason")
