"""Opening the explorer's notebook in JupyterLab, pointed at a file or the store."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from radar.errors import RadarError
from radar.jobs.publish import parameters
from radar.saving import write_atomically
from radar.widgets.exploration import explore
from radar.workspace import Workspace

NOTEBOOK = "explore_disagreement"


def prepare(files: Sequence[Path] | None, **options: Any) -> Path:
    """Write a copy of the notebook with its parameters set. A bad table is refused at once."""
    import nbformat
    from papermill.iorw import load_notebook_node
    from papermill.parameterize import parameterize_notebook

    workspace = Workspace()
    given = parameters(workspace, NOTEBOOK, {"table": files or None, **options})
    # The copy's kernel starts in outputs/, not here.
    given["workspace"] = str(workspace.root.resolve())
    if table := given.get("table"):
        paths = table if isinstance(table, list) else [table]
        given["table"] = [str(Path(path).expanduser().resolve()) for path in paths]
    found = explore(**given)
    if not found.tasks:
        raise RadarError(found.outcome.headline)
    notebook = parameterize_notebook(load_notebook_node(str(workspace.notebook(NOTEBOOK))), given)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    path = workspace.outputs / f"{found.outcome.report}.ipynb"
    write_atomically(path, nbformat.writes(notebook))  # type: ignore[no-untyped-call]
    return path


def lab_command(notebook: Path, *, browser: bool, port: int | None) -> list[str]:
    """JupyterLab, without its look-ups of news, updates and extensions."""
    return [
        *(sys.executable, "-m", "jupyterlab", str(notebook), "--ServerApp.root_dir=."),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        *([] if browser else ["--no-browser"]),
        *([f"--port={port}"] if port else []),
    ]
