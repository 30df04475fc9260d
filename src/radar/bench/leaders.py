"""Who is beaten and who leads, from the tests of the gaps between models."""

from collections.abc import Collection

import polars as pl

from radar.bench.board import MIN_ITEMS

#: The other model of a pair that has a `better`.
WORSE = pl.when(pl.col("better") == pl.col("model")).then("other").otherwise("model")


def beaten(gaps: pl.DataFrame) -> set[str]:
    return set(gaps.drop_nulls("better").select(WORSE).to_series())


def leaders(
    models: pl.DataFrame,
    gaps: pl.DataFrame,
    min_items: int = MIN_ITEMS,
    favourites: Collection[str] = (),
) -> list[str]:
    """The models never beaten, but not one that escaped only by having too little data.

    `models` has each `model` and its `items`, in the order to keep. On people's scale,
    `favourites` are the judges' leaders: people cannot unseat one without having seen its work.
    """
    tested, losers, items = gaps.drop_nulls("p_adjusted"), beaten(gaps), pl.col("items")
    placed = {*tested["model"], *tested["other"], *favourites}
    if losers:
        # Where every model met few items, that sets none of them aside.
        tried = models.filter((items >= min_items) | (items > items.max() / 2))
        placed &= {*tried["model"], *tested["better"]}
    return [model for model in models["model"] if model in placed - losers]
