"""A leaderboard's rows, and what has changed in them, as an entry."""

import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress

from radar.daily.settings import Source
from radar.daily.signals import Board
from radar.daily.snapshot import Entry, line
from radar.daily.sources import tables
from radar.daily.sources.web import Failure, Page, without_secrets
from radar.hashing import digest
from radar.outcome import count

MAX_ROWS_TOLD = 40
MAX_COLUMNS_TOLD = 8

_NAME = re.compile(r"(model|system|method|submission|agent|team)?[ _]?(name|id)?", re.I)
# No results: one new row moves the rank of every row below it, and a date may move every day.
_NO_RESULT = re.compile(
    r"rank\b.*|ranking|#|pos(ition)?|place|index|(.*[ _])?(date|updated|timestamp)([ _]at)?", re.I
)
_SUMMARY = re.compile(
    r"\W*(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|average|avg|mean|median|overall|all models|"
    r"[合总]计|合計|平均)\W*(?:\(.*\))?",
    re.I,
)


def board(page: Page) -> Board:
    """Each row's cells by the row's name, whatever the order of the rows."""
    rows = tables.rows(page)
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
        if not (label := line(row[texts[0]])) or _SUMMARY.fullmatch(label):
            continue
        if times[row[texts[0]]] > 1:  # One model in several settings.
            label += f" ({', '.join(row[name] for name in texts[1:])})".removesuffix(" ()")
        while label in named:
            label += "′"
        named[label] = {
            name: _tidy(cell)
            for name, cell in row.items()
            if cell and name != texts[0] and not _NO_RESULT.fullmatch(name)
        }
    return named


def news(source: Source, before: Board, after: Board) -> Entry | None:
    """One signal that tells the new and changed rows in sentences, if there are any."""
    new, changed = [], []
    earlier = {_key(name): cells for name, cells in before.items()}
    for name, cells in after.items():
        if (row := before.get(name, earlier.get(_key(name)))) is None:
            told = [f"{column} {cell}" for column, cell in cells.items()]
            new.append(f"{name} is new, with {', '.join(told[:MAX_COLUMNS_TOLD]) or 'no result'}.")
            continue
        was = {_key(column): cell for column, cell in row.items()}
        moves = [
            f"{column} from {was[_key(column)]} to {cell}"
            for column, cell in cells.items()
            if _moved(was.get(_key(column), cell), cell)
        ]
        added = [f"{column} is now {cells[column]}" for column in cells if _key(column) not in was]
        if moves or added:
            changed.append(f"{name} changed: {', '.join((moves or added)[:MAX_COLUMNS_TOLD])}.")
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
        without_secrets(source.url) if source.remote else None,
    )


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", line(name)).casefold()


def _is_text(cell: str) -> bool:
    return any(letter.isalpha() for letter in cell)


def _readings(cell: str) -> set[float]:
    """The numbers that a cell may mean, to four decimals: `1.200` is 1.2 or 1200."""
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", _key(cell)).replace("−", "-")
    found = set()
    for point, group in (".,", ",."):
        grouped = re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{point}\d+)?", text)
        if grouped or group not in text:
            with suppress(ValueError):
                found.add(round(float(text.replace(group, "").replace(point, ".")), 4))
    return set(filter(math.isfinite, found))


def _tidy(cell: str) -> str:
    """0.5, 0.50 and 0,5 are one result. A figure that can be read in two ways stays as written."""
    numbers = _readings(cell)
    return f"{numbers.pop():.12g}" if len(numbers) == 1 else line(cell)


def _moved(before: str, after: str) -> bool:
    """A result that is only spelled another way has not moved."""
    old, new = (_readings(cell.rstrip("% ")) for cell in (before, after))
    return before != after and not old & new
