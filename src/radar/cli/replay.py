"""`radar replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import radar
from radar.cli import common
from radar.cli.reading import reads

app = typer.Typer()


@app.command()
@reads()
def replay(
    candidate: Annotated[
        str | None, typer.Argument(help="A model in models.yaml, or a judge in FILE.")
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]…", help="Gradings to use, and no call. Default: the store."),
    ] = None,
    replaces: Annotated[
        str | None, typer.Option(metavar="JUDGE", help="Default: rehearse an addition.")
    ] = None,
    rubric: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Rehearse this rubric (text) or prompt (YAML) instead."),
    ] = None,
    task: Annotated[str | None, typer.Option(help="Default: every task.")] = None,
    limit: Annotated[
        int | None, typer.Option(help="Outputs to send, a task. Default: 500.")
    ] = None,
    max_cost: common.MaxCost = None,
    dry_run: common.DryRun = False,
    date: common.Date = None,
    fail_on: common.FailOn = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Rehearse a new judge or rubric on past work, and see what it would do to the bench."""
    if rubric:  # The parameter file's candidate is for another rehearsal.
        candidate, replaces = candidate or "", replaces or ""
    common.run(
        "shadow_replay",
        radar.replay,
        as_json=as_json,
        candidate=candidate,
        table=files or None,
        replaces=replaces,
        rubric=rubric,
        task=task,
        limit=limit,
        max_cost=max_cost,
        dry_run=dry_run or None,
        date=date,
        fail_on=fail_on,
        **reading,
    )
