"""`radar nightly`."""

import typer

import radar
from radar.cli import common

app = typer.Typer()


@app.command()
def nightly(date: common.Date = None, as_json: common.Json = False) -> None:
    """Run the daily radar, new gradings, the watch and the bench; write outputs/index.html."""
    night = radar.nightly(date=date, reports=not as_json, on_step=common.announce)  # type: ignore[arg-type]
    if as_json:
        common.finish(night, as_json=True)
    common.tell(night.outcome, radar.Workspace().outputs / "index.html")
    raise typer.Exit(night.outcome.exit_code)
