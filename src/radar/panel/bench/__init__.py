"""The bench: which models are really better, and which judges cannot be trusted."""

from radar.panel.bench.result import Bench
from radar.panel.bench.run import bench

__all__ = ["Bench", "bench"]
