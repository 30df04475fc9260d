"""Which inputs under one item id are one question."""

import polars as pl

_INPUT = ["item", "asked"]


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
