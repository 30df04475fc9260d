"""The nightly watch on the judges."""

from radar.jobs.watch.anchors import grade_anchors
from radar.jobs.watch.job import accept, watch
from radar.jobs.watch.result import Watch

__all__ = ["Watch", "accept", "grade_anchors", "watch"]
