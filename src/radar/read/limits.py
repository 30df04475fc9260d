"""How large a table may be, on disk and once it is unpacked."""

from radar.errors import RadarError

MAX_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
# A file under 5 MB may take 650 MB, which leaves room under 1 GB for Python and its libraries. A
# larger one may take 1,000 times its size, as a Parquet file of bare scores does.
_SMALL, _ALLOWED, _GROWTH = 5_000_000, 650_000_000, 1_000
# Measured peaks, in bytes, on the way from a file to its evidence. A narrow row gains columns.
_ROW, _CELL, _CHARACTER = 300, 44, 3


def check_memory(needed: int, size: int) -> None:
    """Refuse a file of `size` bytes that would take far more."""
    if needed > (_ALLOWED if size < _SMALL else _GROWTH * size):
        raise RadarError(
            f"unpacked, its {size:,} bytes would take about {needed / 1e9:.1f} GB of memory. Leave "
            "out what radar does not need, or split it. In Python, you can pass it as a frame."
        )


def check_table(rows: int, columns: int, size: int, characters: int = 0) -> None:
    """Refuse a table that is too large, before it is built."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{MAX_COLUMNS:,} columns"
        raise RadarError(f"it has over {limit}, the limit for a table. Split it.")
    check_memory(rows * max(_ROW, columns * _CELL) + characters * _CHARACTER, size)
