"""The live prompt: its record in the store, the file that applications read, and rolling back."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radar.errors import RadarError, nearest
from radar.outcome import Outcome
from radar.saving import write_atomically
from radar.store import Store, evolve
from radar.store.evolve import Deployment
from radar.workspace import Workspace


def live_file(name: str) -> Path:
    """Relative to the workspace."""
    return Path("outputs", "prompts", f"{name}.txt")


def lineage(history: Sequence[Deployment]) -> list[Deployment]:
    """The user's own prompt, then each win that has not been rolled back. The last is live."""
    undone = {change.round for change in history if change.action == "rollback"}
    start = [change for change in history if change.action == "start"][-1:]
    return start + [c for c in history if c.action == "deploy" and c.round not in undone]


def rolled_back(history: Sequence[Deployment]) -> list[str]:
    standing = lineage(history)
    return [c.prompt for c in history if c.action == "deploy" and c not in standing]


def publish(home: Workspace, store: Store, name: str) -> bool:
    """Bring the file up to the record, which is written first; say whether it was behind."""
    path, history = home.root / live_file(name), evolve.deployments(store, name)
    found = path.read_bytes().decode(errors="replace") if path.exists() else None
    if found is not None and found not in (change.prompt for change in history):
        raise RadarError(
            f"{path} holds a prompt that is not in the store's record, and radar will not write "
            "over it. Move the file away; to have its text tested, put it in the prompt file that "
            "params/evolve.yaml names."
        )
    if not history or found == history[-1].prompt:
        return False
    write_atomically(path, history[-1].prompt)
    return found is not None


@dataclass(frozen=True)
class RolledBack:
    name: str
    undone: int | None
    live: Deployment

    @property
    def outcome(self) -> Outcome:
        whose = f"round {self.live.round}'s prompt" if self.live.round else "your own prompt"
        headline = f"Rolled back round {self.undone}: {live_file(self.name)} holds {whose} again."
        return Outcome("Rollback", headline, "")

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "undone_round": self.undone, "prompt": self.live.prompt}


def rollback(name: str, workspace: str | Path = ".") -> RolledBack:
    """Make the prompt before the live one live again. The loop never redeploys the one undone."""
    home = Workspace(workspace)
    with home.store(create=False) as store:
        if name not in (known := evolve.names(store)):
            raise RadarError(f"No live prompt is named '{name}'. {nearest(name, known)}")
        with home.lock("evolve"):
            history = evolve.deployments(store, name)
            # A rollback that died before writing the file is finished, and not done a second time.
            if publish(home, store, name) and history[-1].action == "rollback":
                return RolledBack(name, history[-1].round, lineage(history)[-1])
            *before, last = lineage(history)
            if not before:
                raise RadarError(f"Nothing to roll back: '{name}' is at your own first prompt.")
            store.insert(
                "deployments",
                name=name,
                date=dt.date.today().isoformat(),
                action="rollback",
                prompt=before[-1].prompt,
                round_id=last.round_id,
            )
            publish(home, store, name)
    return RolledBack(name, last.round, before[-1])
