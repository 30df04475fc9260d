"""Which models lead on each task, by whose word, and saying so."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import combinations, takewhile

import polars as pl

from radar.bench.board import beaten, leaders
from radar.evidence.tasks import Scale, Task
from radar.outcome import count, listing, task_name
from radar.people.calibration import MIN_LABELS
from radar.report import number, percent


class Basis(StrEnum):
    PEOPLE = "people"
    JUDGES = "judges"


def shown(value: float | None, scale: Scale | None, *, signed: bool = False) -> str:
    """A score, or a difference of scores. Without a scale it is a win rate."""
    if scale is None or scale.binary:
        if signed and value is not None:
            return f"{number(100 * value, 0, signed=True)} percentage points"
        return percent(value)
    return number(value, 2 if scale.high - scale.low < 50 else 1, signed=signed)


@dataclass(frozen=True)
class Standing:
    """One task's models, by scores or (with no scale) by comparisons.

    `rows` are the models, best first, each with its `score` and `items`.
    On people's scale, `opinion` is what the judges alone say.
    """

    task: str
    scale: Scale | None
    rows: pl.DataFrame
    pairs: pl.DataFrame
    min_items: int
    opinion: "Standing | None" = None
    #: The labels that would leave one leader, and those that would drop at least one.
    labels_needed: int | None = None
    labels_to_narrow: int | None = None

    @property
    def basis(self) -> Basis:
        return Basis.PEOPLE if self.opinion else Basis.JUDGES

    @property
    def label(self) -> str:
        return task_name(self.task) if self.scale else f"{task_name(self.task)}, head to head"

    @cached_property
    def beaten(self) -> set[str]:
        return beaten(self.pairs)

    @cached_property
    def leaders(self) -> list[str]:
        if len(self.rows) == 1:
            return self.rows.drop_nulls("score")["model"].to_list()
        favourites = self.opinion.leaders if self.opinion else ()
        return leaders(self.rows, self.pairs, self.min_items, favourites)

    def sentence(self, *, alone: bool) -> str:
        """The standing in full, with the judges' view beside it. `alone` if there is no other."""
        whose = "people's scale" if self.opinion else "the judges' opinion"
        if alone and self.task == "default":
            opener = f"{'On' if self.opinion else 'In'} {whose},"
        else:
            opener = f"On {self.label} ({whose}),"
        return " ".join([f"{opener} {self._order()}.", *self._beside()])

    def _order(self) -> str:
        rows, leaders, beaten = self.rows, self.leaders, self.beaten
        if not rows["score"].count():
            return "every verdict is U, so there is no score"
        if rows["score"].count() == 1:
            return self._alone()
        if not beaten and not leaders:
            why = self.pairs["note"].drop_nulls().first() or "They share too few items."
            return f"the models cannot be compared yet. {str(why).removesuffix('.')}"
        if not leaders:
            return "every model is beaten by another"
        if not self._met(leaders[:5]):
            return f"{listing(leaders, 5)} are unbeaten, but not all were compared with each other"
        if not beaten:
            evidence = "labels" if self.opinion else "data"
            return f"the {evidence} cannot tell {listing(leaders, 4)} apart"
        others = rows["score"].count() - 1
        left = others + 1 - len(leaders) - len(beaten)
        untested = f" ({left} more cannot be placed yet)" if left > 0 else ""
        if len(leaders) > 1:
            behind = f"{min(beaten)} is" if len(beaten) == 1 else f"{len(beaten)} others are"
            return self._several(f"{behind} behind{untested}")
        won = self.pairs.filter(better=leaders[0]).height
        if won == others:
            return f"{leaders[0]} is better than {'every other model' if won > 1 else min(beaten)}"
        rest = count(others, "other model")
        if untested:
            return f"{leaders[0]} leads, and is better than {won} of {rest}{untested}"
        return f"{leaders[0]} leads: it alone is unbeaten, and is better than {won} of {rest}"

    def _several(self, behind: str) -> str:
        """A model that scores below a beaten one is unbeaten for its doubt, and is told apart."""
        ahead = takewhile(lambda model: model not in self.beaten, self.rows["model"])
        front = [model for model in ahead if model in self.leaders] or self.leaders
        lead = "lead and cannot be told apart" if len(front) > 1 else "leads"
        said = f"{listing(front, 5)} {lead}; {behind}"
        if rest := [model for model in self.leaders if model not in front]:
            scores = "score" if len(rest) > 1 else "scores"
            said += f"; {listing(rest, 3)} {scores} worse too, but cannot be ruled out yet"
        return said

    def _alone(self) -> str:
        only = self.rows.drop_nulls("score").row(0, named=True)
        name = "the outputs score" if only["model"] == "unknown" else f"{only['model']} scores"
        score, low, high = (shown(only[key], self.scale) for key in ("score", "low", "high"))
        if only["low"] is None:
            return f"{name} {score}, on too few independent items for an interval"
        return f"{name} {score} (95% interval {low} to {high})"

    def _met(self, models: Sequence[str]) -> bool:
        tested = self.pairs.drop_nulls("p_adjusted")["model", "other"].rows()
        return set(map(frozenset, tested)) >= set(map(frozenset, combinations(models, 2)))

    def _beside(self) -> Iterator[str]:
        if not self.opinion:
            return
        if len(self.rows) == 1:
            yield f"The judges alone say {shown(self.opinion.rows['score'][0], self.scale)}."
            return
        favourites = self.opinion.leaders if self.opinion.beaten else []
        if favourites and set(favourites) != set(self.leaders):
            refuted = [model for model in favourites if model in self.beaten]
            whom = "it" if len(favourites) == 1 else listing(refuted, 3)
            but = f", but people put {whom} behind" if refuted else ""
            yield f"The judges alone favour {listing(favourites, 3)}{but}."
        if len(self.leaders) > 1 and self.labels_needed:
            yield f"About {count(self.labels_needed, 'more label')} would settle it."
        elif len(self.leaders) > 1 and self.labels_to_narrow:
            more = count(self.labels_to_narrow, "more label")
            yield f"About {more} would narrow it; settling it takes more items."
        elif len(self.leaders) > 1 and self.scale:
            yield "Settling it takes more items."


def of_scores(
    name: str, task: Task, frames: Mapping[str, pl.DataFrame], min_items: int
) -> Standing:
    """From one task's frames: on people's scale if it has one."""
    order = ~pl.col("enough"), pl.col("score") * (1 if task.lower_is_better else -1)
    cells = frames["cells"].with_columns(enough=pl.col("items") >= min_items)
    cells = cells.sort(order, nulls_last=True, maintain_order=True)
    needed = next(frames["labelling"]["labels_needed", "labels_to_narrow"].iter_rows(), ())
    people = frames["calibration"]
    opinion = Standing(name, task.scale, cells, frames["gaps"], min_items, None, *needed)
    if not people["score"].count():
        return opinion
    rows = cells["model", "enough", "items"].join(people, "model", "left", maintain_order="left")
    rows = rows.sort(order, nulls_last=True, maintain_order=True)
    return Standing(name, task.scale, rows, frames["calibrated_gaps"], min_items, opinion, *needed)


def of_comparisons(name: str, frames: Mapping[str, pl.DataFrame], min_items: int) -> Standing:
    """Ordered by rating, so that a weak opponent flatters no one; `score` is the win rate."""
    rates = frames["win_rates"].with_columns(score="win_rate")

    def ordered(ratings: pl.DataFrame) -> pl.DataFrame:
        places = ratings.select("model").with_row_index("place")
        return rates.join(places, "model", "left").sort("place", "model", nulls_last=True)

    opinion = Standing(name, None, ordered(frames["ratings"]), frames["rating_gaps"], min_items)
    people, gaps = frames["people_ratings"], frames["people_rating_gaps"]
    # Each comparison is counted for both of its models.
    if people["judged"].sum() < 2 * MIN_LABELS and not gaps["better"].count():
        return opinion
    return Standing(name, None, ordered(people), gaps, min_items, opinion)


def ranking(every: Sequence[Standing]) -> str:
    """All the tasks' standings in a sentence."""
    if len(every) == 1 or not any(standing.leaders for standing in every):
        return every[0].sentence(alone=len(every) == 1)
    calibrated = [standing.label for standing in every if standing.opinion]
    whose = "On people's scale" if calibrated else "In the judges' opinion"
    if 0 < len(calibrated) < len(every):
        whose += f" for {listing(calibrated, 3)}, and otherwise in the judges' opinion"
    ranked = [standing for standing in every if standing.beaten]
    if not ranked:
        if all(len(standing.rows) == 1 for standing in every):
            scores = (f"{shown(s.rows['score'][0], s.scale)} on {s.label}" for s in every)
            return f"{whose}, the scores are {listing(scores, 4)}."
        return f"{whose}, no model is surely better than another on any task."
    top = [model for model in ranked[0].leaders if all(model in s.leaders for s in ranked)]
    if not top:
        each = [f"{listing(s.leaders, 3) or 'none'} on {s.label}" for s in ranked[:4]]
        more = "; …" if len(ranked) > 4 else "."
        return f"{whose}, no one model leads on every task: {'; '.join(each)}{more}"
    tasks = list(dict.fromkeys(standing.task for standing in ranked))
    where = listing(map(task_name, tasks)) if len(tasks) < 3 else f"all {len(tasks)} tasks"
    if len(tasks) > 2 and len(ranked) < len(every):
        where += " that tell models apart"
    if all(standing.leaders == top[:1] for standing in ranked):
        return f"{whose}, {top[0]} leads alone on {where}."
    verb = "is" if len(top) == 1 else "are"
    return f"{whose}, {listing(top, 4)} {verb} best or tied for best on {where}."
