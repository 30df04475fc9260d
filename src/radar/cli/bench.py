"""The bench."""

from pathlib import Path
from typing import Annotated

import typer

from radar.cli import common

app = typer.Typer()


@app.command()
def bench(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Gradings or comparisons. Default: the store."),
    ] = None,
    column: common.Column = None,
    set_: common.Set = None,
    wide: common.Wide = None,
    scale: common.Scale = None,
    as_json: common.Json = False,
) -> None:
    """Find which models are really better, and which judges cannot be trusted."""
    table = [str(path) for path in files] if files else None
    common.run(
        "bench", "bench", as_json=as_json, table=table, **common.reading(column, set_, wide, scale)
    )
