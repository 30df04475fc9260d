"""How long a user waits."""

import statistics
import tempfile
from collections.abc import Iterator

from benchmarks.measure import python


def rows() -> Iterator[tuple[str, str, str]]:
    for label, arguments, target in (
        ("`radar --help`", ("-m", "radar", "--help"), "under 0.5 s"),
        ("`import radar`", ("-c", "import radar"), "under 1 s"),
    ):
        yield label, f"{statistics.median(python(*arguments).wall for _ in range(5)):.2f} s", target
    with tempfile.TemporaryDirectory() as folder:
        demo = python("-m", "radar", "demo", cwd=folder)
    yield "`radar demo`", f"{demo.wall:.0f} s", "under 90 s"
