"""`radar init` and `radar demo`."""

from pathlib import Path
from typing import Annotated

import typer

from radar.cli import common
from radar.outcome import count

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path()) -> None:
    """Make a workspace. Files that are already there are left alone."""
    from radar.workspace import Workspace

    folder.mkdir(parents=True, exist_ok=True)
    added = Workspace(folder.absolute()).init()
    common.say(f"Added {count(len(added), 'file')} to {folder.absolute()}.", result=True)
    common.say(
        "In that folder, edit params/sources.yaml and params/profile.yaml and run `radar daily`, "
        "or run `radar bench FILE` on your gradings.",
        result=True,
    )


@app.command()
def demo() -> None:
    """Run every job on fictional texts and simulated judges, in outputs/demo/."""
    from radar.demo.tour import tour

    common.say("Building a sample workspace with simulated judges. This takes about a minute.")
    index = tour(Path("outputs", "demo"), common.announce)
    common.say(f"\nOpen {index}", result=True)
