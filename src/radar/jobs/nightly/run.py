"""The night's steps. One that fails is shown, and does not stop the others."""

import dataclasses
import datetime as dt
import hashlib
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

import radar
from radar.errors import RadarError, explain_os_error
from radar.jobs import index
from radar.jobs.grade import Graded, ask_again, grade
from radar.jobs.nightly import webhook
from radar.jobs.publish import parameters, publish
from radar.jobs.routes import Route
from radar.outcome import Outcome, count, worst_exit
from radar.params import Params, RunDate, checked, read_yaml
from radar.store import calls, gradings, panels
from radar.store.evidence import reading_once
from radar.workspace import Workspace


class Settings(Params):
    """`params/nightly.yaml`."""

    folder: str = "to_grade"
    route: Route = "panel"
    sample: float = Field(1, gt=0, le=1)
    max_cost: float | None = Field(None, ge=0)
    webhook_env: str = "RADAR_WEBHOOK_URL"


@dataclass(frozen=True)
class Night:
    date: dt.date
    steps: Sequence[Outcome]

    @property
    def outcome(self) -> Outcome:
        return index.summary(self.date, self.steps)

    def to_json(self) -> dict[str, Any]:
        return {"date": self.date.isoformat(), "steps": [dataclasses.asdict(s) for s in self.steps]}


@checked
def nightly(
    *,
    date: RunDate | None = None,
    reports: bool = True,
    on_step: Callable[[Outcome], None] = lambda step: None,
    workspace: str | Path = ".",
) -> Night:
    """Run every job that this workspace is set up for. Without `reports`, no notebook is run."""
    home, date = Workspace(workspace), date or dt.date.today()
    if not home.params.is_dir():
        raise RadarError("This folder has no params/. Run radar in a workspace, or `radar init .`.")
    path = home.params / "nightly.yaml"
    settings = Settings.load(path) if path.exists() else Settings()
    steps = []
    with home.lock("nightly"), reading_once():
        for step in _steps(home, date, settings, reports):
            steps.append(step)
            on_step(step)
        index.write(home, date, steps)
        if failure := webhook.post(home, date, steps, settings.webhook_env):
            steps.append(failure)
            on_step(failure)
            index.write(home, date, steps)
    return Night(date, steps)


def _steps(home: Workspace, date: dt.date, settings: Settings, reports: bool) -> Iterator[Outcome]:
    def notebook(name: str, job: str, **options: object) -> Outcome:
        given = parameters(home, name, options)
        if reports:
            return publish(home, name, given, folder=str(date))
        outcome: Outcome = getattr(radar, job)(**given).outcome
        return dataclasses.replace(outcome, report="")

    def daily() -> Outcome:
        sources = home.params / "sources.yaml"
        if not sources.exists() or not any(read_yaml(sources).values()):
            return _skipped("params/sources.yaml lists no source")
        return notebook("daily_radar", "run_daily", date=date)

    def watch() -> Outcome:
        with home.store(create=False) as store:
            watched = gradings.any_verdict(store) or calls.any_call(store)
        return notebook("judge_watch", "watch", date=date) if watched else _skipped(_NO_VERDICTS)

    def bench() -> Outcome:
        with home.store(create=False) as store:
            graded = gradings.any_verdict(store)
        return notebook("bench", "bench") if graded else _skipped(_NO_VERDICTS)

    yield _attempt("Daily radar", daily)
    yield _attempt("Grading", partial(_grade_folder, home, date, settings))
    yield _attempt("Judge watch", watch)
    yield _attempt("Bench", bench)


_NO_VERDICTS = "no judge has given a verdict yet"


def _skipped(why: str) -> Outcome:
    return Outcome("", f"Skipped: {why}.", "")


def _attempt(title: str, step: Callable[[], Outcome]) -> Outcome:
    try:
        return dataclasses.replace(step(), title=title)
    except RadarError as error:
        message, code = str(error), 2
    except OSError as error:
        message, code = explain_os_error(error), 2
    except Exception as error:
        traceback.print_exc()
        message, code = f"A bug in radar ({type(error).__name__}); the log has its traceback.", 1
    return Outcome(title, "This step failed.", "", (message,), code)


def _grade_folder(home: Workspace, date: dt.date, settings: Settings) -> Outcome:
    """Ask again about open U rows, then grade each file whose content is new."""
    folder = home.root / settings.folder
    files = [p for p in sorted(folder.rglob("[!.~]*")) if p.is_file()]
    with home.store(create=False) as store:
        seated, done = panels.history(store), gradings.graded_files(store)
    if not files and not seated:
        return _skipped("there is no panel yet")
    total, new, refusals = ask_again(home, date, settings.max_cost), 0, []
    given_up = total.notes
    if not folder.is_dir() and settings.folder != Settings().folder:
        refusals.append(f"params/nightly.yaml names the folder {folder}, which does not exist.")
    for path in files:
        with path.open("rb") as stream:
            content = hashlib.file_digest(stream, "sha256").hexdigest()
        if content in done:
            continue
        cap = settings.max_cost and max(0, settings.max_cost - total.tally.spent)
        options = settings.model_dump(include={"route", "sample"})
        try:
            graded = grade(path, **options, max_cost=cap, date=date, workspace=home.root)
        except RadarError as error:
            refusals.append(f"{path.name} was not graded: {error}")
            continue
        total, new = Graded(total.tally + graded.tally, judges=graded.judges), new + 1
        if not graded.tally.unasked:
            with home.store() as store:
                store.insert("graded_files", hash=content, file=path.name, date=str(date))
            done.add(content)
    outcome, tally = total.outcome, total.tally
    quiet = tally.few_u and not tally.unasked and not tally.exit_code
    done_tonight = (
        f"{count(new, 'new file')} in {settings.folder}/. {outcome.headline}"
        if new or tally.calls
        else f"Nothing was graded from {settings.folder}/."
    )
    return dataclasses.replace(
        outcome,
        headline=" ".join([done_tonight, *given_up]),
        attention=(*refusals, *(() if quiet else outcome.attention)),
        exit_code=worst_exit([outcome.exit_code, 2 * bool(refusals)]),
    )
