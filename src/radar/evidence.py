"""Verdicts as frames: what a file or the store gives, and what every analysis takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from radar.models import Model
from radar.seats import Snapshot
from radar.tasks import Task

_JUDGE = {
    "judge": pl.String,
    "judge_version": pl.String,
    "judge_mode": pl.String,  # llm, human, model_labelled, imported or simulated
    "judge_lab": pl.String,
    # One label for (judge, judge_version): the name alone while it has one version.
    "rater": pl.String,
    "date": pl.Date,
    "purpose": pl.String,  # live, shadow, anchor or evolution
}

# One row an attempt, in the order stored. A U has a null score and a u_reason.
GRADINGS = pl.Schema(
    {
        "row": pl.Int64,
        "task": pl.String,
        "item": pl.String,
        "cluster": pl.String,  # the item, unless items were grouped
        "model": pl.String,
        "model_lab": pl.String,
        "output_id": pl.Int64,  # belongs to one task
        **_JUDGE,
        "own": pl.Boolean,  # the judge is the model that wrote the output
        "route": pl.String,  # panel, drawn, imported, or picked (a label that is no random sample)
        "score": pl.Float64,
        "u_reason": pl.String,
    }
)

# A U has a null winner and share, and a u_reason.
COMPARISONS = pl.Schema(
    {
        "row": pl.Int64,
        "task": pl.String,
        "item": pl.String,
        "cluster": pl.String,
        "model_a": pl.String,
        "model_b": pl.String,
        "model_a_lab": pl.String,
        "model_b_lab": pl.String,
        "output_a": pl.Int64,
        "output_b": pl.Int64,
        **_JUDGE,
        "own_a": pl.Boolean,
        "own_b": pl.Boolean,
        "winner": pl.String,  # a, b or tie
        "share_a": pl.Float64,  # a's share of the win: 1, 0, 0.5 for a tie, or a probability
        "ordered": pl.Boolean,  # whether `a` is known to have been shown first
        "u_reason": pl.String,
    }
)

TEXTS = pl.Schema(
    {"output_id": pl.Int64} | dict.fromkeys(("input", "output", "context", "reference"), pl.String)
)
REASONS = pl.Schema({"row": pl.Int64, "reason": pl.String})

# A judge that the watch found to have changed on a task, and from when.
CHANGES = pl.Schema({"task": pl.String, "rater": pl.String, "since": pl.Date})

Lookup = Callable[[Sequence[int]], pl.DataFrame]


@dataclass(frozen=True)
class Evidence:
    """Verdicts from one file or one store. Texts are large, so they are looked up on demand."""

    source: str
    gradings: pl.DataFrame = field(default_factory=GRADINGS.to_frame)
    comparisons: pl.DataFrame = field(default_factory=COMPARISONS.to_frame)
    tasks: Mapping[str, Task] = field(default_factory=dict)
    #: Per task, the raters whose mean is the zero point; all of them where a task is absent.
    zero: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: How the data was read, and what was left out, in sentences.
    notes: Sequence[str] = ()
    #: Output ids to a TEXTS frame, and grading rows to a REASONS frame; what has none is absent.
    texts: Lookup = lambda ids: TEXTS.to_frame()
    reasons: Lookup = lambda rows: REASONS.to_frame()

    #: The users' own columns, such as `category`, which follow radar's in both frames.
    extras: Sequence[str] = ()
    #: The files that were read; none for the store or a frame.
    files: Sequence[Path] = ()
    #: The store's panels, oldest first, and a CHANGES frame.
    panels: Sequence[Snapshot] = ()
    changes: pl.DataFrame = field(default_factory=CHANGES.to_frame)

    @property
    def task_names(self) -> list[str]:
        """The tasks that have gradings or comparisons."""
        return sorted({*self.gradings["task"].unique(), *self.comparisons["task"].unique()})

    def only(self, task: str) -> "Evidence":
        """One task's evidence. Going task by task keeps a large store out of memory."""
        return self.filter(pl.col("task") == task)

    def filter(self, *predicates: pl.Expr) -> "Evidence":
        """The verdicts that meet all the predicates, with the same scales, texts and zero point."""
        gradings, comparisons = (f.filter(*predicates) for f in (self.gradings, self.comparisons))
        return replace(self, gradings=gradings, comparisons=comparisons)

    @property
    def simulated(self) -> bool:
        return any(
            (f["judge_mode"] == "simulated").any() for f in (self.gradings, self.comparisons)
        )


def plain_winners() -> list[pl.Expr]:
    """`share_a` and `ordered`, for comparisons that hold only a winner."""
    shares = {"a": 1.0, "b": 0.0, "tie": 0.5}
    share = pl.col("winner").replace_strict(shares, default=None, return_dtype=pl.Float64)
    return [share.alias("share_a"), pl.lit(True).alias("ordered")]


def same_model(model: pl.Expr, *names: pl.Expr) -> pl.Expr:
    """Whether `model` is one of a judge's `names`: its own name, or its provider's id for it.

    Either may have a provider before it, as in `openai/gpt-4o`.
    """

    def prefixed(long: pl.Expr, short: pl.Expr) -> pl.Expr:
        return long.str.ends_with(short) & long.str.strip_suffix(short).str.ends_with("/")

    pairs = ((model.str.to_lowercase(), name.str.to_lowercase()) for name in names)
    matches = ((a == b) | prefixed(a, b) | prefixed(b, a) for a, b in pairs)
    return pl.any_horizontal(matches).fill_null(False)


def lab_of(column: str, models: Mapping[str, Model]) -> pl.Expr:
    """The lab that `models.yaml` gives for the names in `column`, in lower case as all labs are."""
    labs = {n.lower(): m.lab.lower() for m in models.values() if m.lab for n in (m.id, m.name)}
    names = pl.col(column).str.to_lowercase()
    return names.replace_strict(labs, default=None, return_dtype=pl.String)


def rater() -> pl.Expr:
    """The `rater` column, from `judge` and `judge_version`."""
    several = pl.col("judge_version").n_unique().over("judge") > 1
    labelled = pl.format("{} ({})", "judge", "judge_version")
    return pl.when(several).then(labelled).otherwise("judge").alias("rater")


def current(gradings: pl.DataFrame) -> pl.DataFrame:
    """One verdict per output, rater and purpose.

    A U that was later settled is dropped, repeats are averaged, and a picked label replaces the
    same person's earlier picked one.
    """
    picked = pl.col("route") == "picked"
    keys = [pl.col("output_id"), pl.col("rater"), pl.col("purpose"), picked]
    # Most verdicts stand alone: a hash finds the few that may not, far faster than grouping all.
    repeated = gradings.select(pl.struct(keys).hash().is_duplicated()).to_series()
    if not repeated.any():
        return gradings
    score = pl.col("score")
    merged = (
        gradings.filter(repeated)
        .filter(score.is_not_null() | score.is_null().all().over(keys))
        .with_columns(pl.when(picked).then(score).otherwise(score.mean().over(keys)))
        .filter(pl.col("row") == pl.col("row").max().over(keys))
    )
    return pl.concat([gradings.filter(~repeated), merged])
