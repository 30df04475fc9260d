"""Grading with a panel: its seats, its prompts, and who grades what."""
