"""Scores, dates and fixed words, as people type them. Each distinct cell is read once."""

import datetime as dt
import re
from collections.abc import Mapping
from contextlib import suppress

import polars as pl
from dateutil import parser

from radar.errors import RadarError

NO_ANSWER = ("u", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "-", "–", "—", "?")
_NO_NUMBER = ("na", "n/a", "#n/a", "<na>", "nan", "null")
WORDS = (
    dict.fromkeys(("pass", "passed", "yes", "y", "true", "correct", "c"), 1.0)
    | dict.fromkeys(("fail", "failed", "no", "n", "false", "incorrect", "i"), 0.0)
    | dict.fromkeys(("partial", "partially", "partly", "p"), 0.5)
)
# 1,000 is a thousand in English and one in German.
_GROUPED = r"^[-−]?[1-9]\d{0,2}(,\d{3})+$"
_SURELY_GROUPED = {
    ",": r"^-?\d{1,3}(,\d{3})+\.\d+$",
    r"\.": r"^-?\d{1,3}(\.\d{3})+,\d+$",
    r"\s": r"^-?\d{1,3}(\s\d{3})+([.,]\d+)?$",
}


def numbers(cells: pl.Series) -> pl.Series:
    """Floats, from numbers or from text with a decimal point or comma. Anything else is null."""
    if cells.dtype == pl.Float32:
        # Widened as it is, 0.1 would be 0.10000000149.
        cells = cells.cast(pl.Float64).round_sig_figs(7)
    elif not cells.dtype.is_numeric():
        cells = cells.cast(pl.String).str.replace("−", "-", literal=True)
        for mark, pattern in _SURELY_GROUPED.items():
            cells = cells.str.replace_all(mark, "").zip_with(cells.str.contains(pattern), cells)
        cells = cells.str.replace(",", ".", literal=True)
    found = cells.cast(pl.Float64, strict=False)
    return found.set(~found.is_finite().fill_null(True), None)


def scores(cells: pl.Series) -> pl.DataFrame:
    """Each distinct `cell` with its `score`, and whether that was a `word` or is `unreadable`."""
    distinct = cells.drop_nulls().unique(maintain_order=True).alias("cell")
    text = distinct.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    word = text.str.strip_suffix(".").replace_strict(WORDS, default=None, return_dtype=pl.Float64)
    score = numbers(text).fill_null(word)
    return distinct.to_frame().with_columns(
        score=score,
        word=word.is_not_null(),
        unreadable=score.is_null() & ~text.is_in([*NO_ANSWER, ""]),
    )


def grouped(cells: pl.Series) -> pl.Series:
    """The cells whose comma may group thousands: all such, unless another comma is decimal."""
    commas = cells.filter(cells.str.contains(",", literal=True))
    maybe = commas.str.contains(_GROUPED)
    return (
        commas.clear()
        if commas.filter(~maybe).str.contains(r"\d,\d+$").any()
        else commas.filter(maybe)
    )


def ids(cells: pl.Series) -> pl.Series:
    """Ids as text. pandas writes 7 as 7.0 once its column has a gap, but 007 is another id."""
    for cell in cells.filter(cells.str.contains(r"^\d(\.\d+)?[eE]\+\d+$")).head(1):
        advice = "A spreadsheet may have rounded it. Format the column as text, and save it again."
        raise refusal(cells, cell, advice)
    if cells.str.contains(r"\.0+$|[０-９]").any():
        cells = cells.str.replace_many(list("０１２３４５６７８９"), list("0123456789"))
        return cells.str.replace(r"^(0|-?[1-9]\d*)\.0+$", "$1")
    return cells


def own_column(cells: pl.Series) -> pl.Series:
    """A user's own column: whole numbers, other numbers, or else text, as `007` is."""
    if cells.dtype.is_integer() and (whole := cells.cast(pl.Int64, strict=False)).equals(cells):
        return whole
    if not cells.dtype.is_float():
        cells = cells.cast(pl.String).str.strip_chars().replace("", None)
        distinct = cells.drop_nulls().unique()
        distinct = distinct.filter(~distinct.str.to_lowercase().is_in(_NO_NUMBER))
        found = numbers(distinct)
        # As numbers, the versions 1.1 and 1.10 would be one, and a long id would lose digits.
        odd = distinct.str.contains(r"^[+-]?0\d|^-?\d{16,}$|^\d+[eE]\d").any()
        merged = found.n_unique() < distinct.str.strip_suffix(".0").n_unique()
        if not found.count() or found.has_nulls() or odd or merged or len(grouped(distinct)):
            return cells
    found = numbers(cells)
    integral = ((found == found.round()) & (found.abs() < 2**53)).all()
    return found.cast(pl.Int64) if integral else found


def word(cell: str) -> str:
    """A fixed word as radar spells it: "Model A" is `model_a`."""
    return re.sub(r"(?<=\S)[\s-]+", "_", cell.strip().lower())


def choice(cells: pl.Series, meanings: Mapping[str, str | None], valid: str) -> pl.Series:
    """A column of fixed words, in any letter case."""
    found = {}
    for cell in cells.drop_nulls().unique(maintain_order=True):
        if word(cell) not in meanings:
            raise refusal(cells, cell, f"Use {valid}.")
        found[cell] = meanings[word(cell)]
    return cells.replace_strict(found, default=None, return_dtype=pl.String)


def dates(cells: pl.Series) -> pl.Series:
    """A column of dates. Day and month are told apart by the column as a whole, or not at all."""
    if cells.dtype.is_temporal():
        return cells.dt.date()
    if cells.dtype.is_numeric():
        seconds = cells / (1000 if (cells > 1e12).all() else 1)
        if seconds.is_between(1e9, 2e9).all():
            return (seconds // 86_400).cast(pl.Int32).cast(pl.Date)
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    iso = cells.str.extract(r"^(\d{4}-\d\d-\d\d)(?:[T ]|$)").str.to_date("%F", strict=False)
    others = cells.filter(iso.is_null()).drop_nulls().unique(maintain_order=True)
    spelled = [cell for cell in others if cell.lower() not in (*NO_ANSWER, "nat")]
    if not spelled:
        return iso
    readings = [{cell: _date(cell, day_first) for cell in spelled} for day_first in (True, False)]
    whole = [reading for reading in readings if all(reading.values())]
    if not whole:
        best = max(readings, key=lambda reading: sum(map(bool, reading.values())))
        cell = next(cell for cell, date in best.items() if not date)
        raise refusal(cells, cell, "Write dates as YYYY-MM-DD.")
    for cell in spelled:
        if whole[0][cell] != whole[-1][cell]:
            either = f"That could be {whole[0][cell]} or {whole[-1][cell]}"
            raise refusal(cells, cell, f"{either}: write dates as YYYY-MM-DD.")
    return iso.fill_null(cells.replace_strict(whole[0], default=None, return_dtype=pl.Date))


def refusal(cells: pl.Series, cell: str, advice: str) -> RadarError:
    row = (cells == cell).arg_true()[0] + 1
    return RadarError(f"{cells.name} is '{cell:.60}' in data row {row:,}. {advice}")


def _date(cell: str, day_first: bool) -> dt.date | None:
    if re.fullmatch(r"1\d{9}(\d{3})?(\.\d+)?", cell):
        return dt.datetime.fromtimestamp(int(cell[:10]), dt.UTC).date()
    numeric = re.match(r"(\d\d?)([./-])(\d\d?)\2\d", cell)
    # With dots, the day always comes first.
    day_first = bool(numeric and (day_first or numeric[2] == "."))
    with suppress(ValueError, OverflowError):
        # dateutil fills in what is missing and swaps what does not fit: both are guesses.
        one, other = (
            parser.parse(cell, default=filler, dayfirst=day_first, ignoretz=True).date()
            for filler in (dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 3))
        )
        if one == other and (not numeric or one.day == int(numeric[1 if day_first else 3])):
            return one
    return None
