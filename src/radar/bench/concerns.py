"""The rules by which a judge is called into question. The thresholds are radar's own."""

from collections.abc import Mapping

import polars as pl

from radar.bench.agreement import MIN_OUTPUTS
from radar.bench.intervals import LEVEL
from radar.evidence.tasks import Task

WEAK = 0.25  # a rank correlation that is surely below this tells little
NO_SCORE = 0.1
LEAN = 0.6  # of decided comparisons, for one position
OFFSET, FAVOUR = 0.5, 0.2  # in points of a 1-10 scale
FAVOUR_IN_WINS = 0.03

# No correction repairs these. Of the rest, a taste is diluted by the panel, and the others are
# removed from scores or cancel over both orders.
SERIOUS = ("people", "peers", "constant", "flips", "silent")
LIKINGS = ("self", "lab", "self_wins", "lab_wins")


def concerns(frames: Mapping[str, pl.DataFrame], tasks: Mapping[str, Task]) -> pl.DataFrame:
    """One row for each rule that a judge breaks on a task, with the figure that breaks it."""
    c, judges, position = pl.col, frames["judges"], frames["position"]
    points = {name: task.scale.points(1) for name, task in tasks.items()}
    point = c("task").replace_strict(points, default=None, return_dtype=pl.Float64)
    sure = c("p_adjusted") < LEVEL
    # A provider's outage or an expired key is no fault of the judge, and the next run mends it.
    unusable = c("undetermined") - c("outages")
    silence = unusable / (c("judged") + unusable)
    mute = (unusable >= 5) | ((c("judged") == 0) & (unusable > 0))
    # Of two judges that disagree, neither can be blamed; and people outrank peers.
    outvoted = (c("peers").count().over("task", "compares") > 2) & c("people").is_null()
    alone_in_that = (c("same_score").min().over("task") < 0.9) & (c("judged") >= MIN_OUTPUTS)
    # Where most outputs pass, a judge like the others passes a short run of them by chance.
    usual = c("same_score").filter(c("same_score") <= 0.99).mean().over("task")
    alone_in_that &= usual ** c("judged") < 0.001
    steady = c("consistent_rate")
    flipping = (steady < 0.5) & (c("both_orders") >= MIN_OUTPUTS)
    offsets, offset = frames["offsets"], c("offset")
    turned = c("task").is_in([name for name, task in tasks.items() if task.lower_is_better])
    kindness = pl.when(turned).then(-offset).otherwise(offset)

    rules = [
        ("people", judges, c("people"), c("people_high") < WEAK),
        ("peers", judges, c("peers"), outvoted & (c("peers_high") < WEAK)),
        ("constant", judges, c("same_score"), alone_in_that & (c("same_score") > 0.99)),
        ("flips", position, 1 - steady, flipping),
        ("silent", judges, silence, mute & (silence > NO_SCORE)),
        ("first", position, c("lean"), (c("lean") > LEAN) & (c("low") > 0.5)),
        ("second", position, 1 - c("lean"), (c("lean") < 1 - LEAN) & (c("high") < 0.5)),
        ("lenient", offsets, offset, sure & (kindness > OFFSET * point)),
        ("strict", offsets, offset, sure & (kindness < -OFFSET * point)),
        ("taste", frames["tastes"], c("estimate"), pl.lit(True)),
        ("twin", judges, pl.lit(None), c("twin").is_not_null()),
    ]
    for kind in ("self", "lab"):
        matters = sure & (c("kind") == kind) & c("judge").is_not_null()
        size = c("estimate").abs()
        rules += [
            (kind, frames["preference"], c("estimate"), matters & (size > FAVOUR * point)),
            (
                f"{kind}_wins",
                frames["pair_preference"],
                c("estimate"),
                matters & (size > FAVOUR_IN_WINS),
            ),
        ]
    return pl.concat(
        table.filter(broken).select(
            "task",
            "judge",
            kind=pl.lit(kind),
            value=value.cast(pl.Float64),
            serious=kind in SERIOUS,
        )
        for kind, table, value, broken in rules
    )
