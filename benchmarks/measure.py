"""Measuring a command in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Measured:
    wall: float
    #: The peak of the largest process, in MB.
    memory: float
    out: str


def python(*arguments: object, cwd: Path | str = ROOT, codes: tuple[int, ...] = (0,)) -> Measured:
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TQDM_DISABLE": "1"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if process.returncode not in codes:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{errors.read()}")
        per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
        return Measured(wall, usage.ru_maxrss / per_megabyte, out.read())
