"""The nightly watch on the judges."""

from radar.panel.watch.anchors import grade_anchors
from radar.panel.watch.result import Watch
from radar.panel.watch.run import accept, watch

__all__ = ["Watch", "accept", "grade_anchors", "watch"]
