"""`radar explore`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from radar.cli import common
from radar.cli.reading import reads

app = typer.Typer()


@app.command()
@reads()
def explore(
    files: Annotated[list[Path] | None, typer.Argument(help="Default: the store.")] = None,
    browser: Annotated[
        bool, typer.Option(help="Open a browser, or only print the address.")
    ] = True,
    labels: Annotated[
        Path | None, typer.Option(help="A table to keep labels in. Default: FILE.labels.csv.")
    ] = None,
    ip: Annotated[
        str | None, typer.Option(help="Where JupyterLab listens, as for a container's port.")
    ] = None,
    port: Annotated[int | None, typer.Option(help="JupyterLab's port.")] = None,
    **reading: Any,
) -> None:
    """Open JupyterLab on the outputs where judges disagree."""
    from radar.explore.exploration import lab_command, prepare

    notebook = prepare(files, labels=labels, **reading)
    common.say(f"Opening {notebook}. Choose Run > Run All Cells; Ctrl-C here stops JupyterLab.")
    os.execv(sys.executable, lab_command(notebook, browser=browser, ip=ip, port=port))
