"""Sample workspaces, built by the real pipeline from fictional texts and simulated judges.

The parts `panel`, `daily` and `evolve`, and `tour` for all three, each have `build(workspace)`,
which writes the part's inputs and stores its history.
"""

import atexit
import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import platformdirs
import yaml
from filelock import FileLock

from radar.params import read_yaml
from radar.secrets import write_atomically
from radar.workspace import Workspace

# The demo's "today". It is fixed so that the notebooks' outputs never change.
DATE = "2026-03-16"


def throwaway(part: str) -> str:
    """The path of a copy of one part of the demo, which is removed when Python exits.

    A part is built once for each version of radar's code, and then copied from the user's cache.
    """
    root = tempfile.mkdtemp(prefix="radar-demo-")
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    cache = platformdirs.user_cache_path("radar") / "demo"
    built = cache / f"{part}-{_code_digest()}"
    with contextlib.ExitStack() as lock:
        with contextlib.suppress(OSError):  # With no cache to write, it is built each time.
            lock.enter_context(FileLock(cache / f"{part}.lock"))
        if os.access(built, os.R_OK):
            shutil.copytree(built, root, dirs_exist_ok=True)
            return root
        import_module(f"{__name__}.{part}").build(Workspace(root))
        with contextlib.suppress(OSError):
            for outdated in cache.glob(f"{part}-*"):
                shutil.rmtree(outdated)
            Path(shutil.copytree(root, cache / f"{part}-draft")).rename(built)
    return root


def _code_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*"))
    sources = (path.read_bytes() for path in files if path.suffix in (".py", ".sql", ".yaml"))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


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
