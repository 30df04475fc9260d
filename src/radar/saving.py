"""Writing a file so that nothing is lost, and no secret is in it."""

import os
from pathlib import Path

from radar.secrets import scrub


def write_atomically(path: Path, text: str) -> None:
    """Replace a file so that a reader, or a crash, meets either the old text or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as stream:
            stream.write(scrub(text))
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
