"""Whether a judge has changed, from its dated verdicts."""

from radar.stats.drift.alarm import ALERT, DEFAULTS, OK, SEVERE, Limits, Reading
from radar.stats.drift.rates import Rate
from radar.stats.drift.task import Checks, Night, TaskWatch

__all__ = [
    "ALERT",
    "DEFAULTS",
    "OK",
    "SEVERE",
    "Checks",
    "Limits",
    "Night",
    "Rate",
    "Reading",
    "TaskWatch",
]
