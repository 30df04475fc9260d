"""`radar sample`."""

from pathlib import Path
from typing import Annotated

import typer

from radar.cli import common
from radar.errors import RadarError

app = typer.Typer()


@app.command()
def sample(
    size: Annotated[int, typer.Argument(metavar="N", min=1, help="How many outputs to draw.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv or .xlsx file.")],
    task: Annotated[str | None, typer.Option(help="Draw from this task alone.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63, help="Repeat a draw.")] = None,
) -> None:
    """Write a random sheet of outputs for people to label, which `radar import` reads back."""
    from radar.io.writing import write_table
    from radar.jobs.sample import draw_sheet
    from radar.workspace import Workspace

    if to.exists():
        raise RadarError(f"{to} exists, and may hold labels. Name another file, or remove it.")
    sheet, notes = draw_sheet(Workspace(), size, task=task, seed=seed)
    write_table([sheet], to)
    for note in (*notes, f"Fill in score, and judge (your name), in {to}; then `radar import` it."):
        common.say(note, result=True)
