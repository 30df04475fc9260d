"""What the report's sections share."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from radar import report
from radar.analysis.bench.result import Bench
from radar.analysis.bench.standings import shown
from radar.outcome import listing
from radar.report.blocks import NO_DATA
from radar.tasks import Scale

# Past these a page stops being readable; the result's frames hold everything.
MOST_CHARTS, MOST_ROWS = 8, 40


def section(view: Callable[[Bench], Iterator[object]]) -> Callable[[Bench], report.Blocks]:
    return functools.wraps(view)(lambda result: report.Blocks(*view(result)))


def span(row: Mapping[str, Any], scale: Scale | None) -> str:
    low, high = shown(row["low"], scale), shown(row["high"], scale)
    return NO_DATA if row["low"] is None else f"{low} to {high}"


def detail(summary: str | None, rows: Iterable[Mapping[str, object]]) -> report.Html | None:
    """A table, folded if it has a `summary`, without the columns that say nothing."""
    records = list(rows)
    if not records:
        return None
    values = {key: {record[key] for record in records} for key in records[0]}
    idle = {key for key, seen in values.items() if seen <= {None, NO_DATA, ""}}
    if len(values.get("Task", ())) == 1:
        idle.add("Task")
    table = report.table({k: v for k, v in record.items() if k not in idle} for record in records)
    return report.fold(summary, table) if summary else table


def notes(rows: pl.DataFrame, name: str) -> Iterator[report.Html]:
    """Each note once, after the rows that it is about."""
    several = rows["task"].n_unique() > 1
    noted = rows.drop_nulls("note").group_by("note", maintain_order=True)
    for (note,), about in list(noted)[:MOST_CHARTS]:
        names, tasks = (
            listing(about[key].unique(maintain_order=True), 4) for key in (name, "task")
        )
        where = f" on {tasks}" * (several and name != "task")
        yield report.paragraph(f"{names}{where}: {note}", quiet=True)
