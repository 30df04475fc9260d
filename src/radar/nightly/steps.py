"""A night's settings, and how a step that fails becomes an alert."""

import sys
import traceback
from collections.abc import Callable
from typing import TypeVar

from pydantic import Field

from radar.errors import RadarError, StoreError, explain_os_error
from radar.outcome import Outcome
from radar.panel.routes import Route
from radar.params import Params
from radar.secrets import scrub

T = TypeVar("T")


class Settings(Params):
    """`params/nightly.yaml`."""

    folder: str = "to_grade"
    route: Route = "panel"
    sample: float = Field(1, gt=0, le=1)
    max_cost: float | None = Field(None, ge=0)
    webhook_env: str = "RADAR_WEBHOOK_URL"
    reports_url: str = "outputs"


DEFAULTS = Settings()


class StoreFailure(Outcome):
    """A step that the store's failure ended. No model may be called after it."""


def attempt(work: Callable[[], T]) -> T | Outcome:
    """What `work` returns, or else its failure as an alert."""
    try:
        return work()
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in polars is no Exception.
        return failed(error)


def failed(error: BaseException, title: str = "") -> Outcome:
    if isinstance(error, RadarError):
        message, code = str(error), 2
    elif isinstance(error, OSError):
        message, code = explain_os_error(error), 2
    else:
        sys.stderr.write(scrub("".join(traceback.format_exception(error))))
        message, code = f"A bug in radar ({type(error).__name__}); the log has its traceback.", 1
    kind = StoreFailure if isinstance(error, StoreError) else Outcome
    return kind(title, "This step failed.", "", (scrub(message),), code)


def skipped(why: str) -> Outcome:
    return Outcome("", f"Skipped: {why}.", "")
