"""What is interactive in JupyterLab: the explorer, and the queue of outputs to label."""

from radar.widgets.exploration import Exploration, explore

__all__ = ["Exploration", "explore"]
