"""Which of a task's verdicts an A/B test counts, whether they are scores or comparisons."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import polars as pl

from radar.ab.arms import MIN_SCENARIOS, Arms, order_allowance
from radar.errors import RadarError
from radar.evidence import HUMAN, JUDGED, PICKED, SCORED, Evidence, current, written_id

NO_OUTPUT, NO_ROW = "the_target_gave_no_output", "only_the_incumbent_has_a_row"

_USED = pl.col("purpose").is_in(["live", "evolution"])
_OWN = pl.col("own").any().over("rater")
_SHARED = "row", "item", "cluster", "rater", "judge_mode", "purpose", "u_reason"


class Design(StrEnum):
    SCORES = "scores"
    HEAD_TO_HEAD = "head_to_head"
    #: Each arm was compared with other models, and both met the same ones.
    BASELINE = "baseline"


@dataclass(frozen=True)
class Contest:
    """One task. `rows` are all verdicts and labels on the arms, and `counted` those in `arms`.

    A comparison is a row for each arm in it, whose score is that arm's share of the win.
    """

    task: str
    design: Design
    rows: pl.DataFrame
    counted: pl.DataFrame
    arms: Arms
    #: The judges' verdicts on both arms in each design that does not decide.
    unused: Mapping[Design, pl.DataFrame]

    @classmethod
    def of(
        cls, evidence: Evidence, task: str, incumbent: str, candidate: str, *, missing_is_u: bool
    ) -> "Contest | None":
        """From one task's evidence; None if it holds nothing to compare the arms on."""
        (design, rows), *others = _designs(evidence, [incumbent, candidate])
        judged = ((other, own.filter(JUDGED, SCORED)) for other, own in others)
        unused = {other: own for other, own in judged if _smaller_arm(own)}
        rows = _with_absent(rows, incumbent, candidate, pl.col("purpose") == "evolution", NO_OUTPUT)
        counted = _counted(rows)
        both = counted["model"].n_unique() == 2
        shared = both and Arms.of(counted, candidate).shared
        if both and not shared:
            _refuse_reused_ids(counted, task, candidate)
        if missing_is_u and (shared or not both):
            counted = _with_absent(
                counted, incumbent, candidate, pl.col("model") == incumbent, NO_ROW
            )
        if counted["model"].n_unique() < 2:
            return None
        arms = Arms.of(
            counted, candidate, evidence.tasks.get(task) if design == Design.SCORES else None
        )
        if design != Design.SCORES:
            allowance = order_allowance(
                counted.filter(pl.col("rater").is_in(arms.counted)), candidate
            )
            arms = replace(
                arms,
                binary=True,
                head_to_head=design == Design.HEAD_TO_HEAD,
                order_allowance=allowance,
            )
        if not counted.select(HUMAN.any()).item():
            arms = arms.labelled(rows.filter(HUMAN, ~PICKED, SCORED), candidate)
        return cls(task, design, rows, counted, arms, unused)


def models(evidence: Evidence) -> set[str]:
    """Every model that could be an arm."""
    scores, pairs = evidence.gradings.filter(_USED), evidence.comparisons.filter(_USED)
    return {*scores["model"].unique(), *pairs["model_a"].unique(), *pairs["model_b"].unique()}


def _designs(evidence: Evidence, arms: list[str]) -> list[tuple[Design, pl.DataFrame]]:
    """First the first in which judges met both arms on enough scenarios, or else the fullest."""
    ours, against_arm = pl.col("model").is_in(arms), pl.col("opponent").is_in(arms)
    scores = current(evidence.gradings.filter(_USED, ours))
    sides = _sides(evidence.comparisons.filter(_USED), ours)
    others = sides.filter(~against_arm, pl.col("model").n_unique().over("opponent") == 2)
    if others["opponent"].n_unique() > 1:
        # The arms are paired on one item against one opponent. The item stays the cluster.
        others = others.with_columns(item=pl.format("{} against {}", "item", "opponent"))
    found = {
        Design.SCORES: scores.select(*_SHARED, "model", "output_id", "own", "route", "score"),
        Design.HEAD_TO_HEAD: sides.filter(against_arm),
        Design.BASELINE: others,
    }

    def strength(design: Design) -> tuple[int, int, int]:
        judged = found[design].filter(JUDGED)
        return _smaller_arm(judged), _smaller_arm(found[design]), min(len(found[design]), 1)

    return [(d, found[d].sort("row", "model")) for d in sorted(found, key=strength, reverse=True)]


def _smaller_arm(rows: pl.DataFrame) -> int:
    """Its scenarios, up to the number that is enough."""
    sizes = rows.group_by("model").agg(pl.col("item").n_unique())["item"].to_list()
    return min(*sizes, MIN_SCENARIOS) if len(sizes) == 2 else 0


def _sides(comparisons: pl.DataFrame, wanted: pl.Expr) -> pl.DataFrame:
    """Each comparison from each side, once an order: repeats are averaged, and a settled U goes."""
    share = pl.col("share_a")
    sides = pl.concat(
        comparisons.filter(pl.col("model_a") != pl.col("model_b")).select(
            *_SHARED,
            model=f"model_{side}",
            output_id=f"output_{side}",
            own=f"own_{side}",
            route="route" if "route" in comparisons else pl.lit("imported"),
            score=share if side == "a" else 1 - share,
            opponent=f"model_{other}",
            other=f"output_{other}",
            position=pl.when("ordered").then(position).otherwise(0),
        )
        for side, other, position in (("a", "b", 1), ("b", "a", -1))
    ).filter(wanted)
    keys = "output_id", "other", "position", "rater", "route"
    return (
        sides.filter(SCORED | ~SCORED.any().over(keys))
        .with_columns(pl.col("score").mean().over(keys))
        .unique(keys, keep="last", maintain_order=True)
    )


def _counted(rows: pl.DataFrame) -> pl.DataFrame:
    """Picked rows, labels and a judge of its own work count only where no other met both arms."""
    for kept in (~PICKED, JUDGED | HUMAN, JUDGED, ~_OWN):
        rest = rows.filter(kept)
        if (rest.group_by("rater").agg(pl.col("model").n_unique())["model"] == 2).any():
            rows = rest
    return rows


def _with_absent(
    rows: pl.DataFrame, one: str, other: str, which: pl.Expr, why: str
) -> pl.DataFrame:
    """Add a U for the other arm, to each of these rows whose scenario only one arm has."""
    absent = rows.filter(pl.col("model").n_unique().over("item") == 1, which).with_columns(
        pl.col("model").replace({one: other, other: one}),
        output_id=pl.lit(None, pl.Int64),
        row=pl.lit(None, pl.Int64),
        score=pl.lit(None, pl.Float64),
        u_reason=pl.lit(why),
    )
    return pl.concat([rows, absent])


def _refuse_reused_ids(rows: pl.DataFrame, task: str, candidate: str) -> None:
    if Arms.of(rows.with_columns(item=written_id(pl.col("item"))), candidate).shared:
        raise RadarError(
            f"On {task} the arms share no scenario: they have the same item ids, but different "
            "inputs under them. If each arm's input holds its own prompt, pair them by id with "
            "--same-items (`same_items=True`). If they are different questions, run both arms on "
            "the same ones."
        )
