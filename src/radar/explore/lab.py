"""Opening the explorer's notebook in JupyterLab, pointed at a file or the store."""

import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from radar.errors import RadarError
from radar.explore.exploration import NOTEBOOK, NOTHING
from radar.hashing import digest
from radar.read.reading import read
from radar.report.publish import parameters
from radar.saving import write_atomically
from radar.workspace import Workspace, read_notebook


def prepare(files: Sequence[Path] | None, **options: Any) -> Path:
    """A copy of the notebook with its parameters set. A bad table is refused at once.

    A copy that was edited is never written: it is opened again, or left for a numbered one.
    """
    import nbformat
    from papermill.iorw import load_notebook_node
    from papermill.parameterize import parameterize_notebook

    home = Workspace()
    given = parameters(home, NOTEBOOK, {"table": files or None, **options})
    # The copy's kernel starts in outputs/, not here.
    for name in given.keys() & {"workspace", "table", "labels"}:
        value = given[name]
        given[name] = list(map(_whole, value)) if isinstance(value, list) else _whole(value)
    given = json.loads(json.dumps(given, default=str))
    evidence = read(**{name: value for name, value in given.items() if name != "labels"})
    if not evidence.task_names:
        raise RadarError(NOTHING)
    notebook = parameterize_notebook(load_notebook_node(str(home.notebook(NOTEBOOK))), given)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    made = {"for": digest(given, notebook.metadata.get("radar")), "cells": _sources(notebook)}
    notebook.metadata["radar_explore"] = made
    for n in itertools.count(1):
        path = home.outputs / f"{evidence.report_name(NOTEBOOK)}{f'-{n}' if n > 1 else ''}.ipynb"
        if not path.exists():
            break
        there = read_notebook(path)
        then = there.get("metadata", {}).get("radar_explore", {})
        if then.get("for") == made["for"]:
            if then["cells"] != _sources(there):
                return path
            break
    write_atomically(path, nbformat.writes(notebook))  # type: ignore[no-untyped-call]
    return path


def _whole(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve())


def _sources(notebook: Mapping[str, Any]) -> str:
    return digest(*filter(None, ("".join(cell["source"]) for cell in notebook["cells"])))


def lab_command(notebook: Path, *, browser: bool, ip: str | None, port: int | None) -> list[str]:
    """JupyterLab at the notebook, without its look-ups of news, updates and extensions."""
    root = notebook.parents[1]
    return [
        *(sys.executable, "-m", "jupyterlab", "--allow-root"),
        f"--ServerApp.root_dir={root.resolve()}",
        f"--LabApp.default_url=/lab/tree/{quote(notebook.relative_to(root).as_posix())}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        *([] if browser else ["--no-browser"]),
        *([f"--ip={ip}"] if ip else []),
        *([f"--port={port}"] if port else []),
    ]
