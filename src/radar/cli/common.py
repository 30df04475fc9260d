"""What the commands share: options, parameter files, and reporting a result."""

import datetime as dt
import json
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from radar.outcome import Outcome
from radar.secrets import scrub

if TYPE_CHECKING:
    from radar.result import Result

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and make no report.")]
Date = Annotated[
    str | None, typer.Option(metavar="YYYY-MM-DD", help="The run's date. Default: today.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Count the calls and estimate their cost; send nothing.")
]
FailOn = Annotated[
    str | None, typer.Option(metavar="NAME,…", help="Exit with 4 on any of these results, for CI.")
]
MaxCost = Annotated[
    float | None, typer.Option(metavar="USD", min=0, help="Stop before spending more than this.")
]


def run(
    notebook: str, job: Callable[..., "Result"], *, as_json: bool, **options: object
) -> NoReturn:
    """Run a notebook, or with `--json` the `job` that it calls."""
    from radar.report.publish import parameters, publish
    from radar.workspace import Workspace

    workspace = Workspace()
    given = parameters(workspace, notebook, options, as_json=as_json)
    if as_json:
        finish(job(**given), as_json=True)
    outcome = publish(workspace, notebook, given)
    tell(outcome, workspace.outputs / f"{outcome.report}.html")
    raise typer.Exit(outcome.exit_code)


def finish(result: "Result", *, as_json: bool) -> NoReturn:
    """Print a result that has no notebook, and exit with its code."""
    outcome = result.outcome
    if as_json:
        print_json(result.to_json())
        for line in (*outcome.notes, *outcome.attention):
            say(line)
    else:
        tell(outcome)
    raise typer.Exit(outcome.exit_code)


def tell(outcome: Outcome, report: Path | None = None) -> None:
    for note in outcome.notes:
        say(note)
    say(f"(Simulated) {outcome.headline}" if outcome.simulated else outcome.headline, result=True)
    for line in outcome.attention:
        say(f"  ! {line}", result=True)
    if report:
        say(f"Report: {report}", result=True)


def say(text: str, *, result: bool = False) -> None:
    """Print a line, to standard error unless it is the result. A feed cannot drive the terminal."""
    typer.echo(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", scrub(text)), err=not result)


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(_strict(value), allow_nan=False) + "\n")


def _strict(value: object) -> object:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return scrub(str(value)) if isinstance(value, str | dt.date | Path) else value


def announce(step: Outcome) -> None:
    say(f"{step.title}: {step.headline}")
