"""Any file or frame as a table of text columns. Text keeps `007` an id and `3,5` a score."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
from bs4.dammit import UnicodeDammit

from radar.errors import RadarError
from radar.io import grids, inspect_logs
from radar.io.names import TEXTS
from radar.io.writing import unguarded

MAX_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
_BATCH = 50_000


def read_table(path: str | Path) -> pl.DataFrame:
    """A file's table: every column is text, an empty cell is null, and empty rows are gone."""
    path = Path(path).expanduser()
    if path.is_dir() or not path.exists():
        problem = "is a folder. Name the files in it" if path.is_dir() else "does not exist"
        raise RadarError(f"{path} {problem}.")
    if path.stat().st_size > MAX_BYTES:
        raise RadarError(f"{path} is over 2 GB, the limit for a table. Split it, or use Parquet.")
    return parse_table(path.read_bytes(), str(path))


def parse_table(data: bytes, name: str) -> pl.DataFrame:
    """As `read_table`, from bytes. `name` is for messages: the content tells the format."""
    try:
        if data.startswith(b"PAR1"):
            _limit(pl.scan_parquet(data).select(pl.len()).collect().item())
            table = pl.read_parquet(data)
        elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            table = _archive(data)
        else:
            data = _utf8(data)
            table = _text(data, name)
        _limit(table.height)
    except RadarError as error:
        raise RadarError(f"{name}: {error}") from None
    except (ValueError, RecursionError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise RadarError(
            f"{name} cannot be read as CSV, TSV, Excel, JSON, JSON Lines, Parquet or an Inspect "
            f"log: {str(error).splitlines()[0]:.200}. Check that it is whole, or save it again."
        ) from None
    return as_text(table)


def as_text(frame: Any) -> pl.DataFrame:
    """A polars or pandas frame with every column as text."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame):
        frame = _from_pandas(frame)
    table = pl.DataFrame([_text_column(column) for column in frame])
    if not table.width:
        return table
    blank = table.select(pl.all_horizontal(~pl.all().str.contains(r"\S").fill_null(False)))
    return table.filter(~blank.to_series()) if blank.to_series().any() else table


def _limit(rows: int) -> None:
    if rows > MAX_ROWS:
        raise RadarError(f"it has over {MAX_ROWS:,} rows, the limit for a table. Split it.")


def _utf8(data: bytes) -> bytes:
    text = data and UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode()


def _text(data: bytes, name: str) -> pl.DataFrame:
    if not re.search(rb"\S", data):
        return pl.DataFrame()
    if b"\0" in data[:1000]:
        raise ValueError("it is not text. Unpack it if it is compressed, or save it as UTF-8")
    suffix = Path(name).suffix.lower()
    if suffix in (".json", ".jsonl") or (
        re.match(rb"\s*[\[{]", data) and suffix not in (".csv", ".tsv")
    ):
        return from_records(_json_records(data))
    return unguarded(grids.delimited(data))


def _archive(data: bytes) -> pl.DataFrame:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise RadarError("it unpacks to over 2 GB, the limit for a table. Split it.")
            if {"header.json", "_journal/start.json"} & set(archive.namelist()):
                return from_records(inspect_logs.from_archive(data))
    return grids.workbook(data)


def _json_records(data: bytes) -> Iterable[Any]:
    """The rows of JSON Lines, of a list, of an object's one list, or of an object of columns."""
    if re.match(rb"\s*\{.*\}[ \t\r]*\n\s*\{", data):
        return _json_lines(data)
    found = json.loads(data)
    if not isinstance(found, dict):
        return found if isinstance(found, list) else [found]
    if isinstance(found.get("eval"), dict) and "status" in found:
        return inspect_logs.gradings(found, found.get("samples") or ())
    lists = [v for v in found.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and "item" not in found:
        return lists[0]
    if all(isinstance(column, list | dict) for column in found.values()):
        columns = (c.values() if isinstance(c, dict) else c for c in found.values())
        return (dict(zip(found, row, strict=True)) for row in zip(*columns, strict=True))
    return [found]


def _json_lines(data: bytes) -> Iterator[Any]:
    for n, line in enumerate(io.BytesIO(data), 1):
        try:
            if line.strip():
                yield json.loads(line.decode())
        except ValueError:
            raise RadarError(f"line {n} is not valid JSON. Mend it or remove it.") from None


def from_records(records: Iterable[Any]) -> pl.DataFrame:
    rows, parts = map(_flat, records), []
    while batch := list(islice(rows, _BATCH)):
        names = dict.fromkeys(name for row in batch for name in row)
        columns = {name: [row.get(name) for row in batch] for name in names}
        parts.append(pl.DataFrame(columns, schema=dict.fromkeys(names, pl.String)))
    return pl.concat(parts, how="diagonal") if parts else pl.DataFrame()


def _flat(record: object, prefix: str = "") -> dict[str, str | None]:
    """A record's cells; `{"a": {"b": 1}}` has the column `a.b`."""
    if not isinstance(record, dict):
        raise RadarError(f'each row must be an object, as in {{"item": …}}, not {record!r:.40}.')
    cells: dict[str, str | None] = {}
    for name, value in record.items():
        if isinstance(value, dict) and name not in TEXTS:
            cells |= _flat(value, f"{prefix}{name}.")
        else:
            cells[prefix + name] = _cell(value)
    return cells


def _cell(value: object) -> str | None:
    if isinstance(value, str):
        # JSON can hold half of a surrogate pair, which is no text.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, Mapping | list | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return None if value is None else str(value)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """polars' own conversion needs pyarrow, and refuses a column of both numbers and "U"."""
    if not hasattr(frame, "reset_index"):
        raise RadarError(f"A table is a path or a frame, not a {type(frame).__name__}.")
    frame = frame.reset_index(drop=not any(frame.index.names))
    cells = frame.astype(object).where(frame.notna(), None)
    columns = {str(name): list(map(_cell, column)) for name, column in cells.items()}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _text_column(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration, pl.Binary):
        column = pl.Series(column.name, map(_cell, column.to_list()), pl.String)
    elif column.dtype.is_float():
        column = column.cast(pl.String).str.strip_suffix(".0")
    column = column.cast(pl.String)
    return column.replace("", None) if (column == "").any() else column
