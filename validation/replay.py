"""Shadow replay against planted truth: one of five judges is swapped, over 20 models."""

import numpy as np
import polars as pl

from radar.stats import swap
from validation.bench import TASK, world

FAVOURITE = "m7"


def rehearse(seed: int, lenience: float = 0, taste: float = 0, seen: float = 1) -> pl.DataFrame:
    """The cells when `m4` is replaced by its like, but for `lenience` and a `taste` for a model."""
    # Six judges of which the last is the candidate; none is related to any model.
    rows = world(seed, 100, judges=6, models=20, spread=1.0).gradings
    mine = pl.col("rater") == "m5"
    bonus = lenience + taste * (pl.col("model") == FAVOURITE)
    rows = rows.with_columns(
        model_lab=pl.lit(None, pl.String),
        score=pl.when(mine).then((pl.col("score") + bonus).clip(1, 10)).otherwise("score"),
    )
    shown = pl.Series(np.random.default_rng(seed).random(len(rows)) < seen)
    return swap.blame(swap.moves(rows.filter(~mine | shown), TASK, None, "m5", "m4"))


def rates(replicates: int, **candidate: float) -> dict[str, float]:
    runs = [rehearse(seed, **candidate) for seed in range(replicates)]
    return {
        "blamed": np.mean([cells["caused"].any() for cells in runs]),
        "moved": np.mean([cells["moved"].sum() for cells in runs]),
        "chance": np.mean([cells["chance"].sum() for cells in runs]),
        "caught": np.mean([cells.filter(model=FAVOURITE)["differs"].item() for cells in runs]),
    }


def rows(scale: float = 1.0) -> list[tuple[str, str, str]]:
    n = max(1, round(500 * scale))
    same, lenient, sampled = rates(n), rates(n, lenience=1), rates(n, seen=0.25)
    return [
        ("An equivalent candidate is blamed for a band move", f"{same['blamed']:.1%}", "under 5%"),
        ("The same, when it saw a quarter of the work", f"{sampled['blamed']:.1%}", "under 5%"),
        ("One that is 1 point more lenient is blamed", f"{lenient['blamed']:.1%}", "under 5%"),
        (
            "Bands that an equivalent candidate moves, and the number predicted by chance",
            f"{same['moved']:.2f}, {same['chance']:.2f}",
            "about equal",
        ),
        (
            "A taste of 1 point for one model is named",
            f"{rates(n, taste=1)['caught']:.1%}",
            "nearly always",
        ),
    ]
