"""The night. A step that fails stops no other, and whatever stops one is itself an alert."""

import dataclasses
import datetime as dt
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from radar import dates, llm
from radar.bench.job import bench
from radar.daily.run import run_daily
from radar.errors import RadarError
from radar.nightly.bill import bill, last_call
from radar.nightly.folder import grade_folder
from radar.nightly.steps import DEFAULTS, Settings, attempt, failed, skipped
from radar.nightly.webhook import Webhook
from radar.outcome import Outcome
from radar.params import RunDate, checked, read_yaml
from radar.report import index
from radar.report.publish import parameters, publish
from radar.result import Result
from radar.store import calls, gradings
from radar.watch.job import watch
from radar.workspace import Workspace

# Holds a night's date while it runs, so that the next one knows if it was killed.
UNFINISHED = ".nightly.unfinished"


@dataclass(frozen=True, repr=False, kw_only=True)
class Night(Result):
    """The outcome of each step, in the order run."""

    date: dt.date
    steps: Sequence[Outcome]

    @property
    def outcome(self) -> Outcome:
        return index.summary(self.date, self.steps)

    @property
    def findings(self) -> list[str]:
        return [f"{step.title}: {step.headline}" for step in self.steps]

    def to_json(self) -> dict[str, Any]:
        return {"date": str(self.date), "steps": [dataclasses.asdict(s) for s in self.steps]}


@checked
def nightly(
    *,
    date: RunDate | None = None,
    reports: bool = True,
    on_step: Callable[[Outcome], None] = lambda step: None,
    workspace: str | Path | None = None,
) -> Night:
    """Run every job that this workspace is set up for, write `outputs/index.html`, and post alerts.

    `params/nightly.yaml` holds the settings. Without `reports`, no notebook is run. `on_step` is
    given each step's outcome as it ends.
    """
    home, date = Workspace(workspace), date or dt.date.today()
    if not home.params.is_dir():
        raise RadarError("This folder has no params/. Run radar in a workspace, or `radar init .`.")
    webhook, steps = Webhook(home, date), list[Outcome]()
    with suppress(RadarError):
        home.models()  # so that the scrubber knows their keys

    def done(step: Outcome) -> None:
        steps.append(step)
        on_step(step)

    with ExitStack() as held:
        try:
            held.enter_context(home.lock("nightly"))
        except (RadarError, OSError) as error:
            webhook.post([failed("Night", error)])
            raise
        if (schedule := attempt("Night", partial(_begin, home, date))).attention:
            done(schedule)
        for step in _steps(home, date, reports):
            done(step)
        # The page comes first, for whoever the message sends there, and again if that fails.
        if (page := attempt("Index", partial(_write_index, home, date, steps))).attention:
            done(page)
        if (message := attempt("Webhook", partial(webhook.post, steps))).attention:
            done(message)
            attempt("Index", partial(_write_index, home, date, steps))
        with suppress(OSError):
            (home.outputs / UNFINISHED).unlink()
    return Night(date=date, steps=steps)


def _begin(home: Workspace, date: dt.date) -> Outcome:
    """Mark the night as begun, and say what is odd about its date or the night before."""
    marker, nights, odd = home.outputs / UNFINISHED, index.nights(home), []
    if marker.exists():
        odd.append(
            f"The run for {marker.read_text()} was stopped before its end. This one went on."
        )
    marker.write_text(str(date))
    before = max((night for night in nights if night < date), default=date)
    check = "If that is wrong, check --date and the clock; its verdicts count all the same."
    if date > dates.tomorrow():
        odd.append(f"This night is dated {date}, which is still to come. {check}")
    elif date in nights:
        pass
    elif later := dates.following(nights, date):
        odd.append(f"This night is dated {date}, before the one of {later[-1]}. {check}")
    elif date - before > dates.LONG_GAP:
        odd.append(f"This night is dated {date}, and none has been run since {before}. {check}")
    return Outcome("", "This night does not follow the last as usual.", "", tuple(odd))


def _write_index(home: Workspace, date: dt.date, steps: Sequence[Outcome]) -> Outcome:
    index.write(home, date, steps)
    return Outcome("", "Written.", "index")


def _steps(home: Workspace, date: dt.date, reports: bool) -> Iterator[Outcome]:
    def run(notebook: str, job: Callable[..., Any], **options: object) -> Outcome:
        given = parameters(home, notebook, options, as_json=not reports)
        if reports:
            return publish(home, notebook, given, folder=str(date))
        outcome: Outcome = job(**given).outcome
        return dataclasses.replace(outcome, report="")

    def daily_step() -> Outcome:
        sources = home.params / "sources.yaml"
        if not sources.exists() or not any(read_yaml(sources).values()):
            return skipped("params/sources.yaml lists no source")
        return run("daily_radar", run_daily, date=date)

    def watch_step() -> Outcome:
        with home.store(create=False) as store:
            watched = gradings.any_verdict(store) or calls.last_id(store)
        return run("judge_watch", watch, date=date) if watched else no_verdicts

    def bench_step() -> Outcome:
        with home.store(create=False) as store:
            graded = gradings.any_verdict(store)
        return run("bench", bench) if graded else no_verdicts

    no_verdicts, path = skipped("no judge has given a verdict yet"), home.params / "nightly.yaml"
    try:
        settings = Settings.load(path) if path.exists() else DEFAULTS
    except (RadarError, OSError) as error:
        yield failed("Settings", RadarError(f"No step was run, as the cap is unknown. {error}"))
        return
    before = None
    with suppress(RadarError, OSError, sqlite3.Error):  # Each step then fails, and says why.
        before = last_call(home)
    with llm.budget(settings.max_cost):
        yield attempt("Daily radar", daily_step)
        yield attempt("Grading", partial(grade_folder, home, date, settings))
        yield attempt("Judge watch", watch_step)
        yield attempt("Bench", bench_step)
    if before is not None and (cost := attempt("Cost", partial(bill, home, before))).headline:
        yield cost
