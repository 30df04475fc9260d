"""The explorer: where judges disagree, down to one output and every judge's reason."""

from radar.widgets.exploration import Exploration, explore

__all__ = ["Exploration", "explore"]
