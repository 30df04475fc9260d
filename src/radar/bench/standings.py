"""Which models lead on each task and in each slice of it, and the sentences that say so."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from radar.bench import board, comparisons, pairwise
from radar.bench.graded import Graded
from radar.bench.intervals import LEVEL, Flags
from radar.errors import RadarError
from radar.evidence import Evidence
from radar.evidence.tasks import Scale, Task
from radar.explore import traits
from radar.outcome import count, listing, task_name
from radar.people.calibration import MIN_LABELS
from radar.report import number, percent

MAX_SLICES = 100


def shown(value: float | None, scale: Scale | None, *, signed: bool = False) -> str:
    """A score, or a difference of scores. Without a scale it is a win rate."""
    if scale is None or scale.binary:
        if signed and value is not None:
            return f"{number(100 * value, 0, signed=True)} percentage points"
        return percent(value)
    return number(value, 2 if scale.high - scale.low < 50 else 1, signed=signed)


@dataclass(frozen=True)
class Ranking:
    """One task's models, by scores or (with no scale) by comparisons."""

    task: str
    scale: Scale | None
    #: The models, best first, each with its `score` and `items`.
    rows: pl.DataFrame
    gaps: pl.DataFrame
    min_items: int
    #: Where this ranking rests on people's labels: what the judges alone say.
    by_judges: "Ranking | None" = None
    #: The further labels that would leave one leader, or that would give a scale at all.
    labels_needed: int | None = None

    @property
    def basis(self) -> str:
        return "people" if self.by_judges else "judges"

    @property
    def title(self) -> str:
        return task_name(self.task) if self.scale else f"{task_name(self.task)}, head to head"

    @cached_property
    def beaten(self) -> set[str]:
        return board.beaten(self.gaps)

    @cached_property
    def leaders(self) -> list[str]:
        if len(self.rows) == 1:
            return self.rows.drop_nulls("score")["model"].to_list()
        favourites = self.by_judges.leaders if self.by_judges else ()
        return board.leaders(self.rows, self.gaps, self.min_items, favourites)

    def sentence(self, *, alone: bool = False) -> str:
        """The answer, with the judges' view beside it. `alone` if there is no other task."""
        whose = "people's scale" if self.by_judges else "the judges' opinion"
        opener = f"On {self.title} ({whose})"
        if alone and self.task == "default":
            opener = f"{'On' if self.by_judges else 'In'} {whose}"
        said = f"{opener}, {self._order()}."
        if judges := self.by_judges:
            if len(self.rows) == 1:
                said += f" The judges alone say {shown(judges.rows['score'][0], self.scale)}."
            elif judges.beaten and judges.leaders and set(judges.leaders) != set(self.leaders):
                said += f" The judges alone favour {listing(judges.leaders, 3)}."
            if len(self.leaders) > 1 and self.labels_needed:
                said += f" About {count(self.labels_needed, 'more label')} would settle it."
        return said

    def _order(self) -> str:
        scored, leaders = self.rows.drop_nulls("score"), listing(self.leaders, 5)
        if scored.is_empty():
            return "every verdict is U, so there is no score"
        if len(scored) == 1:
            only = scored.row(0, named=True)
            name = "the outputs score" if only["model"] == "unknown" else f"{only['model']} scores"
            score, low, high = (shown(only[key], self.scale) for key in ("score", "low", "high"))
            interval = "too few items" if only["low"] is None else f"95% interval {low} to {high}"
            return f"{name} {score} ({interval})"
        if not leaders:
            return "no model can be named the leader yet"
        if not self.beaten:
            return f"the data cannot tell {listing(scored['model'], 4)} apart"
        if len(self.leaders) > 1:
            behind = count(len(self.beaten), "other is", "others are")
            return f"no model surely beats {leaders}; {behind} behind"
        won, others = self.gaps.filter(better=self.leaders[0]).height, len(scored) - 1
        if won < others:
            return f"{leaders} leads, and is better than {won} of {others} other models"
        return f"{leaders} is better than {'every other model' if won > 1 else min(self.beaten)}"


def of_scores(name: str, task: Task, frames: Mapping[str, pl.DataFrame], min_items: int) -> Ranking:
    """From one task's frames: on people's scale if it has one."""
    order = ~pl.col("enough"), pl.col("score") * (1 if task.lower_is_better else -1)
    cells = frames["cells"].with_columns(enough=pl.col("items") >= min_items)
    cells = cells.sort(order, nulls_last=True, maintain_order=True)
    needed = next(iter(frames["labelling"]["labels_needed"]), None)
    judges = Ranking(name, task.scale, cells, frames["gaps"], min_items, labels_needed=needed)
    people = frames["calibration"]
    if not people["score"].count():
        return judges
    rows = cells["model", "enough", "items"].join(people, "model", "left", maintain_order="left")
    rows = rows.sort(order, nulls_last=True, maintain_order=True)
    return replace(judges, rows=rows, gaps=frames["calibrated_gaps"], by_judges=judges)


def of_comparisons(name: str, frames: Mapping[str, pl.DataFrame], min_items: int) -> Ranking:
    """Ordered by rating, so that a weak opponent flatters no one; `score` is the win rate."""
    rates = frames["win_rates"].with_columns(score="win_rate")

    def ordered(ratings: pl.DataFrame) -> pl.DataFrame:
        ranks = ratings.select("model").with_row_index("rank")
        return rates.join(ranks, "model", "left").sort("rank", "model", nulls_last=True)

    judges = Ranking(name, None, ordered(frames["ratings"]), frames["rating_gaps"], min_items)
    people, gaps = frames["people_ratings"], frames["people_rating_gaps"]
    # Each comparison is counted for both of its models.
    enough = people["judged"].sum() >= 2 * MIN_LABELS or gaps["better"].count()
    if enough and set(frames["ratings"]["model"]) <= set(people["model"]):
        return replace(judges, rows=ordered(people), gaps=gaps, by_judges=judges)
    return judges


def overall(rankings: Sequence[Ranking]) -> str:
    """The answer for all tasks, in a sentence."""
    if len(rankings) == 1 or not any(ranking.leaders for ranking in rankings):
        return rankings[0].sentence(alone=len(rankings) == 1)
    calibrated = [ranking.title for ranking in rankings if ranking.by_judges]
    whose = "On people's scale" if calibrated else "In the judges' opinion"
    if 0 < len(calibrated) < len(rankings):
        whose += f" for {listing(calibrated, 3)}, and otherwise in the judges' opinion"
    if all(len(ranking.rows) == 1 for ranking in rankings):
        scores = (f"{shown(r.rows['score'][0], r.scale)} on {r.title}" for r in rankings)
        return f"{whose}, the scores are {listing(scores, 4)}."
    decided = [ranking for ranking in rankings if ranking.beaten]
    if not decided:
        return f"{whose}, no model is surely better than another on any task."
    top = [model for model in decided[0].leaders if all(model in r.leaders for r in decided)]
    if not top:
        each = (f"{r.title} ({listing(r.leaders, 3) or 'none'})" for r in decided)
        return f"{whose}, the lead changes with the task: {listing(each, 4)}."
    where = listing(map(task_name, dict.fromkeys(ranking.task for ranking in decided)), 4)
    best = "best" if all(r.leaders == top[:1] for r in decided) else "best or tied for best"
    return f"{whose}, {listing(top, 4)} {'is' if len(top) == 1 else 'are'} {best} on {where}."


def check_slices(evidence: Evidence, by: Sequence[str]) -> None:
    """Refuse a name that is no extra column, no trait and not `run`."""
    known = list(dict.fromkeys([*evidence.extras, "run", "length", *traits.TRAITS]))
    for name in by:
        if name not in known:
            raise RadarError(
                f"There is no column {name!r} to slice by. `--by` (in Python, `by=`) takes one of "
                f"your extra columns or a trait of the text: {listing(known, 30)}."
            )


def score_slices(graded: Graded, by: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Each model's corrected score in each slice. Judges are corrected once for the task."""
    fit, v, task = graded.fit, graded.fit.verdicts, graded.task
    rows = graded.repeats("row", "rater", "score")
    last = rows.select(pl.col("row").max().over("output_id", "rater")).to_series()
    at = last.replace_strict(graded.rows["row"], np.arange(len(v.score))).to_numpy()
    if not set(by) <= set(rows.columns):
        about = traits.of_scores(graded).drop(rows.columns, strict=False)
        rows = rows.hstack(about[v.output[at]])
    for labels, inside, tried in _slices(rows, by):
        if not inside.any():
            continue
        n = np.bincount(at, inside, len(v.score))
        score = np.bincount(at, inside * rows["score"].to_numpy(), len(n)) / np.maximum(n, 1)
        within = replace(v, live=n > 0, score=np.where(n > 0, score, v.score))
        entries = board.Board.of(replace(fit, verdicts=within))
        cells = board.best_first(board.cells(entries, task), task.lower_is_better)
        gaps = board.gaps(entries, cells["model"].to_list(), task.lower_is_better)
        yield cells.with_columns(*labels, **_leads(cells, gaps, tried), measure=pl.lit("score"))


def rating_slices(evidence: Evidence, by: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Each model's rating in each slice, as its `score`. Each slice has a fit of its own."""
    rows = evidence.comparisons
    if not set(by) <= set(rows.columns):
        pairs = comparisons.described(evidence, traits.of_comparisons(evidence))
        keys = rows.select(comparisons.PAIR_KEY)
        about = keys.join(pairs, pairwise.PAIR, "left", maintain_order="left")
        rows = rows.hstack(about.drop(rows.columns, strict=False))
    for labels, inside, tried in _slices(rows, by):
        games = comparisons.contests(pairwise.settled(rows.filter(inside)).filter(~pl.col("human")))
        if len(games):
            ratings, gaps = comparisons.rate(games)
            sides = pairwise.both_sides(games)
            items = sides.group_by(model="model_a").agg(items=pl.n_unique("item"))
            table = ratings.join(items, "model", maintain_order="left")
            table = table.with_columns(*labels, score="rating", measure=pl.lit("rating"))
            yield table.with_columns(**_leads(table, gaps, tried))


def _slices(rows: pl.DataFrame, by: Sequence[str]) -> Iterator[tuple[list[pl.Expr], Flags, int]]:
    """Each slice's labels and rows, and its column's number of slices.

    Rows with no value make a last slice, whose value is null.
    """
    for name in dict.fromkeys(by):
        if name not in rows or not rows[name].count():
            continue
        cut = traits.cut(rows[name], MAX_SLICES + 1)
        if len(cut.table) > MAX_SLICES:
            raise RadarError(
                f"The column {name!r} has {rows[name].n_unique():,} values, and `--by` (in Python, "
                f"`by=`) takes at most {MAX_SLICES}. Group them, or pick some with `--where`."
            )
        for k, labels in enumerate([*cut.table.to_dicts(), {}]):
            named = [pl.lit(value).alias(key) for key, value in {"column": name, **labels}.items()]
            yield named, np.asarray(cut.code == k), len(cut.table)


def _leads(models: pl.DataFrame, gaps: pl.DataFrame, slices: int) -> dict[str, pl.Expr]:
    """A model `leads` if it is unbeaten, which is null if that may be for want of tests or items.

    It is `outdone` if it is beaten even allowing for the number of slices (Bonferroni).
    """
    model = pl.col("model")
    leading, sure = model.is_in(board.leaders(models, gaps)), pl.col("p_adjusted") * slices < LEVEL
    return {
        "leads": pl.when(leading | model.is_in(board.beaten(gaps))).then(leading),
        "outdone": model.is_in(board.beaten(gaps.filter(sure))),
    }
