"""JSON records and frames as flat tables. Numbers and dates stay typed; all else is text."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from radar.errors import RadarError
from radar.evidence.columns import TEXT_FIELDS
from radar.read import chats
from radar.read.names import check_size, literal, plain

_BATCH = 50_000
# An object with more keys than this is keyed by data, such as documents' ids, and not by fields.
_FIELDS = 50


def from_records(records: Iterable[Any]) -> pl.DataFrame:
    """`{"a": {"b": 1}}` has the column `a.b`."""
    records, parts = iter(records), []
    keyed: dict[str, bool] = {}
    names: set[str] = set()
    rows = 0
    while batch := list(islice(records, _BATCH)):
        for odd in (record for record in batch if not isinstance(record, dict)):
            raise RadarError(f'each row must be an object, as in {{"item": …}}, not {odd!r:.40}.')
        rows += len(batch)
        columns = {}
        for name, values in _flatten(batch, "", keyed):
            names.add(name)
            check_size(rows, len(names))
            columns[name] = _column(name, values)
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts, how="diagonal_relaxed") if parts else pl.DataFrame()


def from_frame(frame: Any) -> pl.DataFrame:
    """A polars or pandas frame, with its nested columns as `from_records` gives them."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    columns = frame.get_columns() if isinstance(frame, pl.DataFrame) else _from_pandas(frame)
    flat: dict[str, pl.Series] = {}
    for column in (column.alias(literal(column.name)) for column in columns):
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration, pl.Binary):
            cells = [{column.name: value} for value in column.to_list()]
            flat |= {name: _column(name, values) for name, values in _flatten(cells, "", {})}
        elif column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime):
            flat[column.name] = column.fill_nan(None) if column.dtype.is_float() else column
        else:
            flat[column.name] = column.cast(pl.String)
    return pl.DataFrame(flat)


def as_text(column: pl.Series) -> pl.Series:
    """A column as text: the number 7.0 is "7", and an empty cell is null."""
    text = column.cast(pl.String)
    if column.dtype.is_float():
        return text.str.strip_suffix(".0")
    return text.replace("", None) if (text == "").any() else text


def at_path(table: pl.DataFrame, path: str) -> pl.Series | None:
    """What `judge.0` or `meta.id` names inside a column of JSON text, if anything."""
    steps = re.sub(r"\[(-?\d+)\]", r".\1", path).split(".")
    for n in range(len(steps) - 1, 0, -1):
        if table.schema.get(head := ".".join(steps[:n])) == pl.String:
            values = [_dig(cell, steps[n:]) for cell in table[head]]
            return _column(path, values) if any(v is not None for v in values) else None
    return None


def _dig(cell: str | None, steps: list[str]) -> Any:
    try:
        value = json.loads(cell or "")
        for step in steps:
            value = value[int(step) if isinstance(value, list) else step]
    except (ValueError, LookupError, TypeError):
        return None
    return value


def _flatten(
    objects: list[dict[str, Any]], prefix: str, keyed: dict[str, bool]
) -> Iterator[tuple[str, list[Any]]]:
    """Each column's name and values. `keyed` remembers which objects stay whole."""
    for key in dict.fromkeys(key for one in objects for key in one):
        name, values = f"{prefix}{key}", [one.get(key) for one in objects]
        if set(map(type, values)) - {type(None)} == {dict} and plain(name) not in TEXT_FIELDS:
            inner = [value or {} for value in values]
            if not keyed.setdefault(name, len(set[str]().union(*inner)) > _FIELDS):
                yield from _flatten(inner, f"{name}.", keyed)
                continue
        yield literal(name), values


def _column(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    # Past 2**53 a float would change a whole number, such as a long id.
    if kinds <= {int, float} and not any(abs(v) > 2**53 for v in values if v):
        numbers = pl.Series(name, values, strict=False)
        return numbers.fill_nan(None) if float in kinds else numbers
    return pl.Series(name, map(_text, values), pl.String)


def _text(value: object) -> str | None:
    if isinstance(value, dict | list | bool):
        value = chats.text(value)
    if isinstance(value, str):
        # JSON can hold half of a surrogate pair, which is no text.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return None if value is None else str(value)


def _from_pandas(frame: Any) -> Iterator[pl.Series]:
    if not hasattr(frame, "reset_index"):
        raise RadarError(f"A table is a path or a frame, not a {type(frame).__name__}.")
    for name, column in frame.reset_index(drop=not any(frame.index.names)).items():
        if column.dtype.kind != "O":
            yield pl.Series(str(name), column)
        else:
            # polars' own conversion refuses a column of both numbers and "U".
            cells = column.astype(object).where(column.notna(), None)
            values = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
            yield pl.Series(str(name), values, pl.Object)
