"""The bench: which models are really better, and which judges cannot be trusted."""

from radar.analysis.bench.result import Bench
from radar.analysis.bench.run import bench

__all__ = ["Bench", "bench"]
