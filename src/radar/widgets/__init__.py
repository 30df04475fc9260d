"""What is interactive in JupyterLab: the explorer, and the queue of outputs to label."""

from radar.widgets.exploration import Exploration, explore
from radar.widgets.queue import Queue, label_queue

__all__ = ["Exploration", "Queue", "explore", "label_queue"]
