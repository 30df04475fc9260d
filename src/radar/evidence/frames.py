"""`Evidence`, held whole or loaded task by task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from radar.evidence.columns import (
    CHANGES,
    COMPARISONS,
    GRADINGS,
    HUMAN,
    JUDGED,
    KEYS,
    REASONS,
    TEXTS,
)
from radar.evidence.filters import meeting
from radar.evidence.items import Pooled, Split, merged, pooled
from radar.evidence.tasks import Task
from radar.outcome import count, listing, report_name
from radar.seats import Snapshot

Lookup = Callable[[Sequence[int]], pl.DataFrame]


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """The verdicts of some files or of a store, with their scales, texts and zero point.

    `gradings` and `comparisons` are polars frames with one row an attempt. `radar.read` and
    `Workspace.evidence` make one, and every analysis takes it in place of a table.
    """

    source: str
    gradings: pl.DataFrame = field(default_factory=GRADINGS.to_frame)
    comparisons: pl.DataFrame = field(default_factory=COMPARISONS.to_frame)
    tasks: Mapping[str, Task] = field(default_factory=dict)
    #: Per task, the raters whose mean is the zero point; all of them where a task is absent.
    zero: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: How the data was read, and what was left out, in sentences.
    notes: Sequence[str] = ()

    # Texts are large, so they are looked up on demand. What has none is absent.
    #: Output ids to a TEXTS frame.
    texts: Lookup = lambda ids: TEXTS.to_frame()
    #: Rows of `gradings`, and of `comparisons`, to a REASONS frame.
    reasons: Lookup = lambda rows: REASONS.to_frame()
    pair_reasons: Lookup = lambda rows: REASONS.to_frame()
    #: Output ids to a KEYS frame: the columns with which a label meets its output again.
    keys: Lookup = lambda ids: KEYS.to_frame()

    #: The same evidence before any filter, which sets the zero point. None if it is unfiltered.
    whole: "Evidence | None" = None
    #: The users' own columns, such as `category`, which follow radar's in both frames.
    extras: Sequence[str] = ()
    #: The files that were read; none for the store or a frame.
    files: Sequence[Path] = ()
    #: Whether it comes from a workspace's store.
    stored: bool = False
    #: The store's panels, oldest first, and a CHANGES frame.
    panels: Sequence[Snapshot] = ()
    changes: pl.DataFrame = field(default_factory=CHANGES.to_frame)

    @property
    def task_names(self) -> list[str]:
        """The tasks that have gradings or comparisons."""
        return sorted({*self.gradings["task"].unique(), *self.comparisons["task"].unique()})

    @property
    def simulated(self) -> bool:
        """Whether a simulated judge gave any of the verdicts."""
        frames = self.gradings, self.comparisons
        return any((rows["judge_mode"] == "simulated").any() for rows in frames)

    def report_name(self, notebook: str) -> str:
        """What this notebook's report on it is called."""
        return report_name(notebook, *(path.stem for path in self.files[:1]))

    def only(self, task: str) -> "Evidence":
        """One task's evidence. Going task by task keeps a large store out of memory."""
        frames = self.gradings, self.comparisons
        gradings, comparisons = (rows.filter(task=task) for rows in frames)
        whole = self.whole and self.whole.only(task)
        return replace(self, gradings=gradings, comparisons=comparisons, whole=whole)

    def filter(self, *predicates: pl.Expr | str, **equal: object) -> "Evidence":
        """The verdicts that meet every condition, with the same scales, texts and zero point.

        A condition is a polars expression, SQL such as `"category = 'math'"`, or `column=value`.
        One on a column that only gradings or only comparisons have leaves the others as they are.
        On comparisons, `model` means both models, or either if no pair passes on both sides.
        """
        conditions = [*predicates, *(pl.col(name) == pl.lit(v) for name, v in equal.items())]

        def narrowed(part: Evidence) -> Evidence:
            gradings, comparisons = meeting(conditions, part.gradings, part.comparisons)
            kept = replace(
                part, gradings=gradings, comparisons=comparisons, whole=part.whole or part
            )
            notes = [note for note in part.notes if not isinstance(note, Pooled)]
            if len(notes) < len(part.notes):
                notes += pooled(gradings, comparisons, part.extras)
            if (had := part.gradings.filter(HUMAN).height) and not gradings.filter(HUMAN).height:
                lost = f"The filter leaves out all of {count(had, 'label')}. To keep them, add"
                notes += [f"{lost} \"OR judge_mode = 'human'\"."] if len(gradings) else []
            gone = tuple(f"{name}: " for name in set(part.task_names) - set(kept.task_names))
            return replace(kept, notes=[note for note in notes if not note.startswith(gone)])

        return self.each(narrowed, narrows=True)

    def same_items(self) -> "Evidence":
        """Take each item id for one item whatever its input, as when arms hold their own prompt."""

        def paired(part: Evidence) -> Evidence:
            notes = [note for note in part.notes if not isinstance(note, Split)]
            gradings, comparisons = merged(part.gradings), merged(part.comparisons)
            return replace(part, gradings=gradings, comparisons=comparisons, notes=notes)

        return self.each(paired)

    def each(
        self, change: Callable[["Evidence"], "Evidence"], *, narrows: bool = False
    ) -> "Evidence":
        """`change(self)`, which a store puts off until a task is loaded. If it `narrows`, it may
        drop rows.
        """
        return change(self)

    def overview(self) -> pl.DataFrame:
        """One row a task: its scale, and how many items, models, judges, verdicts and labels."""
        return pl.DataFrame(
            [self.only(task)._counts(task) for task in self.task_names], infer_schema_length=None
        )

    def _counts(self, task: str) -> dict[str, Any]:
        shared = "item", "rater", "judge_mode", "date", "u_reason"
        rows = pl.concat(frame.select(shared) for frame in (self.gradings, self.comparisons))
        models = self.gradings["model"], self.comparisons["model_a"], self.comparisons["model_b"]
        return rows.select(
            task=pl.lit(task),
            scale=pl.lit(str(self.tasks[task].scale) if task in self.tasks else None, pl.String),
            items=pl.n_unique("item"),
            models=pl.concat(models).n_unique(),
            judges=pl.col("rater").filter(JUDGED).n_unique(),
            verdicts=JUDGED.sum(),
            undetermined=pl.col("u_reason").filter(JUDGED).count(),
            human_labels=HUMAN.sum(),
            model_labels=(~JUDGED & ~HUMAN).sum(),
            first=pl.min("date"),
            last=pl.max("date"),
        ).row(0, named=True)

    def __repr__(self) -> str:
        names = self.task_names
        tasks = f"{count(len(names), 'task')} ({listing(names, 4)})" if names else "no verdicts"
        return f"<Evidence from {self.source}: {tasks}{', simulated' if self.simulated else ''}>"

    def _repr_html_(self) -> str:
        from radar import report
        from radar.report import plot

        overview = self.overview()
        used = [c.name for c in overview if c.count() and (c.dtype != pl.Int64 or c.sum())]
        blocks = (
            report.paragraph(
                f"Evidence from {self.source}." if used else f"No verdicts in {self.source}.",
                "Simulated judges gave some or all of it." if self.simulated else None,
                f"Its own columns are {listing(self.extras, 20)}." if self.extras else None,
            ),
            plot.table(overview.select(used)) if used else None,
            report.paragraph(*self.notes, quiet=True) if self.notes else None,
        )
        return "".join(block._repr_html_() for block in blocks if block is not None)


@dataclass(frozen=True)
class Parts:
    """What is known of a store before its verdicts are loaded, and how to load some tasks."""

    #: The evidence without its rows.
    outline: Evidence
    names: Sequence[str]
    load: Callable[[Sequence[str]], Evidence]
    simulated: bool
    #: Whether a filter may have emptied a task.
    narrowed: bool = False


class Deferred(Evidence):
    """Evidence that loads a task when it is asked for, and keeps only the last one."""

    def __new__(cls, parts: Parts | None = None, /, **whole: Any) -> Any:
        # `dataclasses.replace` calls the class with every field, and so gets plain evidence.
        return super().__new__(cls) if parts else Evidence(**whole)

    def __init__(self, parts: Parts, /) -> None:
        self._parts = parts
        self._last: dict[str, Evidence] = {}
        self._seen: dict[str, tuple[bool, Sequence[str]]] = {}
        known = {f.name for f in fields(Evidence)} - {"gradings", "comparisons", "notes"}
        vars(self).update({name: getattr(parts.outline, name) for name in known})

    @cached_property
    def _whole(self) -> Evidence:
        return self._parts.load(self._parts.names)

    @property
    def gradings(self) -> pl.DataFrame:
        return self._whole.gradings

    @property
    def comparisons(self) -> pl.DataFrame:
        return self._whole.comparisons

    @property
    def notes(self) -> Sequence[str]:
        if "_whole" in vars(self):
            return self._whole.notes
        each = (note for task in self._parts.names for note in self._facts(task)[1])
        return list(dict.fromkeys([*self._parts.outline.notes, *each]))

    @property
    def task_names(self) -> list[str]:
        return [n for n in self._parts.names if not self._parts.narrowed or self._facts(n)[0]]

    @property
    def simulated(self) -> bool:
        if self._parts.simulated and self._parts.narrowed:
            return any(self.only(task).simulated for task in self._parts.names)
        return self._parts.simulated

    def only(self, task: str) -> Evidence:
        if task not in self._last:
            self._last.clear()
            self._last[task] = part = self._parts.load([task])
            self._seen[task] = bool(part.gradings.height + part.comparisons.height), part.notes
        return self._last[task]

    def each(self, change: Callable[[Evidence], Evidence], *, narrows: bool = False) -> Evidence:
        load, outline = self._parts.load, change(self._parts.outline)
        changed = replace(self._parts, outline=outline, load=lambda names: change(load(names)))
        return Deferred(replace(changed, narrowed=narrows or changed.narrowed))

    def _facts(self, task: str) -> tuple[bool, Sequence[str]]:
        """Whether the task has rows, and its notes."""
        if task not in self._seen:
            self.only(task)
        return self._seen[task]
