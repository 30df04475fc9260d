"""Each part of the demo is built once for a version of radar, and copied for each use."""

import atexit
import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from radar.workspace import Workspace

PACKAGE = Path(__file__).parents[1]


def copy_of(name: str, build: Callable[[Workspace], None]) -> Path:
    """A fresh copy of what `build` makes, in a folder that is removed when Python exits."""
    root = Path(tempfile.mkdtemp(prefix="radar-demo-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    cache = platformdirs.user_cache_path("radar") / "demo"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        lock = FileLock(cache / f"{name}.lock").acquire()
    except OSError:  # With no cache to write, it is built each time.
        build(Workspace(root))
        return root
    with lock:
        built = cache / f"{name}-{_version()}"
        if built.exists():
            return Path(shutil.copytree(built, root, dirs_exist_ok=True))
        build(Workspace(root))
        with contextlib.suppress(OSError):
            for outdated in cache.glob(f"{name}-*"):
                shutil.rmtree(outdated)
            Path(shutil.copytree(root, cache / f"{name}-draft")).rename(built)
    return root


def _version() -> str:
    """A digest of the code, since any of it may shape the demo."""
    sources = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".sql", ".yaml"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
