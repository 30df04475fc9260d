"""One progress bar for a terminal, a notebook and a scheduler's log."""

import os
import sys
from collections.abc import Collection, Iterator
from typing import NoReturn, TypeVar

from tqdm import tqdm

# Set in a notebook's kernel whose standard error goes to a log.
LOGGED = "RADAR_LOGGED"

T = TypeVar("T")


def tracked(label: str, things: Collection[T], unit: str) -> Iterator[T]:
    """The things in turn, under a bar."""
    with progress(label, len(things), unit) as bar:
        for thing in things:
            yield thing
            bar.update()


def progress(label: str, total: int | None, unit: str) -> "tqdm[NoReturn]":
    """A bar on standard error that appears only when the work is slow enough to need one."""
    in_a_cell = "ipykernel" in sys.modules and LOGGED not in os.environ
    watched = in_a_cell or sys.stderr.isatty()
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        leave=in_a_cell,  # A wiped bar would stay there as an empty red box.
        delay=1 if watched else 10,
        mininterval=0.25 if watched else 10,
    )
