"""The live prompt: its record in the store, the file that applications read, and rolling back."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from radar.errors import RadarError, nearest
from radar.evolve import records as evolve
from radar.evolve.records import Action, Deployment
from radar.outcome import Outcome
from radar.params import checked
from radar.report import index
from radar.result import Result, hidden
from radar.secrets import write_atomically
from radar.store import Store
from radar.workspace import Workspace


def live_file(name: str) -> Path:
    """Relative to the workspace."""
    return Path("outputs", "prompts", f"{name}.txt")


def lineage(history: Sequence[Deployment]) -> list[Deployment]:
    """The user's own prompt, then each win that has not been rolled back. The last is live."""
    undone = {change.round for change in history if change.action == Action.ROLLBACK}
    start = [change for change in history if change.action == Action.START][-1:]
    return start + [c for c in history if c.action == Action.DEPLOY and c.round not in undone]


def rolled_back(history: Sequence[Deployment]) -> list[str]:
    standing = lineage(history)
    return [c.prompt for c in history if c.action == Action.DEPLOY and c not in standing]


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


@dataclass(frozen=True, repr=False, kw_only=True)
class RolledBack(Result):
    """`prompt` is live again."""

    name: str
    undone_round: int | None
    prompt: str
    live_round: int | None = hidden()

    @property
    def outcome(self) -> Outcome:
        whose = f"round {self.live_round}'s prompt" if self.live_round else "your own prompt"
        told = f"Rolled back round {self.undone_round}: {live_file(self.name)} holds {whose} again."
        return Outcome("Rollback", told, "")


@checked
def rollback(name: str, workspace: str | Path | None = None) -> RolledBack:
    """Make the prompt before the live one live again. The loop never redeploys the one undone.

    `name` is the one in `params/evolve.yaml`.
    """
    home = Workspace(workspace)
    with home.store(create=False) as store:
        if name not in (known := evolve.names(store)):
            raise RadarError(f"No live prompt is named '{name}'. {nearest(name, known)}")
        with home.lock("evolve"):
            history = evolve.deployments(store, name)
            # A rollback that died before writing the file is finished, and not done a second time.
            if not (publish(home, store, name) and history[-1].action == Action.ROLLBACK):
                *before, last = lineage(history)
                if not before:
                    raise RadarError(f"Nothing to roll back: '{name}' is at your own first prompt.")
                today, prompt = dt.date.today(), before[-1].prompt
                evolve.add_deployment(store, name, today, Action.ROLLBACK, prompt, last.round_id)
                publish(home, store, name)
                history = evolve.deployments(store, name)
    now = lineage(history)[-1]
    undone = history[-1].round
    result = RolledBack(name=name, undone_round=undone, prompt=now.prompt, live_round=now.round)
    index.outdate(home, "evolution", result.outcome.headline)
    return result
