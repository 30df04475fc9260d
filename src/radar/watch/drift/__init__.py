"""Whether a judge has changed, from its dated verdicts. Scores here run from 1 to 10, in points.

Read the modules in this order:

alarm    the CUSUM that turns nightly estimates and standard errors into an alarm
anchors  a judge against its own earlier scores of frozen outputs
pairs    the baseline of each pair of judges on the outputs that both scored
peers    a judge against those baselines, and who is to blame
rates    a share of failures against its baseline
task     all the checks of a task together
"""

from radar.watch.drift.alarm import ALERT, DEFAULTS, OK, SEVERE, Limits, Reading, Shared
from radar.watch.drift.rates import Rate
from radar.watch.drift.task import Checks, Night, TaskWatch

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
    "Shared",
    "TaskWatch",
]
