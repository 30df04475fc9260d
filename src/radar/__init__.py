"""A workbench for teams that let LLMs judge things and must know whether to believe them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from radar.analysis.bench import bench as bench
    from radar.daily.run import run_daily as run_daily
    from radar.errors import RadarError as RadarError
    from radar.io import read as read
    from radar.jobs.evolve.ab import ab as ab
    from radar.jobs.evolve.loop import run_evolution as run_evolution
    from radar.jobs.grade import grade as grade
    from radar.jobs.replay import replay as replay
    from radar.jobs.watch import watch as watch
    from radar.widgets import explore as explore

# Loaded on first use, so that `import radar` and `radar --help` do not wait for scipy or altair.
_HOMES = {
    "RadarError": "radar.errors",
    "ab": "radar.jobs.evolve.ab",
    "accept": "radar.jobs.watch",
    "nightly": "radar.jobs.nightly",
    "rollback": "radar.jobs.evolve.live",
    "Workspace": "radar.workspace",
    "Evidence": "radar.evidence",
    "bench": "radar.analysis.bench",
    "explore": "radar.widgets",
    "grade": "radar.jobs.grade",
    "read": "radar.io",
    "replay": "radar.jobs.replay",
    "run_daily": "radar.daily.run",
    "run_evolution": "radar.jobs.evolve.loop",
    "watch": "radar.jobs.watch",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("radar.report.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'radar' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
