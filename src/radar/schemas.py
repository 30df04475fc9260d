"""Declaring the columns of frames, and stacking parts under such a schema."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl


def strings(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.String)


def floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


def ints(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Int64)


def bools(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Boolean)


def stack(schema: Mapping[str, Any], parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The parts as one frame of this schema; a column that a part lacks is null."""
    empty = pl.DataFrame(schema=schema)
    stacked = pl.concat([empty, *parts], how="diagonal_relaxed")
    # Rounding error would show 7 as 6.999999999999999, and order equal scores by chance.
    tidy = pl.col(pl.Float64).exclude("^(.*_)?p(_.*)?$").fill_nan(None).round(10) + 0.0
    return stacked.select(empty.columns).cast(empty.schema).with_columns(tidy)
