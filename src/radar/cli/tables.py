"""Commands that bring tables in, take them out, and look inside them."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from radar.cli import common
from radar.errors import RadarError

app = typer.Typer()


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(help="Gradings, comparisons, labels or outputs.")],
    labelled_as: Annotated[
        str | None,
        typer.Option("--as", metavar="human|model", help="These rows are labels, given by whom."),
    ] = None,
    column: common.Column = None,
    set_: common.Set = None,
    wide: common.Wide = None,
    scale: common.Scale = None,
    as_json: common.Json = False,
) -> None:
    """Add tables to the store: all or nothing, and only the rows that it lacks."""
    from radar.panel.importing import import_tables

    if labelled_as not in (None, "human", "model"):
        raise RadarError(f"--as is human or model, not '{labelled_as}'.")
    options = common.reading(column, set_, wide, scale)
    options["labelled_as"] = labelled_as
    common.finish(import_tables(files, **options), as_json=as_json)


@app.command()
def export(
    table: Annotated[str, typer.Argument(help="gradings, comparisons, verdicts, calls, …")],
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv, .xlsx, .parquet or .jsonl file.")
    ] = None,
) -> None:
    """Print one of the store's tables as JSON Lines, or write it to a file."""
    from radar.store import export
    from radar.tables.writing import write_table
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


@app.command()
def sample(
    size: Annotated[int, typer.Argument(metavar="N", min=1, help="How many outputs to draw.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv or .xlsx file.")],
    task: Annotated[str | None, typer.Option(help="Draw from this task alone.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63, help="Repeat a draw.")] = None,
) -> None:
    """Write a random sheet of outputs for people to label, which `radar import` reads back."""
    from radar.panel.sample import draw_sheet
    from radar.tables.writing import write_table
    from radar.workspace import Workspace

    if to.exists():
        raise RadarError(f"{to} exists, and may hold labels. Name another file, or remove it.")
    sheet, notes = draw_sheet(Workspace(), size, task=task, seed=seed)
    write_table([sheet], to)
    for note in (*notes, f"Fill in score, and judge (your name), in {to}; then `radar import` it."):
        common.say(note, result=True)


@app.command()
def explore(
    files: Annotated[list[Path] | None, typer.Argument(help="Default: the store.")] = None,
    column: common.Column = None,
    set_: common.Set = None,
    wide: common.Wide = None,
    scale: common.Scale = None,
    browser: Annotated[
        bool, typer.Option(help="Open a browser, or only print the address.")
    ] = True,
    port: Annotated[int | None, typer.Option(help="JupyterLab's port.")] = None,
) -> None:
    """Open JupyterLab on the outputs where judges disagree."""
    from radar.panel.explorer.lab import lab_command, prepare

    notebook = prepare(files, **common.reading(column, set_, wide, scale))
    common.say(f"Opening {notebook}. Choose Run > Run All Cells; Ctrl-C here stops JupyterLab.")
    os.execv(sys.executable, lab_command(notebook, browser=browser, port=port))


def _print(lines: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(lines)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would flush again at exit, and fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
