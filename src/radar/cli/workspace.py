"""`radar init`, `radar upgrade` and `radar demo`."""

from pathlib import Path
from typing import Annotated

import typer

import radar
from radar.cli import common
from radar.outcome import count

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path()) -> None:
    """Make a workspace. Files that are already there are left alone."""
    added = radar.init(folder)
    common.say(f"Added {count(len(added), 'file')} to {folder.absolute()}.", result=True)
    common.say(
        "In that folder, edit params/sources.yaml and params/profile.yaml and run `radar daily`, "
        "or run `radar bench FILE` on your gradings.",
        result=True,
    )


@app.command()
def upgrade() -> None:
    """Bring the workspace's notebooks up to this release. A copy of each old one is kept."""
    kept = radar.upgrade()
    for new, old in kept.items():
        common.say(f"{new} is new. Yours is kept as {old}.", result=True)
    common.say(f"Upgraded {count(len(kept), 'notebook')}.", result=True)


@app.command()
def demo() -> None:
    """Run every job on fictional texts and simulated judges, in outputs/demo/."""
    common.say("Building a sample workspace with simulated judges. This takes about a minute.")
    index = radar.run_demo(on_step=common.announce)
    common.say(f"\nOpen {index}", result=True)
