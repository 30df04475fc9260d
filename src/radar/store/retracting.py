"""Taking a file's rows out of every count, and bringing them back. Nothing is deleted."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from radar.outcome import Outcome, count, listing
from radar.params import checked
from radar.read.overlap import Names, each, find
from radar.result import Result
from radar.store import batches
from radar.workspace import Workspace


@dataclass(frozen=True, repr=False, kw_only=True)
class Retracted(Result):
    """The `batches` that changed, and how many live verdicts stopped or began to count."""

    files: list[str]
    undo: bool
    batches: list[int]
    removed: int
    restored: int
    #: How many of those that left, or with `undo` came back, are people's labels.
    labels: int
    #: The watch's anchors that left with the files.
    anchors: int

    @property
    def outcome(self) -> Outcome:
        files = listing(self.files)
        removed, restored = (count(n, "verdict") for n in (self.removed, self.restored))
        if self.labels:
            others = (self.restored if self.undo else self.removed) - self.labels
            parts = [count(others, "verdict")] if others else []
            both = listing([*parts, f"{count(self.labels, 'label')} by people"])
            removed, restored = (removed, both) if self.undo else (both, restored)
        if not self.batches:
            headline = (
                f"Nothing changed: {files} {'is not' if self.undo else 'is already'} retracted."
            )
        elif self.undo:
            headline = f"Brought back {files}, with {restored}."
            headline += f" That replaces {removed}." if self.removed else ""
        else:
            headline = f"Retracted {files}, and set aside {removed}."
            headline += f" That restores {restored} that it had replaced." if self.restored else ""
            headline += " `radar retract --undo` with the same name reverses this."
        lost = (
            f"The watch loses {count(self.anchors, 'anchor')} with their baselines, and sees less "
            "until it has new ones."
        )
        return Outcome("Retraction", headline, "", (lost,) if self.anchors else ())


@checked
def retract(files: Names, *, undo: bool = False, workspace: str | Path | None = None) -> Retracted:
    """Have every version of these imported or graded files count nowhere, or `undo` that.

    A file is named by its path, or as `radar.export("batches")` names it, and need not exist.
    What it had replaced counts again, and a row that another file holds too stays.
    """
    home = Workspace(workspace)
    with home.store(create=False) as store, store.transaction():
        history, before = batches.history(store), batches.live_aside(store)
        found = [find(history, name, home.root) for name in each(files)]
        # An undo reverses each file's last retraction, and leaves any earlier one.
        last = pl.col("retracted") == pl.max("retracted")
        wanted = last if undo else pl.col("retracted").is_null()
        ids = sorted({batch for one in found for batch in one.filter(wanted)["import_id"]})
        anchors = batches.anchors_aside(store)
        batches.retract(store, ids, undo=undo)
        anchors = max(batches.anchors_aside(store) - anchors, 0)
        after = batches.live_aside(store)
    left, back = (
        after.join(before, after.columns, "anti"),
        before.join(after, after.columns, "anti"),
    )
    return Retracted(
        files=list(dict.fromkeys(one["name"][-1] for one in found)),
        undo=undo,
        batches=ids,
        anchors=anchors,
        removed=left.height,
        restored=back.height,
        labels=int((back if undo else left)["label"].sum()),
    )
