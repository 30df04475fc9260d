"""Shadow replay: rehearsing a change of judge on past work, outside every published score."""

from radar.panel.replay.result import Replay
from radar.panel.replay.run import replay

__all__ = ["Replay", "replay"]
