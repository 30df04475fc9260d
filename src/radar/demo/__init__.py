"""Sample workspaces, built by the real pipeline from fictional texts and simulated judges.

Each module here has `build(workspace)`, which writes its inputs and stores its history.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import yaml

from radar.demo.cache import copy_of
from radar.params import read_yaml
from radar.secrets import write_atomically
from radar.workspace import Workspace

# The demo's "today". It is fixed so that the notebooks' outputs never change.
DATE = "2026-03-16"


def throwaway(part: str) -> str:
    """The path of a copy of one part of the demo, which is removed when Python exits."""
    return str(copy_of(part, lambda home: import_module(f"{__name__}.{part}").build(home)))


def write_params(workspace: Workspace, name: str, values: Mapping[str, Any]) -> None:
    text = yaml.safe_dump(dict(values), sort_keys=False, allow_unicode=True)
    notice = "# Part of radar's demo: the texts are fictional and the models are simulated.\n"
    write_atomically(workspace.params / f"{name}.yaml", notice + text)


def set_models(workspace: Workspace, entries: Sequence[Mapping[str, Any]]) -> None:
    """Add entries to `models.yaml`, replacing those of the same name."""
    known = _stored(workspace, "models") or []
    merged = {entry["name"]: dict(entry) for entry in [*known, *entries]}
    write_params(workspace, "models", {"models": list(merged.values())})


def set_tasks(workspace: Workspace, tasks: Mapping[str, Any]) -> None:
    write_params(workspace, "tasks", {"tasks": {**(_stored(workspace, "tasks") or {}), **tasks}})


def _stored(workspace: Workspace, name: str) -> Any:
    path = workspace.params / f"{name}.yaml"
    return read_yaml(path).get(name) if path.exists() else None
