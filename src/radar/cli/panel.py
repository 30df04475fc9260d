"""`radar grade` and `radar panel`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import radar
from radar.cli import common
from radar.cli.reading import reads
from radar.cli.tables import Repeat, Replaces

if TYPE_CHECKING:
    from radar.panel.seating import Panel

app = typer.Typer()
panel = typer.Typer(help="Show or change the panel of judges.", no_args_is_help=True)
app.add_typer(panel, name="panel")


@app.command()
@reads("columns", "values", "encoding")
def grade(
    file: Annotated[Path, typer.Argument(help="A table of item, model, input and output.")],
    route: Annotated[
        str, typer.Option(metavar="panel|drawn|pairwise", help="Who grades each output.")
    ] = "panel",
    sample: Annotated[float, typer.Option(help="Grade this stable share of the items.")] = 1,
    max_cost: common.MaxCost = None,
    dry_run: common.DryRun = False,
    date: common.Date = None,
    replaces: Replaces = None,
    repeat: Repeat = False,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Grade outputs with the panel. Run it again to resume."""
    options = {"route": route, "sample": sample, "max_cost": max_cost, "dry_run": dry_run}
    given: dict[str, Any] = options | {"date": date, "replaces": replaces, "repeat": repeat}
    common.finish(radar.grade(file, **given, **reading), as_json=as_json)


@panel.command()
def show(as_json: common.Json = False) -> None:
    """Show the panel and its history."""
    _print(radar.show_panel(), as_json)


@panel.command("set")
def set_(
    names: Annotated[list[str], typer.Argument(help="Judges from params/models.yaml.")],
    reason: Annotated[str | None, typer.Option(help="Why, for the panel's history.")] = None,
    min_shared_items: Annotated[
        int, typer.Option(help="Items that a new judge must share with others, on each task.")
    ] = 30,
    max_half_width: Annotated[
        float, typer.Option(help="How well its offset must be known, in points of a 1-10 scale.")
    ] = 0.25,
    date: common.Date = None,
    as_json: common.Json = False,
) -> None:
    """Seat exactly these judges. A new one must have been measured, by `radar replay`."""
    gate = {"min_shared_items": min_shared_items, "max_half_width": max_half_width}
    given: dict[str, Any] = {"reason": reason, "date": date, **gate}
    _print(radar.set_panel(names, **given), as_json)


def _print(shown: "Panel", as_json: bool) -> None:
    if as_json:
        common.finish(shown, as_json=True)
    common.tell(shown.outcome)
    for line in shown.lines():
        common.say(line, result=True)
