"""Storing a label that a person gives in the explorer."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

from radar.evidence import Evidence
from radar.io.names import IDS, TEXTS
from radar.jobs.importing import import_tables
from radar.store import gradings, imports
from radar.workspace import Workspace


@dataclass(frozen=True)
class Label:
    judge: str
    score: float
    reason: str | None


def on_stored(workspace: Workspace, verdict: dict[str, Any], label: Label) -> None:
    """Label the stored output that `verdict` is about, under the same rubric."""
    with workspace.store() as store, store.transaction():
        gradings.add_grading(
            store,
            task_id=imports.task_of(store, verdict["row"])["id"],
            output_id=verdict["output_id"],
            judge_id=gradings.judge_id(store, label.judge, "human", "human", None, None),
            judge_mode="human",
            date=dt.date.today().isoformat(),
            route="picked",
            purpose="live",
            score=label.score,
            reason=label.reason,
        )


def on_file(workspace: Workspace, file: Evidence, verdict: dict[str, Any], label: Label) -> None:
    """Label an output of a file. Importing the file, before or after, finds the same output."""
    row = {name: verdict[name] for name in (*IDS, "cluster", "model_lab")} | vars(label)
    row |= {"route": "picked", "date": dt.date.today(), "scale": str(file.tasks[row["task"]].scale)}
    if texts := file.texts([verdict["output_id"]]).select(TEXTS).to_dicts():
        row |= texts[0]
    elif verdict["date"]:
        row["output_key"] = f"d{verdict['date']}"
    import_tables([row], labelled_as="human", workspace=workspace.root, repeat=True)
