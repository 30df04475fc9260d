"""One cap for a whole run, whichever jobs and notebooks do the spending."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

# The budgets in force. They are in the environment so that a notebook's kernel inherits them.
_IN_FORCE = "RADAR_BUDGETS"


@dataclass
class Budget:
    """A cap in dollars, or None, and a file with a line for each amount that may be billed."""

    cap: float | None
    ledger: Path
    _closed_at: float | None = None

    @property
    def spent(self) -> float:
        """All that may be billed so far, timeouts and replies without token counts included."""
        if self._closed_at is not None:
            return self._closed_at
        return sum(map(float, self.ledger.read_text().split()))

    @property
    def left(self) -> float | None:
        return None if self.cap is None else max(0.0, self.cap - self.spent)


@contextmanager
def budget(max_cost: float | None) -> Iterator[Budget]:
    """Hold every `ask` in the block, in this process or one that it starts, to one cap.

    Blocks nest, and the tightest cap wins. None caps nothing, and still counts.
    """
    outer = os.environ.get(_IN_FORCE, "[]")
    with tempfile.TemporaryDirectory(prefix="radar-budget-") as folder:
        opened = Budget(max_cost, Path(folder, "ledger"))
        opened.ledger.touch()
        os.environ[_IN_FORCE] = json.dumps([*json.loads(outer), [max_cost, str(opened.ledger)]])
        try:
            yield opened
        finally:
            os.environ[_IN_FORCE] = outer
            opened._closed_at = opened.spent


def left(max_cost: float | None = None) -> float | None:
    """What `max_cost` and the budgets in force still allow; None if nothing caps the run."""
    limits = [max_cost, *(opened.left for opened in _in_force())]
    return min((limit for limit in limits if limit is not None), default=None)


def charge(dollars: float) -> None:
    for opened in _in_force() if dollars else ():
        with suppress(FileNotFoundError), opened.ledger.open("a") as ledger:
            ledger.write(f"{dollars!r}\n")


def _in_force() -> list[Budget]:
    """A process that outlives the block which started it is no longer bound by that block."""
    listed = json.loads(os.environ.get(_IN_FORCE, "[]"))
    return [Budget(cap, Path(ledger)) for cap, ledger in listed if Path(ledger).exists()]
