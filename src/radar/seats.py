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
    effective: dt.date
    reason: str
    provisional: bool
    seats: tuple[Seat, ...]
