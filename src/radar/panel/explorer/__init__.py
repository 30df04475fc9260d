"""The explorer: where judges disagree, down to one output and every judge's reason."""

from radar.panel.explorer.exploration import Exploration, explore

__all__ = ["Exploration", "explore"]
