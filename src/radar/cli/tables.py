"""Commands that bring tables in, take them out, and look inside them."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from radar.cli import common
from radar.cli.reading import reads
from radar.errors import RadarError

app = typer.Typer()


@app.command("import")
@reads("columns", "values", "wide", "scale")
def import_(
    files: Annotated[list[Path], typer.Argument(help="Gradings, comparisons, labels or outputs.")],
    labelled_as: Annotated[
        str | None,
        typer.Option("--as", metavar="human|model", help="These rows are labels, given by whom."),
    ] = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Add tables to the store: all or nothing, and only the rows that it lacks."""
    from radar.jobs.importing import import_tables

    if labelled_as not in (None, "human", "model"):
        raise RadarError(f"--as is human or model, not '{labelled_as}'.")
    options: dict[str, Any] = reading | {"labelled_as": labelled_as}
    common.finish(import_tables(files, **options), as_json=as_json)


@app.command()
def export(
    table: Annotated[str, typer.Argument(help="gradings, comparisons, verdicts, calls, …")],
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv, .xlsx, .parquet or .jsonl file.")
    ] = None,
) -> None:
    """Print one of the store's tables as JSON Lines, or write it to a file."""
    from radar.io.writing import write_table
    from radar.store import export
    from radar.workspace import Workspace

    workspace, sql = Workspace(), export.query(table)
    if to and to.resolve() == workspace.store_path.resolve():
        raise RadarError(f"{to} is the store itself. Name another file.")
    with workspace.store(create=False) as store:
        lines = (json.dumps(record) + "\n" for record in export.records(store, sql))
        if to is None:
            _print(lines)
        elif store.path is None:
            common.say("There is no store here, so nothing was written.")
        else:
            write_table(export.frames(store, sql), to)
            common.say(f"Wrote {to}.")


def _print(lines: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(lines)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would flush again at exit, and fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
