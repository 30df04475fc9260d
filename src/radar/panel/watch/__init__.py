"""The nightly watch on the judges."""

from radar.panel.watch.anchors import grade_anchors

__all__ = ["grade_anchors"]
