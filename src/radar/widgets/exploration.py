"""How far judges disagree on each output. The widgets and the static views both draw from here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from radar import report
from radar.errors import RadarError, nearest
from radar.evidence import GRADINGS, Evidence, current
from radar.io import Reading, read
from radar.io.verdicts import LABELS
from radar.outcome import Outcome, count, listing
from radar.params import checked
from radar.stats.pairwise import FOR_A
from radar.tasks import Scale
from radar.widgets import labels
from radar.workspace import Workspace

COMPARED = " (comparisons)"

_LABEL = pl.col("judge_mode").is_in(LABELS)


@dataclass(frozen=True, repr=False)
class Exploration:
    """`verdicts` are the current, live ones; a compared pair is one output, with a negative id."""

    evidence: Evidence
    verdicts: pl.DataFrame
    pairs: pl.DataFrame
    workspace: Workspace
    from_store: bool

    @property
    def tasks(self) -> list[str]:
        return sorted(self.verdicts["task"].unique(), key=lambda t: (t.endswith(COMPARED), t))

    def scale(self, task: str) -> Scale:
        return self.evidence.tasks[task].scale if task in self.evidence.tasks else Scale(0, 1)

    def outputs(
        self, task: str | None = None, model: str | None = None, judge: str | None = None
    ) -> pl.DataFrame:
        """One row an output, the most disputed first.

        `mean` is the judges' mean and `spread` the standard deviation of their scores, with people
        counted only where one judge stands alone. With a `judge`, `gap` is its score minus the
        other judges' mean, and ranks the rows.
        """
        rows, score = self._only(task=task, model=model), pl.col("score")
        judged = pl.when(~_LABEL).then(score)
        found = rows.group_by("output_id").agg(
            pl.first("task", "item", "model"),
            mean=pl.coalesce(judged.mean(), score.mean()),
            spread=pl.coalesce(judged.std(), score.std()),
            lowest=score.min(),
            highest=score.max(),
            judged=judged.count(),
            undetermined=score.null_count(),
        )
        rank = pl.col("spread")
        if judge is not None:
            self._only(rater=judge)
            own = _gaps(rows).filter(pl.col("rater") == judge)
            found = found.join(own.group_by("output_id").agg(pl.mean("gap")), "output_id")
            rank = pl.col("gap").abs()
        # Rounded, so that the order of additions cannot break a tie.
        found = found.with_columns(pl.col(pl.Float64).round(9))
        return found.sort(-rank, "task", "item", "model", "output_id", nulls_last=True)

    def judges(self, task: str, model: str | None = None) -> pl.DataFrame:
        """Each rater's mean `distance` from the other judges on the same outputs, largest first."""
        return (
            _gaps(self._only(task=task, model=model))
            .group_by(judge="rater")
            .agg(
                distance=pl.col("gap").abs().mean().round(9),
                outputs=pl.count("gap"),
                label=_LABEL.any(),
            )
            .sort(-pl.col("distance"), "judge", nulls_last=True)
        )

    def scores(self, output_id: int) -> pl.DataFrame:
        """Every verdict on one output with its reason, the highest first."""
        rows = self._only(output_id=output_id)
        reasons = self.evidence.reasons(rows["row"].to_list() if output_id > 0 else [])
        return rows.join(reasons, "row", "left").sort(-pl.col("score"), "rater", nulls_last=True)

    def label(self, output_id: int, score: float, *, by: str, reason: str = "") -> None:
        """Store a person's score. It is marked as picked, so it never calibrates anything."""
        verdict = self._only(output_id=output_id).sort(_LABEL).row(0, named=True)
        scale = self.scale(verdict["task"])
        if output_id < 0:
            raise RadarError("Comparisons cannot be labelled here. Import them with --as human.")
        if not by.strip():
            raise RadarError("Give your name: a label is stored with its rater's.")
        if not scale.low <= score <= scale.high:
            raise RadarError(f"The scale is {scale}, so a label cannot be {score:g}.")
        label = labels.Label(by.strip(), score, reason.strip() or None)
        if self.from_store:
            labels.on_stored(self.workspace, verdict, label)
        else:
            labels.on_file(self.workspace, self.evidence, verdict, label)

    @property
    def outcome(self) -> Outcome:
        found = self.outputs().drop_nulls("spread")
        widths = {task: self.scale(task).high - self.scale(task).low for task in self.tasks}
        if self.verdicts.is_empty():
            headline = "There is nothing to explore yet. Run `radar grade` or `radar import`."
        elif found.is_empty():
            headline = "No output has two scores, so there is no disagreement to see."
        else:
            half = pl.col("task").replace_strict(widths) / 2
            split = found.filter(pl.col("highest") - pl.col("lowest") > half).height
            headline = (
                f"On {split:,} of {count(found.height, 'output')} with two scores or more, the "
                "highest and the lowest lie over half the scale apart."
            )
        stem = "" if self.from_store else f"-{Path(self.evidence.source).stem}"
        report = f"explore_disagreement{stem}"
        return Outcome("Where judges disagree", headline, report, simulated=self.evidence.simulated)

    def to_json(self) -> dict[str, Any]:
        return {"outputs": self.outputs().to_dicts()}

    def opening(self) -> object:
        subtitle = f"{listing(self.tasks)}, from {self.evidence.source}" if self.tasks else ""
        notes = (report.paragraph(note, quiet=True) for note in self.evidence.notes)
        return report.Blocks(report.opening(self.outcome, subtitle), *notes)

    def most_disputed(self, rows: int = 5) -> object:
        """A table of each task's most disputed outputs."""
        from radar.widgets import views

        return views.most_disputed(self, rows)

    def widget(self) -> object:
        """The linked charts, list and label control; None when there are no verdicts."""
        from radar.widgets.widget import Explorer

        return Explorer(self) if self.tasks else None

    def _ipython_display_(self) -> None:
        from IPython.display import display

        for part in (self.opening(), self.widget()):
            if part is not None:
                display(part)  # type: ignore[no-untyped-call]

    def _only(self, **wanted: object) -> pl.DataFrame:
        given = {column: value for column, value in wanted.items() if value is not None}
        for column, value in given.items():
            if not (self.verdicts[column] == value).any():
                known = map(str, self.verdicts[column].unique())
                raise RadarError(f"There is no {column} '{value}'. {nearest(str(value), known)}")
        return self.verdicts.filter(**given) if given else self.verdicts


@checked
def explore(table: Any = None, **reading: Unpack[Reading]) -> Exploration:
    """Hunt for disagreement in a table, or else in the store. Only a label is ever written."""
    home, live = Workspace(reading.get("workspace")), pl.col("purpose") == "live"
    evidence = read(table, purposes=["live"], **reading)
    compared, pairs = _as_gradings(evidence.comparisons.filter(live))
    verdicts = current(pl.concat([evidence.gradings.filter(live), compared]))
    return Exploration(evidence, verdicts, pairs, home, from_store=table is None)


def _gaps(rows: pl.DataFrame) -> pl.DataFrame:
    """Each score minus the mean of the other judges' scores of that output."""
    judged = pl.when(~_LABEL).then("score")
    others = judged.count().over("output_id") - judged.is_not_null()
    total = judged.sum().over("output_id") - judged.fill_null(0)
    gap = pl.when(others > 0).then(pl.col("score") - total / others)
    return rows.select("output_id", "rater", "judge_mode", gap=gap)


def _as_gradings(comparisons: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A pair scores 1 where its first model (by name) won, 0.5 for a tie, 0 where it lost."""
    in_order = pl.col("model_a") <= pl.col("model_b")

    def ordered(column: str, one: str, other: str) -> pl.Expr:
        return pl.when(in_order).then(f"{column}_{one}").otherwise(f"{column}_{other}")

    rows = comparisons.with_columns(
        task=pl.col("task") + COMPARED,
        model=ordered("model", "a", "b") + " vs " + ordered("model", "b", "a"),
        first=ordered("output", "a", "b"),
        second=ordered("output", "b", "a"),
        score=pl.when(in_order).then(FOR_A).otherwise(1 - FOR_A),
        row=-pl.col("row"),
        route=pl.lit("pairwise"),
        model_lab=None,
        own=False,
    ).with_columns(output_id=pl.col("row").max().over("first", "second"))
    pairs = rows.select("output_id", "first", "second").unique()
    return rows.select(GRADINGS.names()).cast(GRADINGS), pairs
