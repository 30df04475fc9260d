"""`radar watch`."""

from typing import Annotated, Any

import typer

import radar
from radar.cli import common
from radar.errors import RadarError

app = typer.Typer()


@app.command()
def watch(
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="JUDGE", help="Accept its change, which starts a new baseline."),
    ] = None,
    task: Annotated[str | None, typer.Option(help="Accept it on this task alone.")] = None,
    anchors: Annotated[
        int | None, typer.Option(metavar="N", help="Anchors to freeze a task; 0 calls no model.")
    ] = None,
    max_cost: common.MaxCost = None,
    date: common.Date = None,
    as_json: common.Json = False,
) -> None:
    """Check whether a judge has changed. Exits with 3 when that needs an operator."""
    if task and not accept:
        raise RadarError("--task goes with --accept JUDGE. The watch always covers every task.")
    if accept:
        where: dict[str, Any] = {"task": task, "date": date}
        radar.accept(accept, **where)
        anchors = anchors or 0  # Accepting is no night of its own.
    options = {"date": date, "anchors": anchors, "max_cost": max_cost}
    common.run("judge_watch", radar.watch, as_json=as_json, **options)
