"""Who sat on the panel, and from when."""

import datetime as dt
from dataclasses import dataclass


@dataclass(frozen=True)
class Seat:
    """One version of one judge."""

    id: int
    name: str
    version: str
    mode: str
    model: str | None
    lab: str | None


@dataclass(frozen=True)
class Snapshot:
    """The panel from `effective` on. `by_watch`: the watch made this change, not an operator."""

    effective: dt.date
    reason: str
    provisional: bool
    seats: tuple[Seat, ...]
    by_watch: bool = False
