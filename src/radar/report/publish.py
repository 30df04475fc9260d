"""Running a notebook with papermill, and publishing it under `outputs/`."""

import ast
import asyncio
import builtins
import dataclasses
import json
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from radar.errors import RadarError, StoreError, explain_os_error, nearest
from radar.outcome import LOGGED, Outcome
from radar.params import read_yaml
from radar.report import index
from radar.report.page import notebook_parts, page
from radar.secrets import write_atomically
from radar.workspace import Workspace, read_notebook, shipped


def parameters(
    workspace: Workspace, name: str, options: Mapping[str, object], *, as_json: bool = False
) -> dict[str, Any]:
    """The values of `params/<name>.yaml`, if there is one, under the options that are not None."""
    path = workspace.params / f"{name}.yaml"
    given = read_yaml(path) if path.exists() else {}
    notebook = shipped("notebooks") / f"{name}.ipynb" if as_json else workspace.notebook(name)
    # papermill only warns of a misspelled parameter.
    valid = [
        target.id
        for cell in read_notebook(notebook)["cells"]
        if "parameters" in cell["metadata"].get("tags", ())
        for target in ast.walk(ast.parse("".join(cell["source"])))
        if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store)
    ]
    for key in given:
        if key not in valid:
            raise RadarError(f"{path}: unknown key '{key}'. {nearest(str(key), valid)}")
    # A command works on its own folder, wherever the file points a plain papermill run.
    layers = (given, options, {"workspace": str(workspace.root)})
    return {key: value for layer in layers for key, value in layer.items() if value is not None}


def publish(
    workspace: Workspace, name: str, parameters: Mapping[str, object], folder: str | None = None
) -> Outcome:
    """Execute a notebook; write it and its HTML where its outcome says, or else in `folder`."""
    path = workspace.notebook(name)
    with suppress(RadarError):
        workspace.models()  # This process writes the report, so it must know the secrets too.
    notebook = _execute(path, json.loads(json.dumps(parameters, default=str)))
    outputs = (output for cell in notebook["cells"] for output in cell.get("outputs", ()))
    told = [found for output in outputs if (found := output.get("metadata", {}).get("radar"))]
    if not told:
        raise RadarError(f"{path} shows no result. Delete it to use radar's own copy.")
    outcome = Outcome(**told[0])
    if folder:
        outcome = dataclasses.replace(outcome, report=f"{folder}/{Path(outcome.report).name}")
    home = "../" * outcome.report.count("/") + "index.html"
    html = page(outcome.title, notebook_parts(notebook["cells"]), home)
    write_atomically(workspace.outputs / f"{outcome.report}.ipynb", json.dumps(notebook, indent=1))
    write_atomically(workspace.outputs / f"{outcome.report}.html", html)
    index.record(workspace, outcome)
    return outcome


def _execute(path: Path, parameters: dict[str, Any]) -> dict[str, Any]:
    import nbformat
    import papermill
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from jupyter_core.utils import run_sync

    source = nbformat.reads(json.dumps(read_notebook(path)), as_version=4)  # type: ignore[no-untyped-call]
    # With no folders to search, "python3" is this interpreter, whatever kernels the user has.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    # A cell's error reaches papermill. The kernel's own log only complains of being stopped.
    kernel.kernel_spec.argv.append("--IPKernelApp.log_level=CRITICAL")  # type: ignore[union-attr]
    if not sys.stderr.isatty():
        kernel.kernel_spec.env[LOGGED] = "1"  # type: ignore[union-attr]
    with tempfile.TemporaryDirectory(prefix="radar-") as sockets:
        if os.name == "posix":
            kernel.transport, kernel.ip = "ipc", f"{sockets}/kernel"
        try:
            notebook: dict[str, Any] = papermill.execute_notebook(
                source,
                None,
                parameters,
                kernel_name="python3",
                progress_bar=False,
                stderr_file=sys.stderr,
                km=kernel,
            )
        except papermill.PapermillExecutionError as error:
            for kind in (RadarError, StoreError):
                if error.ename == kind.__name__:
                    raise kind(error.evalue) from None
            if issubclass(getattr(builtins, error.ename, Exception), OSError):
                raise RadarError(explain_os_error(error.evalue)) from None
            raise
        finally:
            run_sync(_stop)(kernel)
    return notebook


async def _stop(kernel: Any) -> None:
    """After Ctrl-C, papermill's tasks are still waiting, and would report the kernel as dead."""
    waiting = asyncio.all_tasks() - {asyncio.current_task()}
    for task in waiting:
        task.cancel()
    await asyncio.gather(*waiting, return_exceptions=True)
    if kernel.has_kernel:
        await kernel.shutdown_kernel()
