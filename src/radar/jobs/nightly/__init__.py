"""The one command that a scheduler runs: every job in turn, an index page, and a message."""

from radar.jobs import index
from radar.jobs.nightly.run import Night, nightly

__all__ = ["Night", "index", "nightly"]
