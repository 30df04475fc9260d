"""The one command that a scheduler runs: every job in turn, an index page, and a message."""

from radar.jobs.nightly.job import Night, nightly

__all__ = ["Night", "nightly"]
