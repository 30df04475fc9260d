"""Reading the tables that users bring, and writing those that they take away."""

from radar.tables.reading import read, read_outputs

__all__ = ["read", "read_outputs"]
