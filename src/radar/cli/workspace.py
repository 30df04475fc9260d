"""`radar init`, `radar demo` and `radar nightly`."""

from pathlib import Path
from typing import Annotated

import typer

from radar.cli import common
from radar.outcome import Outcome, count

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path()) -> None:
    """Make a workspace. Files that are already there are left alone."""
    from radar.workspace import Workspace

    added = Workspace(folder).init()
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
    index = tour(Path("outputs", "demo"), _announce)
    common.say(f"\nOpen {index}", result=True)


@app.command()
def nightly(date: common.Date = None, as_json: common.Json = False) -> None:
    """Run the daily radar, new gradings, the watch and the bench; write outputs/index.html."""
    from radar.nightly import nightly

    night = nightly(date=date, reports=not as_json, on_step=_announce)  # type: ignore[arg-type]
    if as_json:
        common.finish(night, as_json=True)
    common.tell(night.outcome, Path("outputs", "index.html"))
    raise typer.Exit(night.outcome.exit_code)


def _announce(step: Outcome) -> None:
    common.say(f"{step.title}: {step.headline}")
