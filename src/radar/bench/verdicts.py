"""Which verdicts of a task count, and those verdicts as arrays."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from radar.bench.intervals import Flags, Floats, Ints, codes
from radar.errors import RadarError
from radar.evidence import JUDGED, LIVE, PICKED, SCORED, current

MAX_JUDGES, MAX_MODELS = 500, 2000

# A missing lab is nobody's lab, and a judge is not its own sibling.
SIBLING = (pl.col("judge_lab") == pl.col("model_lab")).fill_null(False) & ~pl.col("own")


def counted(gradings: pl.DataFrame, *, candidates: bool = False) -> pl.DataFrame:
    """One task's current verdicts by judges, U included: one per output and rater, live first.

    A shadow score counts once its judge has a live one, or with `candidates` at once.
    """
    shadow = (pl.col("purpose") == "shadow") & SCORED
    rows = current(gradings.filter(JUDGED, ~PICKED, LIVE | shadow))
    if rows.select(LIVE.all()).item():
        return rows
    live, links = rows.filter(LIVE), rows.filter(~LIVE)
    given = live.select("output_id", "rater", "score").drop_nulls()
    if not candidates:
        links = links.filter(pl.col("rater").is_in(given["rater"].unique().to_list()))
    return pl.concat([live, links.join(given, ["output_id", "rater"], "anti")])


@dataclass(frozen=True)
class Verdicts:
    """A task's scores. `judge` and `model` index the lists of names; other ids count from 0."""

    judges: list[str]
    models: list[str]
    #: Per judge, the first judge of its lab.
    family: Ints
    score: Floats
    judge: Ints
    model: Ints
    output: Ints
    item: Ints
    cluster: Ints
    own: Flags
    sibling: Flags
    live: Flags

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Verdicts":
        """From the rows that `counted` gives, at least one of which has a score."""
        used = "score", "rater", "model", "output_id", "item", "cluster", "own", "judge_lab"
        rows = rows.select(*used, sibling=SIBLING, live=LIVE).filter(SCORED)
        judge, judges = codes(rows["rater"])
        model, models = codes(rows["model"])
        if len(judges) > MAX_JUDGES or len(models) > MAX_MODELS:
            raise RadarError(
                f"One task has {len(judges):,} judges and {len(models):,} models; the limits are "
                f"{MAX_JUDGES} and {MAX_MODELS:,}. Check that the right columns were read as "
                "`judge` and `model`, or split the table."
            )
        item = cluster = codes(rows["item"])[0]
        if not rows["cluster"].equals(rows["item"]):
            # An item lies in one cluster, even where its rows name several.
            first = np.full(item.max() + 1, len(item))
            np.minimum.at(first, item, codes(rows["cluster"])[0])
            cluster = dense(first)[item]
        named = rows.select("judge_lab", judge=judge).group_by("judge").max()
        labs = named.sort("judge")["judge_lab"].to_list()
        return cls(
            judges=judges,
            models=models,
            family=np.array([labs.index(lab) if lab else j for j, lab in enumerate(labs)]),
            judge=judge,
            model=model,
            output=dense(rows["output_id"].to_numpy()),
            item=item,
            cluster=cluster,
            **{name: rows[name].to_numpy() for name in ("score", "own", "sibling", "live")},
        )


def dense(ids: Ints) -> Ints:
    """The ids renumbered from 0, in the same order."""
    if not len(ids) or ids.min() < 0 or ids.max() > 8 * len(ids):
        return np.unique(ids, return_inverse=True)[1]
    return (np.cumsum(np.bincount(ids) > 0) - 1)[ids]


def representatives(group: Ints) -> Ints:
    """The place of one member of each group."""
    one = np.empty(group.max() + 1, dtype=np.intp)
    one[group] = np.arange(len(group))
    return one
