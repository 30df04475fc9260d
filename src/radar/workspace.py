"""A workspace is a folder with `params/`, `notebooks/` and `outputs/`."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from radar.errors import RadarError, nearest
from radar.evidence import Evidence
from radar.models import Model, Models
from radar.store import Store
from radar.store.evidence import load
from radar.tasks import Task, Tasks


def shipped(folder: str) -> Path:
    """The package's own `notebooks` or `params`: inside a wheel, or beside an editable install."""
    package = Path(__file__).parent
    packed = package / "shipped" / folder
    return packed if packed.is_dir() else package.parents[1] / folder


def write_atomically(path: Path, text: str) -> None:
    """Replace a file so that a reader, or a crash, meets either the old text or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Workspace:
    """Reads each parameter file only when asked, so a job needs only the files that it uses."""

    def __init__(self, root: str | Path = ".") -> None:
        self.root = Path(root)
        self.params = self.root / "params"
        self.outputs = self.root / "outputs"
        self.store_path = self.outputs / "radar.sqlite"

    def models(self) -> dict[str, Model]:
        path = self.params / "models.yaml"
        return {model.name: model for model in Models.load(path).models} if path.exists() else {}

    def model(self, name: str) -> Model:
        models = self.models()
        if name not in models:
            raise RadarError(
                f"No model named '{name}' in params/models.yaml. {nearest(name, models)}"
            )
        return models[name]

    def tasks(self) -> dict[str, Task]:
        path = self.params / "tasks.yaml"
        return Tasks.load(path).tasks if path.exists() else {}

    def notebook(self, name: str) -> Path:
        """The workspace's own copy of a notebook, or else the package's."""
        own = self.root / "notebooks" / f"{name}.ipynb"
        return own if own.exists() else shipped("notebooks") / own.name

    def store(self, *, create: bool = True) -> Store:
        """The store. With `create=False`, a missing one reads as empty and stays missing."""
        return Store(self.store_path if create or self.store_path.exists() else None)

    def evidence(self, purposes: Sequence[str] = ("live", "shadow")) -> Evidence:
        """The stored verdicts of these purposes, under each task's current rubric."""
        with self.store(create=False) as store:
            return load(store, self.tasks(), self.models(), purposes)

    @contextmanager
    def lock(self, job: str) -> Iterator[None]:
        """Refuse to run `job` twice at once, which would pay for the same calls twice."""
        from filelock import FileLock, Timeout

        self.outputs.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.outputs / f".{job}.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise RadarError(
                f"Another `radar {job}` is running in this workspace, so this one did nothing."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def init(self) -> list[Path]:
        """Add the shipped notebooks and parameter files that are missing; return them."""
        added = []
        for folder, pattern in (("params", "*.yaml"), ("notebooks", "*.ipynb")):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
            for source in sorted(shipped(folder).glob(pattern)):
                target = self.root / folder / source.name
                if not target.exists():
                    added.append(Path(shutil.copyfile(source, target)))
        self.outputs.mkdir(exist_ok=True)
        if not (ignore := self.root / ".gitignore").exists():
            ignore.write_text("/outputs/\n.ipynb_checkpoints/\n")
        return added
