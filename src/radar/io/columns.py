"""Telling what kind of table this is, and which of its columns is which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import polars as pl

from radar.errors import RadarError, nearest
from radar.io import cells, names
from radar.outcome import count, listing

_REQUIRED = {
    "gradings": ("item", "judge", "score"),
    "comparisons": ("item", "model_a", "model_b", "judge", "winner"),
    "outputs": ("item", "output"),
}
_KEPT_AS_TYPED = (*names.TEXTS, "output_a", "output_b", "reason")


@dataclass(frozen=True)
class Layout:
    """The options that say how to read a table."""

    columns: Mapping[str, str] | None = None
    values: Mapping[str, object] | None = None
    wide: str | None = None
    winners: Mapping[str, str] | None = None

    @classmethod
    def of(cls, reading: Mapping[str, Any]) -> "Layout":
        return cls(*(reading.get(name) for name in ("columns", "values", "wide", "winners")))

    def __post_init__(self) -> None:
        for option, given in (("--column", self.columns), ("--set", self.values)):
            for name in given or ():
                if names.plain(name) not in names.KNOWN:
                    raise RadarError(
                        f"{option}: radar has no column '{name}'. {nearest(name, names.KNOWN)}"
                    )
        if self.wide not in (None, "judges", "tasks"):
            raise RadarError(f"--wide is judges or tasks, not '{self.wide}'.")

    def of_file(self, stem: str) -> "Layout":
        """A value of `{file}` stands for each file's name."""
        values = {key: stem if v == "{file}" else v for key, v in (self.values or {}).items()}
        return replace(self, values=values)


def arrange(
    table: pl.DataFrame, layout: Layout, kind: str | None, *, alone: bool
) -> tuple[str, pl.DataFrame, str]:
    """The table's kind, the table with exactly that kind's columns, and how it was read.

    A value that is set fills gaps. It replaces a full column only in a table that came `alone`.
    """
    if table.is_empty():
        raise RadarError("it holds no rows.")
    found = _headers(table.columns, layout.columns or {})
    spare = [header for header in table.columns if header not in found.values()]
    frame = pl.DataFrame([_tidy(table[header], name) for name, header in found.items()])
    if not frame.width:
        raise RadarError(_missing("item", table.columns, spare, ()))
    told = [name if names.plain(h) == name else f"{name} (from {h})" for name, h in found.items()]
    for name, value in (layout.values or {}).items():
        name, given = names.plain(name), pl.lit(str(value).strip() or None, pl.String)
        gaps = name in found and (frame[name].has_nulls() or not alone)
        frame = frame.with_columns((pl.col(name).fill_null(given) if gaps else given).alias(name))
        told.append(f"{name} (set to {value}{' where empty' * gaps})")

    is_long = kind or {"score", "winner"} & set(frame.columns)
    scored = [] if is_long else [header for header in spare if _holds_scores(table[header])]
    if scored and layout.wide:
        frame = _lengthen(frame, table.select(scored), layout.wide.removesuffix("s"))
        spare = [header for header in spare if header not in scored]
        told.append(f"a score column for each of the {layout.wide} {listing(scored, 40)}")
    kind = kind or _kind({*found, *{"score", "winner"}.intersection(frame.columns)})
    for name in _REQUIRED[kind]:
        if name not in frame.columns:
            raise RadarError(_missing(name, table.columns, spare, scored))
    absent = (name for name in names.COLUMNS[kind] if name not in frame.columns)
    frame = frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    note = f"{count(frame.height, 'row')} of {kind}, with {listing(told, 40)}."
    return (
        kind,
        frame.select(names.COLUMNS[kind]),
        note + f" Ignored: {listing(spare, 12)}." * bool(spare),
    )


def _headers(headers: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """For each of radar's names, the header that stands for it."""
    spelled = {names.plain(header): header for header in headers}
    found = {}
    for name, wanted in chosen.items():
        # Of several files, only some may need the option.
        if header := wanted if wanted in headers else spelled.get(names.plain(wanted)):
            found[names.plain(name)] = header
    taken = set(found) | set(found.values())
    for header in headers:
        name = names.plain(header.removesuffix(" (2)"))
        if name in names.KNOWN and not {name, header} & taken:
            if name in found:
                raise RadarError(
                    f"two columns are named {name}. Choose one: --column '{name}={header}'."
                )
            found[name] = header
    return found


def _tidy(column: pl.Series, name: str) -> pl.Series:
    if name not in _KEPT_AS_TYPED and column.str.contains(r"^\s|\s$").any():
        column = column.str.strip_chars().replace("", None)
    return column.alias(name)


def _kind(columns: set[str]) -> str:
    if "model_a" in columns and ("winner" in columns or "score" not in columns):
        return "comparisons"
    if "score" in columns:
        return "gradings"
    if "winner" in columns:
        return "comparisons"
    return "outputs" if "output" in columns and "judge" not in columns else "gradings"


def _holds_scores(column: pl.Series) -> bool:
    """Whether most cells that are filled are scores. An unnamed column numbers the rows."""
    if column.name.lower().startswith(("column_", "unnamed:")):
        return False
    unreadable = cells.scores(column).filter("unreadable")["cell"]
    return 2 * column.is_in(unreadable.implode()).sum() < column.count()


def _lengthen(frame: pl.DataFrame, scores: pl.DataFrame, name: str) -> pl.DataFrame:
    if name in frame.columns:
        other = "tasks" if name == "judge" else "judges"
        raise RadarError(f"it has a {name} column already. Did you mean --wide {other}?")
    return pl.concat(
        frame.with_columns(pl.lit(header).alias(name), _tidy(scores[header], "score"))
        for header in scores.columns
    )


def _missing(name: str, headers: Sequence[str], spare: Sequence[str], scored: Sequence[str]) -> str:
    likely = [header for header in spare if name in ("item", "score") or header not in scored]
    guess = next(iter(get_close_matches(name, likely, 1, 0.5) or ["COLUMN"]))
    advice = f"Say which holds it with --column {name}={guess}"
    if name in ("judge", "model_a", "model_b"):
        advice += f", or give one for all rows with --set {name}=NAME"
    if scored and name != "item":
        advice += (
            f". If {listing(scored)} hold{'s' * (len(scored) == 1)} scores, say what each column "
            "stands for with --wide judges or --wide tasks, or name one with --column score=COLUMN"
        )
    return f"there is no '{name}' column. Its columns are {listing(headers, 40)}. {advice}."
