"""From a row of `disagreements` back to the outputs that it is about."""

from collections.abc import Mapping
from typing import Any

import polars as pl


def selection(row: Mapping[str, Any]) -> pl.Expr:
    """The polars filter for a row's slice. Apply it to a frame that has the row's `column`."""
    column = pl.selectors.by_name(row["column"]).as_expr()
    if row["least"] is None:
        return column.cast(pl.String) == pl.lit(row["value"])
    # A result's frames are rounded to ten decimals.
    return column.cast(pl.Float64, strict=False).round(10).is_between(row["least"], row["most"])
