"""Leaderboards and the inbox of internal review items, as entries."""

import datetime as dt
import re
from collections import Counter
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from bs4 import UnicodeDammit

from radar.daily.settings import Source
from radar.daily.snapshot import Entry, line
from radar.daily.sources import markup
from radar.daily.sources.feeds import Haul, gather
from radar.daily.sources.web import Failure, Page
from radar.errors import RadarError
from radar.hashing import digest
from radar.outcome import count

MAX_ROWS_TOLD = 40
MAX_COLUMNS_TOLD = 8
NOTES = (".md", ".markdown", ".txt")
TABLES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")

Board = dict[str, dict[str, str]]

_NAME = re.compile(r"(model|system|method|submission|agent|team)?[ _]?(name|id)?", re.I)
# One new row moves the rank of every row below it, which is no news.
_RANK = re.compile(r"rank\b.*|ranking|#|pos(ition)?|place|index", re.I)
_INBOX_COLUMNS = {
    "title": ("title", "subject", "name"),
    "body": ("text", "body", "description", "summary", "content", "notes", "note"),
    "author": ("author", "authors", "by", "from", "reviewer", "owner"),
    "url": ("url", "link"),
    "date": ("date",),
}


def board(page: Page) -> Board:
    """Each row's cells by the row's name, whatever the order of the rows."""
    rows = _rows(page)
    if not rows:
        return {}
    texts = [
        name for name in rows[0] if sum(map(_is_text, (r[name] for r in rows))) > len(rows) / 2
    ]
    texts.sort(key=lambda name: (not _NAME.fullmatch(name), -len({row[name] for row in rows})))
    if not texts or len(rows[0]) < 2:
        raise Failure("not_a_table", "a leaderboard needs a column of names and one of results")
    times = Counter(row[texts[0]] for row in rows)
    named: Board = {}
    for row in sorted(rows, key=lambda row: [row[name] for name in texts]):
        if not (label := row[texts[0]]):
            continue
        if times[label] > 1:  # One model in several settings.
            label += f" ({', '.join(row[name] for name in texts[1:])})".removesuffix(" ()")
        while label in named:
            label += "′"
        named[label] = {
            name: _tidy(cell)
            for name, cell in row.items()
            if cell and name != texts[0] and not _RANK.fullmatch(name)
        }
    return named


def board_news(source: Source, before: Board, after: Board) -> Entry | None:
    """One signal that tells the new and changed rows in sentences, if there are any."""
    new, changed = [], []
    for name, cells in after.items():
        if name not in before:
            told = [f"{column} {cell}" for column, cell in cells.items()]
            new.append(f"{name} is new, with {', '.join(told[:MAX_COLUMNS_TOLD]) or 'no result'}.")
        elif moves := [
            f"{column} from {before[name][column]} to {cell}"
            for column, cell in cells.items()
            if before[name].get(column, cell) != cell
        ] or [f"{column} is now {cells[column]}" for column in cells if column not in before[name]]:
            changed.append(f"{name} changed: {', '.join(moves[:MAX_COLUMNS_TOLD])}.")
    if not (said := new + changed):
        return None
    if len(said) > MAX_ROWS_TOLD:
        said[MAX_ROWS_TOLD:] = [f"{count(len(said) - MAX_ROWS_TOLD, 'more row')} went untold."]
    counts = [
        count(len(rows), f"{how} row") for how, rows in (("new", new), ("changed", changed)) if rows
    ]
    return Entry(
        f"board:{digest(source.name, after)[:12]}",
        "benchmark",
        f"{source.name}: {' and '.join(counts)}",
        "\n".join(said),
        {"Leaderboard": source.name},
        _without_secrets(source.url) if source.remote else None,
    )


def inbox(page: Page) -> Haul:
    """A note is one item, and so is each row of a table."""
    name = _file_name(page)
    if not name.lower().endswith(NOTES):
        return gather(_rows(page), lambda row: _item(name, row))
    text = UnicodeDammit(page.data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    heading, _, body = (text or "").strip().replace("\r\n", "\n").partition("\n")
    signed = re.search(r"^(?:author|by|from): *(.+)\n?", body, re.I | re.M)
    note = {
        "title": heading.strip("# "),
        "text": body.replace(signed[0], "", 1) if signed else body or heading,
        "author": signed[1] if signed else "",
    }
    return gather([note], lambda row: _item(name, row))


def _item(file: str, row: dict[str, str]) -> Entry | None:
    cells = {name.lower(): cell.strip() for name, cell in row.items() if cell.strip()}
    identity = f"inbox:{digest(file, {name: cell.split() for name, cell in cells.items()})[:12]}"
    if not cells:
        return None
    given = {
        role: next((cells.pop(name) for name in names if name in cells), "")
        for role, names in _INBOX_COLUMNS.items()
    }
    text = markup.from_markdown(given["body"])
    body = "\n".join([text.text, *(f"{name}: {cell}" for name, cell in cells.items())])
    return Entry(
        identity,
        "internal",
        line(given["title"], 200) or line(body, 100) or line(file),
        body,
        {"Authors": given["author"], "Origin": f"the inbox file {file}"},
        markup.web_address(given["url"]),
        text.links,
        _day(given["date"]),
    )


def _day(cell: str) -> dt.date | None:
    """None also where it could be either of two dates: it only ranks the item."""
    import polars as pl

    from radar.io.cells import dates

    with suppress(RadarError):
        return dates(pl.Series([cell])).to_list()[0] if cell else None
    return None


def _rows(page: Page) -> list[dict[str, str]]:
    from radar.io.files import parse_table  # It loads polars, which feeds do not need.

    if not page.whole:
        raise Failure("truncated", "the transfer broke off")
    if page.data.lstrip().startswith(b"<"):
        raise Failure("not_a_table", "it is a web page; give the address of the table's file")
    try:
        table = parse_table(page.data, _file_name(page))
    except RadarError as error:
        raise Failure("not_a_table", str(error)) from None
    return [
        {line(name): (cell or "").strip() for name, cell in row.items()}
        for row in table.iter_rows(named=True)
    ]


def _file_name(page: Page) -> str:
    return PurePosixPath(urlsplit(page.url).path).name if "://" in page.url else page.url


def _without_secrets(url: str) -> str:
    address = urlsplit(url)
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"


def _is_text(cell: str) -> bool:
    return any(letter.isalpha() for letter in cell)


def _tidy(cell: str) -> str:
    """A figure to four decimals, so that 0.5, 0.50 and 0,5 are the same result."""
    # A comma before exactly three digits may mark thousands, and is left as it is.
    figure = re.sub(r",(?!\d{3}$)", ".", cell)
    try:
        return f"{round(float(figure), 4):.12g}"
    except ValueError:
        return line(cell)
