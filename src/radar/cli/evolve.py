"""`radar ab`, `radar evolve` and `radar rollback`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from radar.cli import common
from radar.cli.reading import reads

app = typer.Typer()


@app.command()
@reads()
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
    as_json: common.Json = False,
    **reading: Any,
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
        **reading,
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
    from radar.jobs.evolve import live

    common.finish(live.rollback(name), as_json=as_json)
