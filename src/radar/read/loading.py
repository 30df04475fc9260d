"""From files and frames to typed rows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from radar.errors import RadarError, nearest
from radar.evidence.columns import EXTRA
from radar.hashing import digest, file_hash
from radar.read import files, names, verdicts
from radar.read.columns import Layout, arrange, named


@dataclass(frozen=True)
class Loaded:
    """One table's typed rows, and how it was read. A frame has no `path`."""

    path: Path | None
    kind: str
    rows: pl.DataFrame
    notes: list[str]

    @property
    def exported(self) -> bool:
        """Whether it is one of radar's own exports or sheets."""
        marks = self.rows.select(pl.col("^(task_version|output_key|output_key_a)$").count())
        return all(marks.row(0))

    @property
    def content(self) -> str:
        """A hash of the file, or of the frame."""
        if self.path:
            return file_hash(self.path)
        return digest(self.rows.columns, self.rows.hash_rows().sum())

    @property
    def name(self) -> str:
        return _name(self.path)


def load(
    table: Any, layout: Layout, *, kind: str | None = None, labelled_as: str | None = None
) -> list[Loaded]:
    """Read a path, a frame, a list of records, or several paths and frames."""
    given = list(table) if isinstance(table, list | tuple) else [table]
    if not given:
        raise RadarError("Name at least one file to read.")
    # A file that is named twice is read once.
    once = {Path(str(one)).resolve() if _is_path(one) else n: one for n, one in enumerate(given)}
    sources = [given] if isinstance(given[0], dict) else once.values()
    tables, headers = [], set[str]()
    for source in sources:
        path = Path(str(source)).expanduser() if _is_path(source) else None
        opened = files.open_table(path or source, layout.encoding, verdicts=kind != "outputs")
        with _about(path):
            frame, found = named(opened.frame, layout)
        headers |= {*(h.removeprefix(EXTRA) for h in frame.columns), *opened.fields}
        tables.append((path, replace(opened, frame=frame), found))
    # A value that is set replaces a column only if it would otherwise have no gap to fill.
    replacing = [
        name
        for name in map(names.plain, layout.values or ())
        if all(name in found and _is_full(t.frame[found[name]]) for _, t, found in tables)
    ]
    loaded = []
    for path, opened, found in tables:
        with _about(path):
            own = layout.of_file(path.stem) if path else layout
            its_kind, rows, how = arrange(opened.frame, found, own, kind, replacing)
            rows, remarks = verdicts.typed(its_kind, rows, labelled_as, layout)
        tool = f", written by {opened.tool}," if opened.tool else ""
        loaded.append(
            Loaded(path, its_kind, rows, [f"Read {_name(path)}{tool} as {how}", *remarks])
        )
    for name, header in (layout.columns or {}).items():
        if names.plain(header) not in map(names.plain, headers):
            raise RadarError(
                f"--column {name}={header}: no such column. {nearest(header, headers)}"
            )
    judges = (one.rows["judge"].unique() for one in loaded if layout.kinds and "judge" in one.rows)
    met = {judge.lower() for some in judges for judge in some}
    for judge in sorted(layout.kinds.keys() - met):
        raise RadarError(f"--set: there is no column or judge '{judge}'. {nearest(judge, met)}")
    return _settings_apart(loaded, [bool(opened.tool) for _, opened, _ in tables])


@cache
def nothing(kind: str) -> pl.DataFrame:
    """No rows, with the columns that typed rows of this kind have."""
    empty = pl.DataFrame(schema=dict.fromkeys(names.COLUMNS[kind], pl.String))
    return verdicts.typed(kind, empty, None, Layout())[0]


def _settings_apart(loaded: list[Loaded], adapted: list[bool]) -> list[Loaded]:
    """A model that a tool ran with two prompts or solvers on one task is two models."""
    runs = [n for n, one in enumerate(loaded) if adapted[n] and one.kind != "comparisons"]
    if not any(names.SETTINGS in loaded[n].rows for n in runs):
        return loaded
    settings = pl.coalesce(pl.col(f"^{names.SETTINGS}$"), pl.lit(None, pl.String)).alias("settings")
    arms = pl.concat(loaded[n].rows.select("task", "model", settings) for n in runs).unique()
    twice = arms.filter(pl.len().over("task", "model") > 1)["model"].implode()
    apart = pl.when(pl.col("model").is_in(twice)).then(pl.format("{} ({})", "model", settings))
    model = pl.coalesce(apart.str.replace(") (", ", ", literal=True), "model").alias("model")
    return [
        replace(one, rows=one.rows.with_columns(model)) if n in runs else one
        for n, one in enumerate(loaded)
    ]


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_full(column: pl.Series) -> bool:
    return not column.has_nulls() and (
        column.dtype != pl.String or column.str.contains(r"\S").all()
    )


def _name(path: Path | None) -> str:
    return path.name if path else "the table"


@contextmanager
def _about(path: Path | None) -> Iterator[None]:
    try:
        yield
    except RadarError as error:
        raise RadarError(f"{_name(path)}: {error}") from None
