"""Which models lead on each task, and saying so in words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import polars as pl

from radar.analysis.bench.result import Bench
from radar.outcome import count, listing
from radar.report import number, percent, percentage_points
from radar.tasks import Scale


def shown(value: float | None, scale: Scale | None, *, signed: bool = False) -> str:
    """A score, or a difference of scores. Without a scale it is a win rate."""
    if scale is None or scale.binary:
        if signed and value is not None:
            return percentage_points(value)
        return percent(value)
    return number(value, 2 if scale.high - scale.low < 50 else 1, signed=signed)


@dataclass(frozen=True)
class Standing:
    """One task's models, by scores or (with no scale) by comparisons. `rows` has a `score`."""

    task: str
    scale: Scale | None
    rows: pl.DataFrame
    pairs: pl.DataFrame

    @property
    def label(self) -> str:
        return self.task if self.scale else f"{self.task} (head to head)"

    @cached_property
    def beaten(self) -> set[str]:
        loser = pl.when(pl.col("better") == pl.col("model")).then("other").otherwise("model")
        return set(self.pairs.drop_nulls("better").select(loser).to_series())

    @cached_property
    def leaders(self) -> list[str]:
        """The models never beaten, but not one that escaped only by having too little data."""
        tested = self.pairs.drop_nulls("p_adjusted")
        unbeaten = {*tested["model"], *tested["other"]} - self.beaten
        if self.beaten:
            unbeaten &= {*self.rows.filter("shown")["model"], *tested["better"]}
        return [model for model in self.rows["model"] if model in unbeaten]

    def sentence(self) -> str:
        scored = self.rows.drop_nulls("score")
        if scored.is_empty():
            return "every verdict is U, so there is no score"
        if len(scored) == 1:
            only = scored.row(0, named=True)
            name = "the outputs score" if only["model"] == "unknown" else f"{only['model']} scores"
            if not only["shown"]:
                return "the score is not sure enough to show: it needs more independent items"
            score, low, high = (shown(only[key], self.scale) for key in ("score", "low", "high"))
            return f"{name} {score} (95% interval {low} to {high})"
        leaders, beaten = self.leaders, self.beaten
        if not beaten and not leaders:
            why = self.pairs["note"].drop_nulls().first() or "They share too few items."
            return f"the models cannot be compared yet. {str(why).removesuffix('.')}"
        tested = self.pairs.drop_nulls("p_adjusted")["model", "other"].rows()
        compared = {frozenset(pair) for pair in tested}
        if not compared.issuperset(map(frozenset, combinations(leaders[:5], 2))):
            return f"{listing(leaders, 5)} are unbeaten, but not all were compared with each other"
        if not beaten:
            return f"the data cannot tell {listing(leaders, 4)} apart"
        if not leaders:
            return "every model is beaten by another"
        left = len(scored) - len(leaders) - len(beaten)
        untested = f" ({left} more cannot be placed yet)" if left else ""
        if len(leaders) > 1:
            behind = (
                f"{listing(sorted(beaten))} is" if len(beaten) == 1 else f"{len(beaten)} others are"
            )
            return f"{listing(leaders, 5)} lead and cannot be told apart; {behind} behind{untested}"
        won = self.pairs.filter(better=leaders[0]).height
        if won == len(scored) - 1:
            rest = "every other model" if won > 1 else listing(beaten)
            return f"{leaders[0]} is better than {rest}"
        others = count(len(scored) - 1, "other model")
        return f"{leaders[0]} leads: it alone is unbeaten, and is better than {won} of {others}"


def standings(result: Bench) -> list[Standing]:
    rates = result.win_rates.with_columns(score="win_rate", shown=pl.col("low").is_not_null())
    return [
        Standing(task, scale(task), rows, pairs.filter(task=task))
        for table, pairs, scale in (
            (result.cells, result.gaps, lambda task: result.evidence.tasks[task].scale),
            (rates, result.matchups, lambda task: None),
        )
        for (task,), rows in table.group_by("task", maintain_order=True)
    ]


def ranking(every: list[Standing]) -> str:
    if len(every) == 1:
        return f"{opener(every[0].task)}{every[0].sentence()}."
    ranked = [standing for standing in every if standing.beaten]
    if not ranked:
        if any(standing.leaders for standing in every):
            return "No model is surely better than another on any task."
        return f"{opener(every[0].label)}{every[0].sentence()}."
    top = [model for model in ranked[0].leaders if all(model in s.leaders for s in ranked)]
    if not top:
        return "No one model leads on every task."
    tasks = list(dict.fromkeys(standing.task for standing in ranked))
    where = listing(tasks) if len(tasks) < 3 else f"all {len(tasks)} tasks"
    if len(tasks) > 2 and len(ranked) < len(every):
        where += " that tell models apart"
    if all(standing.leaders == top[:1] for standing in ranked):
        return f"{top[0]} leads alone on {where}."
    return f"{listing(top, 4)} {'is' if len(top) == 1 else 'are'} best or tied for best on {where}."


def opener(task: str) -> str:
    return f"On {task_name(task)}, "


def on_task(task: str) -> str:
    return f" on {task}" * (task != "default")


def task_name(task: str) -> str:
    return "this task" if task == "default" else task
