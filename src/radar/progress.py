"""One progress bar for a terminal, a notebook and a scheduler's log."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress(label: str, total: int | None, unit: str) -> "tqdm[NoReturn]":
    """A bar on standard error that appears only when the work is slow enough to need one."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        leave=False,
        delay=1 if watched else 10,
        mininterval=0.25 if watched else 10,
    )
