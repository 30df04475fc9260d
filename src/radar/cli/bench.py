"""The bench."""

from pathlib import Path
from typing import Annotated, Any

import typer

import radar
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
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Give scores and leaders by slice.")
    ] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="The alt-test's allowance for a judge. Default: 0.2.")
    ] = None,
    fail_on: common.FailOn = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Find which models are really better, and which judges cannot be trusted."""
    options = {"table": files or None, "by": by or None, "epsilon": epsilon, "fail_on": fail_on}
    common.run("bench", radar.bench, as_json=as_json, **options, **reading)
