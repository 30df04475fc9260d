"""`radar sample` and `radar plan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import radar
from radar.cli import common
from radar.cli.reading import reads

app = typer.Typer()

Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[FILE]...", help="Scores, labels and texts. Default: the store."),
]


@app.command()
@reads()
def sample(
    size: Annotated[int, typer.Argument(metavar="N", min=1, help="How many outputs to draw.")],
    to: Annotated[Path, typer.Option(metavar="SHEET", help="A new .csv or .xlsx file.")],
    files: Files = None,
    task: Annotated[str | None, typer.Option(help="Draw from this task alone.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63, help="Repeat a draw.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
    **reading: Any,
) -> None:
    """Write a random sheet of outputs for people to label, which `import` and `bench` read back."""
    drawn = radar.sample(size, files or None, to=to, task=task, seed=seed, **reading)
    common.finish(drawn, as_json=as_json)


@app.command()
@reads()
def plan(
    files: Files = None,
    task: Annotated[str | None, typer.Option(help="Plan for this task alone.")] = None,
    gap: Annotated[
        float | None,
        typer.Option(help="The gap between two models to settle, on the task's scale."),
    ] = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Find the cheapest panel that loses nothing that matters, and the work that settles a gap."""
    options = {"table": files or None, "task": task, "gap": gap}
    common.run("panel_plan", radar.plan, as_json=as_json, **options, **reading)
