"""`radar init`, `radar upgrade` and `radar demo`."""

from pathlib import Path
from typing import Annotated

import typer

from radar.cli import common
from radar.errors import RadarError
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
def upgrade() -> None:
    """Bring the workspace's notebooks up to this release. A copy of each old one is kept."""
    from radar.workspace import Workspace

    home = Workspace()
    if not (home.root / "notebooks").is_dir():
        raise RadarError("There are no notebooks here to upgrade. Run this in a workspace.")
    kept = home.upgrade()
    for new, old in kept.items():
        common.say(f"{new} is new. Yours is kept as {old}.", result=True)
    common.say(f"Upgraded {count(len(kept), 'notebook')}.", result=True)


@app.command()
def demo() -> None:
    """Run every job on fictional texts and simulated judges, in outputs/demo/."""
    from radar.demo.tour import tour

    common.say("Building a sample workspace with simulated judges. This takes about a minute.")
    index = tour(Path("outputs", "demo"), common.announce)
    common.say(f"\nOpen {index}", result=True)
