"""Verdicts as frames: what a file or the store gives, and what every analysis takes."""

from radar.evidence.columns import (
    CHANGES,
    COMPARISONS,
    GRADINGS,
    HUMAN,
    JUDGED,
    KEYS,
    LABEL,
    LIVE,
    PICKED,
    REASONS,
    SCORED,
    TEXTS,
    current,
    lab_of,
    rater,
    same_model,
    written_id,
)
from radar.evidence.frames import Evidence, Lookup

__all__ = [
    "CHANGES",
    "COMPARISONS",
    "GRADINGS",
    "HUMAN",
    "JUDGED",
    "KEYS",
    "LABEL",
    "LIVE",
    "PICKED",
    "REASONS",
    "SCORED",
    "TEXTS",
    "Evidence",
    "Lookup",
    "current",
    "lab_of",
    "rater",
    "same_model",
    "written_id",
]
