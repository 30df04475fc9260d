"""The SQLite record of a workspace. This package holds all of radar's SQL."""

from radar.store.database import Store

__all__ = ["Store"]
