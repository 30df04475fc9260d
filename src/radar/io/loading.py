"""From files and frames to typed rows."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from radar.errors import RadarError, nearest
from radar.io import files, names, verdicts
from radar.io.columns import Layout, arrange


@dataclass(frozen=True)
class Loaded:
    """One table's typed rows, and how it was read. A frame has no `path`."""

    path: Path | None
    kind: str
    rows: pl.DataFrame
    notes: list[str]

    @property
    def name(self) -> str:
        return self.path.name if self.path else "the table"


def load(
    table: Any, layout: Layout, *, kind: str | None = None, labelled_as: str | None = None
) -> list[Loaded]:
    """Read a path, a frame, a list of records, or several paths and frames."""
    given = list(table) if isinstance(table, list | tuple) else [table]
    if not given:
        raise RadarError("Name at least one file to read.")
    if isinstance(given[0], dict):
        given = [files.from_records(given)]
    loaded, headers = [], []
    for one in given:
        path = Path(one).expanduser() if isinstance(one, str | os.PathLike) else None
        name = path.name if path else "the table"
        rows = files.read_table(path) if path else files.as_text(one)
        headers += rows.columns
        try:
            own = layout.of_file(path.stem) if path else layout
            found, rows, how = arrange(rows, own, kind, alone=len(given) == 1)
            rows, remarks = verdicts.typed(found, rows, labelled_as)
        except RadarError as error:
            raise RadarError(f"{name}: {error}") from None
        loaded.append(Loaded(path, found, rows, [f"Read {name} as {how}", *remarks]))
    for name, header in (layout.columns or {}).items():
        if names.plain(header) not in map(names.plain, headers):
            raise RadarError(
                f"--column {name}={header}: no such column. {nearest(header, set(headers))}"
            )
    return loaded


def nothing(kind: str) -> pl.DataFrame:
    """No rows, with the columns that typed rows of this kind have."""
    empty = pl.DataFrame(schema=dict.fromkeys(names.COLUMNS[kind], pl.String))
    return verdicts.typed(kind, empty, None)[0]
