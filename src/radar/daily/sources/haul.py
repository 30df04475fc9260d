"""What a source gave: its entries, and what was lost on the way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from radar.daily.snapshot import Entry
from radar.daily.sources.web import Failure

MAX_ENTRIES = 5_000


@dataclass
class Haul:
    """What a source gave. `damage` is a code and a sentence, if some of it was lost."""

    entries: list[Entry] = field(default_factory=list)
    damage: tuple[str, str] | None = None

    def __add__(self, other: "Haul") -> "Haul":
        return Haul(self.entries + other.entries, self.damage or other.damage)


def gather(records: Iterable[Any], read: Callable[[Any], Entry | None]) -> Haul:
    """One bad entry costs only itself."""
    haul, bad = Haul(), 0
    for n, record in enumerate(records):
        if n == MAX_ENTRIES:
            haul.damage = "too_many_entries", f"only the first {MAX_ENTRIES:,} entries were read"
            break
        try:
            if entry := read(record):
                entry.snapshot()
                haul.entries.append(entry)
        except (AttributeError, LookupError, TypeError, ValueError, AssertionError):
            bad += 1
    if bad and not haul.entries:
        raise Failure("bad_entries", "no entry could be read; check the source's kind")
    if bad:
        haul.damage = haul.damage or ("bad_entries", f"{bad:,} of its entries could not be read")
    return haul
