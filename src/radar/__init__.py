"""A workbench for teams that let LLMs judge things and must know whether to believe them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from radar.daily.run import run_daily as run_daily
    from radar.errors import RadarError as RadarError
    from radar.evolve.ab import ab as ab
    from radar.evolve.loop import run_evolution as run_evolution
    from radar.panel.bench import bench as bench
    from radar.panel.explorer import explore as explore
    from radar.panel.grade import grade as grade
    from radar.panel.replay import replay as replay
    from radar.panel.watch import watch as watch
    from radar.tables import read as read

# Loaded on first use, so that `import radar` and `radar --help` do not wait for scipy or altair.
_HOMES = {
    "RadarError": "radar.errors",
    "ab": "radar.evolve.ab",
    "bench": "radar.panel.bench",
    "explore": "radar.panel.explorer",
    "grade": "radar.panel.grade",
    "read": "radar.tables",
    "replay": "radar.panel.replay",
    "run_daily": "radar.daily.run",
    "run_evolution": "radar.evolve.loop",
    "watch": "radar.panel.watch",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'radar' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
