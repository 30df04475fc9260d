"""Shadow replay: rehearsing a change of judge on past work, outside every published score."""

from radar.jobs.replay.result import Replay
from radar.jobs.replay.run import replay

__all__ = ["Replay", "replay"]
