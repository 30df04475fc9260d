"""Any file or frame as a flat table. A file's content tells its format."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
from bs4.dammit import EncodingDetector

from radar.errors import RadarError
from radar.read import adapters, grids, records
from radar.read.adapters import inspect_logs
from radar.read.names import LIMITS, check_size
from radar.read.writing import unguarded


@dataclass(frozen=True)
class Table:
    """A flat table. An adapter adds its `tool` and the file's `fields`."""

    frame: pl.DataFrame
    tool: str | None = None
    fields: tuple[str, ...] = ()


def read_table(path: str | Path) -> pl.DataFrame:
    """A file's table: every column is text, an empty cell is null, and empty rows are gone."""
    return parse_table(_content(Path(path).expanduser()), str(path))


def parse_table(data: bytes, name: str) -> pl.DataFrame:
    """As `read_table`, from bytes. `name` is for messages."""
    frame = _parse(data, name, None, verdicts=True).frame
    return pl.DataFrame([records.as_text(column) for column in frame])


def open_table(source: Any, encoding: str | None = None, *, verdicts: bool = True) -> Table:
    """A path, a frame or a list of records. Without `verdicts`, a tool's file gives its outputs."""
    if isinstance(source, Path):
        return _parse(_content(source), str(source), encoding, verdicts)
    return _table(source, verdicts)


def _content(path: Path) -> bytes:
    if path.is_dir() or not path.exists():
        problem = "is a folder. Name the files in it" if path.is_dir() else "does not exist"
        raise RadarError(f"{path} {problem}.")
    if path.stat().st_size > LIMITS["bytes"]:
        raise RadarError(f"{path} is over 2 GB, the limit for a table. Split it, or use Parquet.")
    return path.read_bytes()


def _parse(data: bytes, name: str, encoding: str | None, verdicts: bool) -> Table:
    try:
        if data.startswith(b"PAR1"):
            found: Any = _parquet(data)
        elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            is_log = not _members(data).isdisjoint(inspect_logs.HEADERS)
            found = [inspect_logs.unpack(data)] if is_log else grids.workbook(data)
        else:
            found = _text(_utf8(data, encoding), Path(name).suffix.lower())
        return _table(found, verdicts)
    except RadarError as error:
        raise RadarError(f"{name}: {error}") from None
    except (ValueError, RecursionError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise RadarError(
            f"{name} cannot be read as CSV, TSV, Excel, JSON, JSON Lines, Parquet or an Inspect "
            f"log: {str(error).splitlines()[0]:.200}. Check that it is whole, or save it again."
        ) from None


def _table(found: Any, verdicts: bool) -> Table:
    """Records or a frame as a table, through the adapter for them if there is one."""
    if isinstance(found, pl.DataFrame) and found.height and adapters.find(found.row(0, named=True)):
        found = found.iter_rows(named=True)
    if not isinstance(found, list | Iterator):
        return Table(_without_blank_rows(records.from_frame(found)))
    rest = iter(found)
    first: Any = next(rest, {})
    rows = chain([first], rest)
    if adapter := adapters.find(first):
        frame = records.from_records(adapters.rows(adapter, rows, verdicts))
        return Table(frame, adapter.TOOL, tuple(first))
    return Table(_without_blank_rows(records.from_records(rows)))


def _without_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    blank = pl.repeat(True, frame.height, eager=True)
    for column in frame:
        if blank.any():
            filled = column.str.contains(r"\S") if column.dtype == pl.String else column
            blank &= ~filled.fill_null(False) if column.dtype == pl.String else filled.is_null()
    return frame.filter(~blank) if blank.any() else frame


def _parquet(data: bytes) -> pl.DataFrame:
    from pyarrow.parquet import read_metadata  # type: ignore[import-untyped]

    facts = read_metadata(io.BytesIO(data))
    size = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
    check_size(facts.num_rows, facts.num_columns, size)
    return pl.read_parquet(data)


def _members(data: bytes) -> set[str]:
    """The names in a zip archive. An .xls workbook is none."""
    if not data.startswith(b"PK"):
        return set()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(size=sum(member.file_size for member in archive.infolist()))
        return set(archive.namelist())


def _utf8(data: bytes, encoding: str | None) -> bytes:
    """Bytes do not tell their encoding, and a guess can put other words before a judge."""
    data, marked = EncodingDetector.strip_byte_order_mark(data)
    if (b"\0" in data[:16] or data.startswith(b"\x1f\x8b")) and not (marked or encoding):
        raise ValueError("it is not text. Unpack it if it is compressed, or save it as UTF-8")
    try:
        return data.decode(marked or encoding or "utf-8").encode()
    except LookupError:
        raise RadarError(f"--encoding: there is no '{encoding}'. One is cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RadarError(
            f"line {line:,} is not {marked or encoding or 'UTF-8'}. Save the file as UTF-8 (in "
            "Excel, 'CSV UTF-8'), or name its encoding with --encoding: cp1252 for Windows in "
            "Western languages, or cp1251, gbk, cp932 and so on."
        ) from None


def _text(data: bytes, suffix: str) -> Any:
    if not re.search(rb"\S", data):
        return pl.DataFrame()
    if suffix in (".json", ".jsonl") or (
        re.match(rb"\s*[\[{]", data) and suffix not in (".csv", ".tsv")
    ):
        return _json_records(data)
    return unguarded(grids.delimited(data))


def _json_records(data: bytes) -> Iterable[Any]:
    """The rows of JSON Lines, of a list, of an object's one list, or of an object of columns."""
    if re.match(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{", data):
        return _json_lines(data)
    found = json.loads(data)
    if not isinstance(found, dict) or adapters.find(found):
        return found if isinstance(found, list) else [found]
    lists = [v for v in found.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and "item" not in found:
        return lists[0]
    if all(isinstance(column, dict) for column in found.values()):
        keys = list(dict.fromkeys(key for column in found.values() for key in column))
        # pandas numbers its rows so. Any other keys name them.
        index = "column_0" if "id" in found or keys == list(map(str, range(len(keys)))) else "id"
        return ({index: key} | {name: c.get(key) for name, c in found.items()} for key in keys)
    if all(isinstance(column, list) for column in found.values()):
        if len(set(map(len, found.values()))) > 1:
            raise RadarError("its lists differ in length, so they are no columns of one table.")
        return (dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True))
    return [found]


def _json_lines(data: bytes) -> Iterator[Any]:
    for n, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8"), 1):
        try:
            if line.strip():
                yield json.loads(line)
        except ValueError:
            raise RadarError(f"line {n} is not valid JSON. Mend it or remove it.") from None
