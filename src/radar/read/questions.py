"""Which rows under one item id are one question."""

from collections.abc import Iterator, Mapping

import polars as pl

from radar.errors import RadarError
from radar.outcome import Doubt, count, listing

_INPUT = ["item", "asked"]


def reused_ids(tables: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    """Refuse ids that start again in each cluster, and note those that may do so."""
    for kind, rows in tables.items():
        if not (rows["cluster"].count() or rows["input"].count()):
            continue
        # Between files, different inputs already make different items.
        file = pl.when(pl.col("input").is_not_null()).then("source")
        items = rows.lazy().filter(~pl.col("exported")).with_columns(source=file)
        clusters = items.drop_nulls("cluster").group_by("source", "task", "item")
        split = clusters.agg(pl.col("cluster").unique().sort()).sort("item")
        for row in split.filter(pl.col("cluster").list.len() > 1).head(1).collect().to_dicts():
            raise RadarError(
                f"The item '{row['item']:.60}' lies in the clusters {listing(row['cluster'], 3)}, "
                "and an item can lie in only one. If ids start again in each cluster, join the "
                "two by their headers, as in --column item=cluster+item. If that column "
                "is no group of items, pass --set cluster= to leave it out."
            )
        if kind != "outputs":
            same = pl.col("source", "task", "item", "date", "^model(_[ab])?$")
            inputs = items.drop_nulls("input").group_by(same).agg(pl.col("input").n_unique())
            if n := inputs.filter(pl.col("input") > 1).collect()["item"].n_unique():
                yield Doubt(
                    f"One model has several inputs under {count(n, 'item id')}, and each id counts "
                    "as one item. If those are different questions, join the columns that tell "
                    "them apart, as in --column item=dataset+item."
                )


def of_inputs(claims: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """The `question` of each `item` and input (`asked`) that is claimed or stored.

    A file vouches for its own ids, so the inputs that it gives under one are one question. Across
    files, only an equal input makes them one. What the store or an export has settled stays so.
    """
    settled = pl.concat(rows.select(*_INPUT, "question") for rows in (stored, claims))
    settled = settled.drop_nulls().unique(_INPUT, keep="first")
    links = claims.filter(pl.col("question").is_null()).drop_nulls("asked")
    links = links.select("source", "task", *_INPUT).unique().join(settled, _INPUT, "left")
    # Each input takes the least label within its reach, and a settled question sorts first.
    labels = links.select(label=pl.coalesce("0" + pl.col("question"), "1" + pl.col("asked")))
    while True:
        spread = (
            links.with_columns(labels)
            .with_columns(pl.min("label").over("source", "task", "item"))
            .select(pl.min("label").over(_INPUT))
        )
        if spread.equals(labels):
            break
        labels = spread
    found = links.select(*_INPUT, question=labels["label"].str.slice(1))
    return pl.concat([settled, found]).unique(_INPUT, keep="first")
