"""Scores, dates and fixed words, as people type them. Each distinct cell is read once."""

import datetime as dt
import re
from collections.abc import Mapping
from contextlib import suppress

import polars as pl
from dateutil import parser

from radar.errors import RadarError

NO_ANSWER = ("u", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "-", "–", "—", "?")
WORDS = (
    dict.fromkeys(("pass", "passed", "yes", "y", "true", "correct", "c"), 1.0)
    | dict.fromkeys(("fail", "failed", "no", "n", "false", "incorrect", "i"), 0.0)
    | dict.fromkeys(("partial", "partially", "partly", "p"), 0.5)
)


def scores(cells: pl.Series) -> pl.DataFrame:
    """Each distinct `cell` with its `score`, and whether that was a `word` or is `unreadable`."""
    text = pl.col("cell").str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    number = text.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
    word = text.replace_strict(WORDS, default=None, return_dtype=pl.Float64)
    return (
        cells.drop_nulls()
        .unique(maintain_order=True)
        .to_frame("cell")
        .with_columns(score=pl.coalesce(pl.when(number.is_finite()).then(number), word))
        .with_columns(
            word=word.is_not_null(),
            unreadable=pl.col("score").is_null() & ~text.is_in([*NO_ANSWER, ""]),
        )
    )


def choice(cells: pl.Series, meanings: Mapping[str, str | None], valid: str) -> pl.Series:
    """A column of fixed words, in any letter case."""
    found = {}
    for cell in cells.drop_nulls().unique(maintain_order=True):
        word = re.sub(r"[\s-]+", "_", cell.lower()) if len(cell) > 1 else cell.lower()
        if word not in meanings:
            raise refusal(cells, cell, f"Use {valid}.")
        found[cell] = meanings[word]
    return cells.replace_strict(found, default=None, return_dtype=pl.String)


def dates(cells: pl.Series) -> pl.Series:
    """A column of dates. Day and month are told apart by the column as a whole, or not at all."""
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
