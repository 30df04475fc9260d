"""`radar ab`, `radar evolve` and `radar rollback`."""

from pathlib import Path
from typing import Annotated

import typer

from radar.cli import common

app = typer.Typer()


@app.command()
def ab(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]", help="Gradings. Default: the store.")
    ] = None,
    incumbent: Annotated[str | None, typer.Option(metavar="A", help="The arm in use.")] = None,
    candidate: Annotated[str | None, typer.Option(metavar="B", help="The new arm.")] = None,
    task: Annotated[
        str | None, typer.Option(metavar="T", help="The task that decides; the others guard it.")
    ] = None,
    gate: Annotated[
        str | None, typer.Option(metavar="welch|paired", help="The test. Default: welch.")
    ] = None,
    column: common.Column = None,
    set_: common.Set = None,
    wide: common.Wide = None,
    scale: common.Scale = None,
    as_json: common.Json = False,
) -> None:
    """Decide whether a candidate is better than the incumbent."""
    common.run(
        "ab_analysis",
        "ab",
        as_json=as_json,
        table=files or None,
        incumbent=incumbent,
        candidate=candidate,
        task=task,
        gate=gate,
        **common.reading(column, set_, wide, scale),
    )


@app.command()
def evolve(
    rounds: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Default: 1. With 0, only report.")
    ] = None,
    max_cost: common.MaxCost = None,
    as_json: common.Json = False,
) -> None:
    """Propose and test new prompts, and deploy only on a real win."""
    common.run("evolution", "run_evolution", as_json=as_json, rounds=rounds, max_cost=max_cost)


@app.command()
def rollback(
    name: Annotated[str, typer.Argument(help="The `name` in params/evolve.yaml.")],
    as_json: common.Json = False,
) -> None:
    """Make the prompt before the live one live again."""
    from radar.evolve import live

    common.finish(live.rollback(name), as_json=as_json)
