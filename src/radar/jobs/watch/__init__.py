"""The nightly watch on the judges."""

from radar.jobs.watch.anchors import grade_anchors
from radar.jobs.watch.result import Watch
from radar.jobs.watch.run import accept, watch

__all__ = ["Watch", "accept", "grade_anchors", "watch"]
