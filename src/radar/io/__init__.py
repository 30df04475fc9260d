"""Reading the tables that users bring, and writing those that they take away."""

from radar.io.reading import Reading, read, read_outputs

__all__ = ["Reading", "read", "read_outputs"]
