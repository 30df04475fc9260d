"""`radar ab`, `radar evolve` and `radar rollback`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import radar
from radar.cli import common
from radar.cli.reading import reads

app = typer.Typer()


@app.command()
@reads()
def ab(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]", help="Verdicts. Default: the store.")
    ] = None,
    incumbent: Annotated[str | None, typer.Option(metavar="A", help="The arm in use.")] = None,
    candidate: Annotated[str | None, typer.Option(metavar="B", help="The new arm.")] = None,
    task: Annotated[
        str | None, typer.Option(metavar="T", help="The task that decides; the others guard it.")
    ] = None,
    gate: Annotated[
        str | None, typer.Option(metavar="welch|paired", help="The test. Default: welch.")
    ] = None,
    min_effect: Annotated[
        float | None,
        typer.Option(
            metavar="D", min=0, help="The effect size that a win must pass. Default: 0.2."
        ),
    ] = None,
    shared_only: Annotated[
        bool,
        typer.Option(
            "--shared-only", help="Leave out scenarios that the candidate has no row for."
        ),
    ] = False,
    fail_on: common.FailOn = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Decide whether a candidate is better than the incumbent."""
    common.run(
        "ab_analysis",
        radar.ab,
        as_json=as_json,
        table=files or None,
        incumbent=incumbent,
        candidate=candidate,
        task=task,
        gate=gate,
        min_effect=min_effect,
        shared_only=shared_only or None,
        fail_on=fail_on,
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
    common.run("evolution", radar.run_evolution, as_json=as_json, rounds=rounds, max_cost=max_cost)


@app.command()
def rollback(
    name: Annotated[str, typer.Argument(help="The `name` in params/evolve.yaml.")],
    as_json: common.Json = False,
) -> None:
    """Make the prompt before the live one live again."""
    common.finish(radar.rollback(name), as_json=as_json)
