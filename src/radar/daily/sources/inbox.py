"""The inbox of internal review items, as entries."""

import datetime as dt
import re
from contextlib import suppress
from pathlib import Path

import polars as pl
from bs4 import UnicodeDammit

from radar.daily.snapshot import Entry, line
from radar.daily.sources import markup
from radar.daily.sources.haul import Haul, gather
from radar.daily.sources.tables import rows
from radar.daily.sources.web import Failure, Page, read_file
from radar.errors import RadarError
from radar.hashing import digest
from radar.read.cells import dates

NOTES = (".md", ".markdown", ".txt")
TABLES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")
_COLUMNS = {
    "title": ("title", "subject", "name"),
    "body": ("text", "body", "description", "summary", "content", "notes", "note"),
    "author": ("author", "authors", "by", "from", "reviewer", "owner"),
    "url": ("url", "link"),
    "date": ("date",),
}


def folder(path: Path) -> Haul:
    """A file that cannot be read costs only itself."""
    haul = Haul()
    for file in sorted(path.iterdir()):
        if file.name.startswith((".", "~$")) or file.is_dir():
            continue
        try:
            if file.suffix.lower() not in NOTES + TABLES:
                raise Failure("not_a_table", "it is neither a note (.md, .txt) nor a table")
            haul += items(read_file(file))
        except (Failure, OSError) as failure:
            haul.damage = "bad_entries", line(f"{file.name} was left out: {failure}")
    if haul.damage and not haul.entries:
        raise Failure(*haul.damage)
    return haul


def items(page: Page) -> Haul:
    """A note is one item, and so is each row of a table."""
    name = page.file_name
    if not name.lower().endswith(NOTES):
        return gather(rows(page), lambda row: _item(name, row))
    text = UnicodeDammit(page.data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    heading, _, body = "\n".join((text or "").strip().splitlines()).partition("\n")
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
        for role, names in _COLUMNS.items()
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
    with suppress(RadarError):
        return dates(pl.Series([cell])).to_list()[0] if cell else None
    return None
