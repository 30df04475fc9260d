"""Hashes that are the same on every machine and in every release: stored ids depend on them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def digest(*parts: object) -> str:
    """The SHA-256 of JSON values, in hexadecimal."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def version(label: str, *parts: object) -> str:
    """A readable label plus a hash of all that shapes a verdict."""
    return f"{label}-{digest(*parts)[:8]}"


def draw(*parts: object) -> float:
    """A number in [0, 1) that looks random but depends only on `parts`."""
    return int(digest(*parts)[:13], 16) / 16**13


def input_hash(text: str) -> str | None:
    """Equal for inputs that differ only in white space, as one saved in two formats may."""
    words = " ".join(text.split())
    return hashlib.sha256(words.encode()).hexdigest()[:16] if words else None


def text_hash(row: Mapping[str, Any]) -> str:
    """Covers all that a judge is shown, so a changed context is another text too."""
    parts = ("input", "output", "context", "reference")
    return digest(*(row.get(name) or None for name in parts))[:32]
