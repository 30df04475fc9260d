"""Shadow replay: rehearsing a new judge or rubric on past work, outside every published score."""

from radar.jobs.replay.job import replay
from radar.jobs.replay.result import Replay

__all__ = ["Replay", "replay"]
