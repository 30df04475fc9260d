"""How large a table may be, on disk and once it is unpacked."""

from radar.errors import RadarError

MAX_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
# A file may take 120 times its size in memory, and a small one 600 MB. With what Python and its
# libraries take, a file of 5 MB then stays under 1 GB.
_GROWTH, _SMALL = 120, 5_000_000
# Measured peaks, in bytes: a text cell is a 16-byte view, and is copied once while it is read.
_CELL, _CHARACTER = 32, 3


def check_memory(needed: int, size: int) -> None:
    """Refuse a file of `size` bytes that would take far more."""
    if needed > _GROWTH * max(size, _SMALL):
        raise RadarError(
            f"its {size / 1e6:.1f} MB would take about {needed / 1e9:.1f} GB of memory. Leave out "
            "what radar does not need, or split it. In Python, you can pass it as a frame."
        )


def check_table(rows: int, columns: int, size: int, characters: int = 0) -> None:
    """Refuse a table that is too large, before it is built."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{MAX_COLUMNS:,} columns"
        raise RadarError(f"it has over {limit}, the limit for a table. Split it.")
    check_memory(rows * columns * _CELL + characters * _CHARACTER, size)
