"""`outputs/index.html`: what needs attention, the latest night's answers, and every report.

The page is rebuilt from small files: each night's steps, and the outcome beside each report.
"""

import contextlib
import dataclasses
import datetime as dt
import html
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from radar import dates
from radar.outcome import Outcome, count, worst_exit
from radar.report.blocks import MAX_FINDINGS, opening, page, template
from radar.secrets import write_atomically
from radar.workspace import Workspace

NIGHT, OUTCOME = "nightly.json", ".outcome.json"
#: The reports run by hand that are shown with their answers. The rest are listed by day.
MOST_CARDS = 8


def record(home: Workspace, outcome: Outcome) -> None:
    """Keep the outcome of a report that has just been published, and rebuild the page."""
    _save(home.outputs / f"{outcome.report}{OUTCOME}", [outcome])
    _rebuild(home)


def outdate(home: Workspace, openings: tuple[str, ...], news: str) -> None:
    """Replace by `news` each report whose title or answer has one of these openings."""
    for path in [*home.outputs.glob(f"*{OUTCOME}"), *home.outputs.glob(f"*/*{OUTCOME}")]:
        for old in _read(path):
            if old.title.startswith(openings) or old.headline.startswith(openings):
                new = dataclasses.replace(old, headline=news, attention=())
                notice = opening(new, "The report from before no longer holds. Run it again.")
                to_index = "../" * old.report.count("/") + "index.html"
                stem = str(path).removesuffix(OUTCOME)
                write_atomically(Path(f"{stem}.html"), page(new.title, [notice.answer], to_index))
                Path(f"{stem}.ipynb").unlink(missing_ok=True)
                record(home, new)


def write(home: Workspace, date: dt.date, steps: Sequence[Outcome]) -> None:
    """Keep a night's steps, and rebuild the page."""
    _save(home.outputs / str(date) / NIGHT, steps)
    _rebuild(home)


def nights(home: Workspace) -> dict[dt.date, Path]:
    """The record of each night that has been run."""
    found = ((_date(path.parent.name), path) for path in home.outputs.glob(f"*/{NIGHT}"))
    return {date: path for date, path in found if date}


def summary(date: dt.date, steps: Sequence[Outcome]) -> Outcome:
    """A night in brief, with the alerts of the most serious step first."""
    urgent = _by_urgency(steps)
    attention = tuple(f"{step.title}: {line}" for step in urgent for line in step.attention)
    things = count(len(attention), "thing needs", "things need") if attention else "Nothing needs"
    return Outcome(
        title="Radar",
        headline=f"{things} attention on {date}.",
        report="index",
        attention=attention,
        exit_code=worst_exit(step.exit_code for step in steps),
        simulated=any(step.simulated for step in steps),
        notes=tuple(f"{step.title}: {note}" for step in steps for note in step.notes),
    )


def _rebuild(home: Workspace) -> None:
    """The page leads with the night run last, unless that only filled in an earlier date."""
    paths = nights(home)
    known = {date: _read(path) for date, path in paths.items()}
    last_run = max(paths, key=lambda date: (paths[date].stat().st_mtime, date), default=None)
    latest = last_run and max([last_run, *dates.following(known, last_run)])
    steps = known[latest] if latest else []
    pages = [*home.outputs.glob("*.html"), *home.outputs.glob("*/*.html")]
    entries = [_entry(home, path) for path in pages if path != home.outputs / "index.html"]
    entries.sort(key=lambda entry: (entry["written"], entry["href"]), reverse=True)
    nightly = {step.report for night in known.values() for step in night}
    by_hand = [entry["outcome"] for entry in entries if entry["outcome"].report not in nightly]
    days: dict[dt.date, dict[str, Any]] = {
        date: {"reports": [], "steps": known.get(date)}
        for date in sorted({*known, *(entry["date"] for entry in entries)}, reverse=True)
    }
    for entry in reversed(entries):
        days[entry["date"]]["reports"].append(entry)
    if latest:
        lead = summary(latest, steps)
        basis = f"From that night's {count(len(steps), 'step')}, whose answers are below."
    else:
        newest = by_hand[0] if by_hand else Outcome("", "There is no report yet.", "")
        lead = Outcome("Radar", newest.headline, "", simulated=newest.simulated)
        basis = f"From the newest of {count(len(entries), 'report')}. No night has been run."
    alerts = [(step, line) for step in _by_urgency(steps) for line in step.attention]
    shown = {"steps": steps, "by_hand": by_hand[:MOST_CARDS], "days": days, "alerts": alerts}
    body = template(__package__, "assets/index.html", **shown, most=MAX_FINDINGS)
    answer = opening(dataclasses.replace(lead, attention=()), basis).answer
    write_atomically(home.outputs / "index.html", page("Overview", [answer, body]))


def _by_urgency(steps: Sequence[Outcome]) -> list[Outcome]:
    return sorted(steps, key=lambda step: step.exit_code or 5)


def _entry(home: Workspace, path: Path) -> dict[str, Any]:
    """A report with no outcome beside it is known by the title of its page."""
    name, written = path.relative_to(home.outputs).as_posix(), path.stat().st_mtime
    if not (outcomes := _read(path.with_suffix(OUTCOME))):
        with path.open(encoding="utf-8", errors="replace") as stream:
            title = re.search(r"<title>(.*?)( · radar)?</title>", stream.read(2000))
        outcomes = [Outcome(html.unescape(title[1]) if title else path.stem, "", "")]
    return {
        "outcome": dataclasses.replace(outcomes[0], report=name.removesuffix(".html")),
        "href": quote(name),
        "written": written,
        "date": _date(path.parent.name) or dt.date.fromtimestamp(written),
    }


def _save(path: Path, outcomes: Iterable[Outcome]) -> None:
    write_atomically(path, json.dumps([dataclasses.asdict(o) for o in outcomes], indent=1))


def _read(path: Path) -> list[Outcome]:
    """A record that is missing or damaged reads as empty, so the rest of the page is still made."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return [Outcome(**outcome) for outcome in json.loads(path.read_bytes())]
    return []


def _date(name: str) -> dt.date | None:
    with contextlib.suppress(ValueError):
        return dt.date.fromisoformat(name)
    return None
