"""A workbench for teams that let LLMs judge things and must know whether to believe them.

    evidence = radar.read("gradings.csv")   # files, a frame, or with no argument the store
    result = radar.bench(evidence)          # draws its answer in a notebook
    result.leaders, result.judges           # every figure is a polars frame

Each command has a function here with the same arguments: see `dir(radar)`, and `help` on each.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from radar.errors import FormerModules

if TYPE_CHECKING:
    from radar.analysis.ab.result import ABTest as ABTest
    from radar.analysis.bench.result import Bench as Bench
    from radar.daily.digest import Digest as Digest
    from radar.daily.feedback import label as label
    from radar.daily.run import run_daily as run_daily
    from radar.demo.tour import run_demo as run_demo
    from radar.errors import RadarError as RadarError
    from radar.evidence import Evidence as Evidence
    from radar.io import read as read
    from radar.jobs.bench import bench as bench
    from radar.jobs.evolve.ab import ab as ab
    from radar.jobs.evolve.live import rollback as rollback
    from radar.jobs.evolve.loop import run_evolution as run_evolution
    from radar.jobs.evolve.result import Evolution as Evolution
    from radar.jobs.exporting import export as export
    from radar.jobs.grade import grade as grade
    from radar.jobs.importing import import_tables as import_tables
    from radar.jobs.nightly import nightly as nightly
    from radar.jobs.plan import Plan as Plan
    from radar.jobs.plan import plan as plan
    from radar.jobs.replay import Replay as Replay
    from radar.jobs.replay import replay as replay
    from radar.jobs.retracting import retract as retract
    from radar.jobs.sample import Sample as Sample
    from radar.jobs.sample import sample as sample
    from radar.jobs.seating import set_panel as set_panel
    from radar.jobs.seating import show_panel as show_panel
    from radar.jobs.watch import accept as accept
    from radar.jobs.watch import watch as watch
    from radar.report import plot as plot
    from radar.selftest import run_selftest as run_selftest
    from radar.widgets import Exploration as Exploration
    from radar.widgets import Queue as Queue
    from radar.widgets import explore as explore
    from radar.widgets import label_queue as label_queue
    from radar.workspace import Workspace as Workspace
    from radar.workspace import init as init
    from radar.workspace import upgrade as upgrade

# Loaded on first use, so that `import radar` and `radar --help` do not wait for scipy or altair.
_HOMES = {
    "ABTest": "radar.analysis.ab.result",
    "Bench": "radar.analysis.bench.result",
    "Digest": "radar.daily.digest",
    "Evidence": "radar.evidence",
    "Evolution": "radar.jobs.evolve.result",
    "Exploration": "radar.widgets",
    "Plan": "radar.jobs.plan",
    "Queue": "radar.widgets",
    "RadarError": "radar.errors",
    "Replay": "radar.jobs.replay",
    "Sample": "radar.jobs.sample",
    "Workspace": "radar.workspace",
    "ab": "radar.jobs.evolve.ab",
    "accept": "radar.jobs.watch",
    "bench": "radar.jobs.bench",
    "explore": "radar.widgets",
    "export": "radar.jobs.exporting",
    "grade": "radar.jobs.grade",
    "import_tables": "radar.jobs.importing",
    "init": "radar.workspace",
    "label": "radar.daily.feedback",
    "label_queue": "radar.widgets",
    "nightly": "radar.jobs.nightly",
    "plan": "radar.jobs.plan",
    "read": "radar.io",
    "replay": "radar.jobs.replay",
    "retract": "radar.jobs.retracting",
    "rollback": "radar.jobs.evolve.live",
    "run_daily": "radar.daily.run",
    "run_demo": "radar.demo.tour",
    "run_evolution": "radar.jobs.evolve.loop",
    "run_selftest": "radar.selftest",
    "sample": "radar.jobs.sample",
    "set_panel": "radar.jobs.seating",
    "show_panel": "radar.jobs.seating",
    "upgrade": "radar.workspace",
    "watch": "radar.jobs.watch",
}
__all__ = [*_HOMES, "plot"]

sys.meta_path.append(FormerModules())


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("radar.report.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'radar' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
