"""The limits in `params/bench.yaml`, for the jobs that must give the bench's bands and leaders."""

from typing import Any

from pydantic import PositiveFloat, PositiveInt

from radar.params import converted, read_yaml
from radar.workspace import Workspace


def bench_limits(home: Workspace) -> dict[str, Any]:
    """Those that the file sets, as arguments of `Standings.of_scores`."""
    path = home.params / "bench.yaml"
    given = read_yaml(path) if path.exists() else {}
    kinds = {"min_items": PositiveInt, "max_half_width": PositiveFloat}
    keys = (key for key in kinds if given.get(key) is not None)
    return {key: converted(f"{path}: {key}", given[key], kinds[key]) for key in keys}
