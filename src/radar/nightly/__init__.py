"""The one command that a scheduler runs: every job in turn, an index page, and a message."""
