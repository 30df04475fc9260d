"""Commands that bring tables in, take them out, and look inside them."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import radar
from radar.cli import common
from radar.cli.reading import reads
from radar.errors import RadarError

app = typer.Typer()

Replaces = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="These rows correct those of this earlier file."),
]
Repeat = Annotated[
    bool, typer.Option("--repeat", help="These rows are another run, and count beside the earlier.")
]


@app.command("import")
@reads("columns", "values", "encoding", "wide", "scale", "winners")
def import_(
    files: Annotated[list[Path], typer.Argument(help="Gradings, comparisons, labels or outputs.")],
    labelled_as: Annotated[
        str | None,
        typer.Option("--as", metavar="human|model", help="These rows are labels, given by whom."),
    ] = None,
    replaces: Replaces = None,
    repeat: Repeat = False,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Add tables to the store: all or nothing, and only what it lacks.

    A file that comes back changed corrects its earlier rows.
    """
    if labelled_as not in (None, "human", "model"):
        raise RadarError(f"--as is human or model, not '{labelled_as}'.")
    options: dict[str, Any] = reading | {"labelled_as": labelled_as, "replaces": replaces}
    common.finish(radar.import_tables(files, repeat=repeat, **options), as_json=as_json)


@app.command()
def retract(
    files: Annotated[list[str], typer.Argument(help="Files that were imported or graded.")],
    undo: Annotated[bool, typer.Option("--undo", help="Bring their rows back.")] = False,
    as_json: common.Json = False,
) -> None:
    """Have a file's rows count nowhere. Nothing is deleted."""
    common.finish(radar.retract(files, undo=undo), as_json=as_json)


@app.command()
def export(
    table: Annotated[str, typer.Argument(help="gradings, comparisons, batches, calls, …")],
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv, .xlsx, .parquet or .jsonl file.")
    ] = None,
) -> None:
    """Print one of the store's tables as JSON Lines, or write it to a file."""
    from radar.store import exporting

    if to is None:
        _print(exporting.json_lines(table))
    elif exporting.export(table, to=to):
        common.say(f"Wrote {to}.")
    else:
        common.say("There is no store here, so nothing was written.")


def _print(lines: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(lines)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would flush again at exit, and fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
