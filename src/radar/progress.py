"""One progress bar for a terminal, a notebook and a scheduler's log."""

import os
import sys
from typing import NoReturn

from tqdm import tqdm

# Set in a notebook's kernel whose standard error goes to a log.
LOGGED = "RADAR_LOGGED"


def progress(label: str, total: int | None, unit: str) -> "tqdm[NoReturn]":
    """A bar on standard error that appears only when the work is slow enough to need one."""
    watched = sys.stderr.isatty() or ("ipykernel" in sys.modules and LOGGED not in os.environ)
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        leave=False,
        delay=1 if watched else 10,
        mininterval=0.25 if watched else 10,
    )
