"""The bench."""

from pathlib import Path
from typing import Annotated, Any

import typer

from radar.cli import common
from radar.cli.reading import reads

app = typer.Typer()


@app.command()
@reads()
def bench(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Gradings or comparisons. Default: the store."),
    ] = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Find which models are really better, and which judges cannot be trusted."""
    table = [str(path) for path in files] if files else None
    common.run("bench", "bench", as_json=as_json, table=table, **reading)
