"""Reading every source, each at its own risk, and recording what happened."""

from radar.daily.sources.collect import collect

__all__ = ["collect"]
