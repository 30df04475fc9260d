"""A workspace is a folder with `params/`, `notebooks/` and `outputs/`."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from radar.errors import OUTDATED, RadarError, nearest
from radar.evidence import Evidence
from radar.evidence.tasks import Task, Tasks
from radar.models import Model, Models
from radar.store import Store
from radar.store.evidence import load


def shipped(folder: str) -> Path:
    """The package's own `notebooks` or `params`: inside a wheel, or beside an editable install."""
    package = Path(__file__).parent
    packed = package / "shipped" / folder
    return packed if packed.is_dir() else package.parents[1] / folder


def read_notebook(path: Path) -> dict[str, Any]:
    try:
        notebook: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise RadarError(f"{path} is not a notebook ({error}). Delete it to use radar's.") from None
    return notebook


def _outdated(own: Path) -> bool:
    """A notebook's metadata gives its format, which rises when the calls in its cells change."""
    paths = own, shipped("notebooks") / own.name
    if not all(path.exists() for path in paths):
        return False
    mine, theirs = (read_notebook(path).get("metadata", {}).get("radar") for path in paths)
    return bool(mine != theirs)


def _nearest_workspace() -> Path:
    """The current folder, unless it is no workspace and lies inside one."""
    here = Path.cwd()
    if not (here / "params").is_dir():
        for depth, folder in enumerate((here, *here.parents)):
            if any(
                (folder / mark).is_file() for mark in ("outputs/radar.sqlite", "params/tasks.yaml")
            ):
                return Path(*[".."] * depth)
    return Path()


class Workspace:
    """A team's parameter files, notebooks and store.

    By default it is the current folder, or the nearest workspace above it. Each parameter file is
    read only when asked for, so a job needs only the files that it uses.
    """

    def __init__(self, root: str | Path | None = None) -> None:
        given = Path(root or ".").expanduser()
        self.root = _nearest_workspace() if given == Path() else given
        if not self.root.is_dir():
            raise RadarError(
                f"The workspace {given} is not a folder. Check its spelling, or make it with "
                "`radar init`."
            )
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
        if _outdated(own):
            raise RadarError(f"{own} {OUTDATED}")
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


def init(folder: str | Path = ".") -> list[Path]:
    """Make a workspace in `folder`, and return the files added. Files already there stay."""
    root = Path(folder).expanduser().absolute()
    root.mkdir(parents=True, exist_ok=True)
    return Workspace(root).init()


def upgrade(workspace: str | Path | None = None) -> dict[Path, Path]:
    """Replace the notebooks that another release wrote; return where each old one is kept."""
    home, kept = Workspace(workspace), {}
    if not (home.root / "notebooks").is_dir():
        raise RadarError("There are no notebooks here to upgrade. Run this in a workspace.")
    for own in filter(_outdated, sorted((home.root / "notebooks").glob("*.ipynb"))):
        names = (own.with_suffix(f".old-{n}.ipynb") for n in count(1))
        kept[own] = own.rename(next(name for name in names if not name.exists()))
    home.init()
    return kept
