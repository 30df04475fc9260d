"""Finding the table in a CSV file or a workbook, under whatever stands above its header."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import Any

import polars as pl

from radar.errors import RadarError
from radar.io.names import KNOWN, plain
from radar.outcome import listing

TOP_ROWS = 50
TOP_BYTES = 100_000

Rows = Sequence[Sequence[str | None]]


def delimited(text: bytes) -> pl.DataFrame:
    """The table in UTF-8 text, whichever of the usual separators it has."""
    top = text[:TOP_BYTES].decode(errors="ignore")

    def split(separator: str) -> Any:
        return csv.reader(io.StringIO(top, newline=None), delimiter=separator)

    samples = {separator: list(islice(split(separator), TOP_ROWS)) for separator in ",;\t|"}
    separator = max(samples, key=lambda separator: _fit(samples[separator]))
    rows, reader = samples[separator], split(separator)
    at = _header_row(rows)
    header = next(islice(reader, at, None))
    schema = {str(n): pl.String for n in range(max(map(len, rows[at:])))}
    try:
        body = pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            eol_char="\n" if "\n" in top else "\r",
            skip_lines=reader.line_num,
            schema=schema,
            missing_columns="insert",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        body = _hand_typed(text, separator, at + 1)
    for spare in body.columns[len(header) :]:
        if (spilled := body.filter(pl.col(spare).str.strip_chars() != "")).height:
            row = separator.join(filter(None, spilled.row(0)))
            raise RadarError(
                f"a row has more cells than the header: {row:.80}. Put quotes around a cell that "
                f"holds {separator!r}."
            )
    return _headed(body, header)


def workbook(data: bytes) -> pl.DataFrame:
    """The table on the one sheet that has radar's columns, or else on the first sheet in use."""
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        sheets = {
            name: book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise ValueError(error) from None
    tops = {name: sheet.head(TOP_ROWS).rows() for name, sheet in sheets.items() if sheet.height}
    tables = [name for name, rows in tops.items() if max(map(_known, rows)) > 1]
    if len(tables) > 1:
        raise RadarError(f"the sheets {listing(tables)} each hold a table. Save one to a file.")
    if not tops:
        return pl.DataFrame()
    name = next(iter(tables or tops))
    at = _header_row(tops[name])
    return _headed(sheets[name][at + 1 :], tops[name][at])


def _hand_typed(text: bytes, separator: str, skip: int) -> pl.DataFrame:
    """The slow way, for what polars refuses: uneven rows, or a quote in a bare cell (5" nail)."""
    csv.field_size_limit(len(text) + TOP_BYTES)
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, strict=True)
    rows, parts = islice(reader, skip, None), []
    try:
        while batch := list(islice(rows, 50_000)):
            columns = {str(n): cells for n, cells in enumerate(zip_longest(*batch))}
            parts.append(pl.DataFrame(columns, dict.fromkeys(columns, pl.String)))
    except csv.Error:
        raise RadarError(
            f"by line {reader.line_num:,}, a quote is never closed or text follows its end. Write "
            'a quote inside a quoted cell twice (""), or save the file again.'
        ) from None
    return pl.concat(parts, how="diagonal")


def _known(row: Sequence[str | None]) -> int:
    return len(KNOWN.intersection(plain(cell) for cell in row if cell))


def _fit(rows: Rows) -> tuple[int, int, int]:
    """The right separator shows known names, and cuts most rows into the same number of cells."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, times = widths.most_common(1)[0] if widths else (1, 0)
    known = max(map(_known, rows))
    return known if known > 1 else 0, times, width


def _header_row(rows: Rows) -> int:
    """The first row that names several known columns, or else is as full as most rows are."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    usual = max(Counter(filter(None, filled)).items(), key=lambda n: n[::-1], default=(0, 0))[0]
    # The cell above row labels is often blank.
    full = [n > 0 and n + (not row[0]) >= usual for n, row in zip(filled, rows, strict=True)]
    first_full = full.index(True) if any(full) else 0
    return next((at for at in range(first_full) if _known(rows[at]) > 1), first_full)


def _headed(body: pl.DataFrame, header: Sequence[str | None]) -> pl.DataFrame:
    """Name the columns. A blank header is `column_N`, and a second `x` is `x (2)`."""
    columns, seen = [], Counter[str]()
    for n, (column, cell) in enumerate(zip(body, header, strict=False), 1):
        name = (cell or "").strip()
        if name or (column.str.strip_chars() != "").any():
            seen[name := name or f"column_{n}"] += 1
            columns.append(column.alias(name if seen[name] == 1 else f"{name} ({seen[name]})"))
    table = pl.DataFrame(columns)
    if table.width < 2:
        return table
    # Files that were joined end to end repeat their header.
    again = pl.all_horizontal(pl.col(name).eq_missing(name) for name in table.columns[-2:])
    return table.filter(~again)
