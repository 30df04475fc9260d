"""Finding the table in a CSV file or a workbook, under whatever stands above its header."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

import polars as pl

from radar.errors import RadarError
from radar.outcome import listing
from radar.read.names import KNOWN, check_size, literal, plain

TOP_ROWS = 50
TOP_BYTES = 100_000
_SPARE_COLUMNS = 4
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^<>]*(?<!/)>(?!</)')

Rows = Sequence[Sequence[str | None]]


def delimited(text: bytes) -> pl.DataFrame:
    """The table in UTF-8 text, whichever of the usual separators it has."""
    # A tool that converts a file's line ends also converts those inside its cells.
    if ending := re.search(rb"\r\n?|\n", text[:TOP_BYTES]):
        text = text.replace(ending[0], b"\n")
    top = text[:TOP_BYTES].decode(errors="ignore")

    def split(separator: str) -> Any:
        return csv.reader(io.StringIO(top, newline=None), delimiter=separator)

    samples = {separator: list(islice(split(separator), TOP_ROWS)) for separator in ",;\t|"}
    separator = max(samples, key=lambda separator: _fit(samples[separator]))
    rows, reader = samples[separator], split(separator)
    at = _header_row(rows)
    header = next(islice(reader, at, None))
    # Room for the cells of a later row that runs over, so that the message can show it.
    width = max(map(len, rows[at:])) + _SPARE_COLUMNS
    # Where no cell begins with a quote, a quote is text, as in 5" nail.
    quoted = any(f'{before}"'.encode() in text for before in (separator, "\n"))
    scan = pl.scan_csv(
        text,
        has_header=False,
        separator=separator,
        quote_char='"' if quoted else None,
        skip_lines=reader.line_num,
        schema={str(n): pl.String for n in range(width)},
        missing_columns="insert",
        raise_if_empty=False,
    )
    try:
        check_size(scan.select(pl.len()).collect().item(), len(header))
        body = scan.collect()
    except pl.exceptions.PolarsError as error:
        raise RadarError(
            f"a quote is never closed, or a row has more cells than the header. Put quotes around "
            f'a cell that holds {separator!r} or a quote, and write a quote inside it twice (""). '
            f"The parser says: {str(error).splitlines()[0]:.120}"
        ) from None
    for spare in body.columns[len(header) :]:
        if (spilled := body.filter(pl.col(spare).str.strip_chars() != "")).height:
            row = separator.join(filter(None, spilled.row(0)))
            raise RadarError(
                f"a row has more cells than the header: {row:.80}. Put quotes around a cell that "
                f"holds {separator!r}."
            )
    if header[1:] and all(cell.startswith(" ") for cell in header[1:]):
        body = body.with_columns(pl.exclude("0").str.strip_prefix(" "))
    return _headed(body, header)


def workbook(data: bytes) -> pl.DataFrame:
    """The table on the one sheet that has radar's columns, or else on the first sheet in use."""
    import fastexcel

    if data.startswith(b"PK"):
        _check_workbook(data)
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


def _check_workbook(data: bytes) -> None:
    """The reader fills the whole rectangle around a sheet's cells, so a stray one can stop it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheets = [archive.read(name) for name in archive.namelist() if "worksheets/" in name]
    if not sheets:
        raise RadarError("it is an archive, but no .xlsx workbook. Unpack it, or save it as .xlsx.")
    for cells in filter(None, map(_FILLED_CELL.findall, sheets)):
        rows = max(int(row) for _, row in cells)
        columns = max(map(_column_number, {letters for letters, _ in cells}))
        if rows * columns > max(1_000_000, 100 * len(cells)):
            raise RadarError(
                f"a sheet has {len(cells):,} cells, spread over {rows:,} rows and {columns:,} "
                "columns. Delete the stray ones (Ctrl+End in Excel goes to the last), or copy the "
                "table to a new workbook."
            )


def _column_number(letters: bytes) -> int:
    return sum(26**n * (letter - ord("A") + 1) for n, letter in enumerate(reversed(letters)))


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
        name = literal((cell or "").strip())
        if name or (column.str.strip_chars() != "").any():
            seen[name := name or f"column_{n}"] += 1
            columns.append(column.alias(name if seen[name] == 1 else f"{name} ({seen[name]})"))
    table = pl.DataFrame(columns)
    if table.width < 2:
        return table
    # Files that were joined end to end repeat their header.
    again = pl.all_horizontal(pl.col(name).eq_missing(name) for name in table.columns[-2:])
    return table.filter(~again)
