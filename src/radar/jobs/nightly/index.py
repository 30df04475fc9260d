"""`outputs/index.html`: what needs attention, the latest night's answers, and every report."""

import dataclasses
import datetime as dt
import json
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from radar import report
from radar.outcome import Outcome, count, worst_exit
from radar.report.page import page
from radar.saving import write_atomically
from radar.workspace import Workspace

_DATED = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def summary(date: dt.date | str, steps: Sequence[Outcome]) -> Outcome:
    urgent = sorted(steps, key=lambda step: step.exit_code or 4)
    attention = tuple(f"{step.title}: {line}" for step in urgent for line in step.attention)
    needs = "needs" if len(attention) == 1 else "need"
    things = count(len(attention), "thing") if attention else "Nothing"
    return Outcome(
        title="Radar",
        headline=f"{things} {needs if attention else 'needs'} attention on {date}.",
        report="index",
        attention=attention,
        exit_code=worst_exit(step.exit_code for step in steps),
        simulated=any(step.simulated for step in steps),
    )


def write(home: Workspace, date: dt.date, steps: Sequence[Outcome]) -> None:
    """Keep this night's steps, and rebuild the page, which leads with the latest night."""
    kept = json.dumps([dataclasses.asdict(step) for step in steps], indent=1)
    write_atomically(home.outputs / str(date) / "nightly.json", kept)
    days = [
        {"date": folder.name, "steps": _steps(folder), "links": _links(home, folder)}
        for folder in sorted(home.outputs.glob(_DATED), reverse=True)
    ]
    latest = max(path.parent for path in home.outputs.glob(f"{_DATED}/nightly.json"))
    tonight = _steps(latest)
    body = report.template(
        __package__, "index.html", steps=tonight, days=days, others=_links(home, home.outputs)
    )
    opening = report.opening(summary(latest.name, tonight)).html
    write_atomically(home.outputs / "index.html", page("Overview", [opening, body]))


def _steps(folder: Path) -> list[Outcome]:
    path = folder / "nightly.json"
    return [Outcome(**step) for step in json.loads(path.read_bytes())] if path.exists() else []


def _links(home: Workspace, folder: Path) -> list[tuple[str, str]]:
    return [
        (re.sub("[_-]", " ", path.stem, count=2), quote(path.relative_to(home.outputs).as_posix()))
        for path in sorted(folder.glob("*.html"))
        if path.name != "index.html"
    ]
