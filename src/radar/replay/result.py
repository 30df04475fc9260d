"""A replay's figures, with the recommendation in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from radar.bench.standings import shown
from radar.evidence import Evidence
from radar.llm import Tally
from radar.outcome import Outcome, count, failing, listing, on_task, report_name, task_name
from radar.replay.compare import MIN_ITEMS, SCHEMAS, Recommendation, distance, recommend, unseen
from radar.report import number
from radar.result import Result, frame, hidden


@dataclass(frozen=True, repr=False, kw_only=True)
class Replay(Result):
    """What a new judge, or an edited `rubric`, would do to the bench, and a `recommendation`.

    `tasks` has each task's figures, `cells` each model's score before and after, and `judges`
    each judge's figures under an edited rubric. `outputs` has each output's `old` and `new` score,
    and `examples` the texts of those that differ most. `low` and `high` are a 95% interval.
    """

    candidate: str | None = None
    replaces: str | None = None
    rubric: str | None = None
    tasks: pl.DataFrame = frame(SCHEMAS["tasks"])
    cells: pl.DataFrame = frame(SCHEMAS["cells"])
    judges: pl.DataFrame = frame(SCHEMAS["judges"])
    outputs: pl.DataFrame = hidden(schema=SCHEMAS["outputs"])
    examples: pl.DataFrame = hidden(schema=SCHEMAS["examples"])
    #: The dollars that 1,000 verdicts of each judge have cost, where that is known.
    costs: pl.DataFrame = frame({"judge": pl.String, "dollars_a_thousand": pl.Float64})
    dry_run: bool = False
    #: What still bars the candidate from going live; None where that does not apply.
    go_live_shortfalls: Sequence[str] | None = None
    evidence: Evidence = hidden()
    tally: Tally = hidden(default_factory=Tally)
    fail_on: str | Sequence[str] | None = hidden(default=None)

    @property
    def recommendation(self) -> Recommendation:
        return recommend(self.tasks, self.cells)

    @property
    def sides(self) -> dict[str, str]:
        """What to call the `old` and the `new` side."""
        if not self.candidate:
            return {"old": "the rubric in force", "new": "the edited rubric"}
        seated = "the seated " if self.replaces == self.candidate else ""
        old = f"{seated}{self.replaces}" if self.replaces else "the panel"
        return {"old": old, "new": self.candidate}

    @property
    def objections(self) -> list[str]:
        """What speaks against the change, in sentences."""
        old, found = self.sides["old"], []
        if moves := self._moves(pl.col("objection")):
            found.append(f"It would move {moves}, beyond noise.")
        for task in self.tasks.to_dicts():
            whom = "people" if task["people"] else "the other judges"
            faults = {
                "more_u": f"it left {task['new_u_rate']:.0%} of its verdicts U, against "
                f"{task['old_u_rate']:.0%} for {old}",
                "further": f"it agrees less with {whom} than {old} does",
                "unrelated": f"its scores hardly follow those of {old}",
            }
            name = task_name(task["task"])
            found += [f"On {name} {fault}." for flag, fault in faults.items() if task[flag]]
        return found

    @property
    def outcome(self) -> Outcome:
        name = f"{self.candidate}-for-{self.replaces}" if self.replaces else self.candidate
        name = name or "-".join(["rubric", *self.tasks["task"], str(self.rubric)])
        advice = None if self.dry_run else self.recommendation
        return Outcome(
            title="Shadow replay",
            headline=self.tally.forecast() if self.dry_run else self._advice(),
            report=report_name("shadow_replay", name),
            attention=tuple(self.tally.problems()),
            exit_code=self.tally.exit_code or failing(self.fail_on, Recommendation, advice),
            simulated=self.evidence.simulated,
        ).having_read(self.evidence.notes)

    @property
    def subtitle(self) -> str:
        sides, outputs = self.sides, count(self._pairs, "output")
        return f"From {self.evidence.source}: {sides['new']} beside {sides['old']}, on {outputs}."

    @property
    def findings(self) -> list[str]:
        found, correction = self.objections, pl.col("correction")
        if moves := self._moves(correction):
            found.append(f"It would correct {moves}.")
        if moves := self._moves(pl.col("caused") & ~correction & ~pl.col("objection")):
            found.append(f"It would move {moves}, which the labels do not bear out.")
        found += self._agreement()
        if self.go_live_shortfalls == []:
            found.append("It is measured well enough to go live with `radar panel set`.")
        found += [f"Not ready to go live. {line}" for line in self.go_live_shortfalls or ()]
        if not self.tasks["people"].count():
            found.append("Too few of these outputs have labels. `radar sample` draws a sheet.")
        elif self.rubric:
            found.append("Once the rubric is edited, the task's labels leave with its verdicts.")
        return [*found, *self._strictness()]

    def to_json(self) -> dict[str, Any]:
        # Points of different scales cannot be averaged; `tasks` then has each task's.
        one_scale = len({self.evidence.tasks[name].scale for name in self.tasks["task"]}) == 1
        pooled = distance(self.outputs) if one_scale else {}
        known = not self.cells.is_empty()
        return {
            "headline": self.outcome.headline,
            "recommendation": self.recommendation.value,
            "objections": self.objections,
            "pairs": self._pairs,
            **{k: pooled.get(k) for k in ("mean_shift", "mean_abs_difference", "correlation")},
            "bands_moved": self.cells["moved"].sum() if known else None,
            "bands_moved_by_chance": self.cells["chance"].sum() if known else None,
            "moves_caused": self.cells.filter("caused").to_dicts(),
            **super().to_json(),
            "calls": self.tally.calls,
            "cost": self.tally.cost,
            "undetermined": self.tally.undetermined,
        }

    @property
    def _pairs(self) -> int:
        return int(self.tasks["pairs"].sum())

    def _moves(self, which: pl.Expr) -> str:
        """These cells as a list in words, with moves of a band first, and then the largest."""
        size, said = (pl.col("after") - pl.col("before")).abs(), []
        for cell in (
            self.cells.filter(which).sort(~pl.col("moved"), -size, "task", "model").to_dicts()
        ):
            scale = self.evidence.tasks[cell["task"]].scale
            scores = f"{shown(cell['before'], scale)} to {shown(cell['after'], scale)}"
            bands = f" from {cell['band_before']} to {cell['band_after']}" if cell["moved"] else ""
            said.append(f"{cell['model']}{on_task(cell['task'])}{bands} ({scores})")
        return listing(said, 3)

    def _agreement(self) -> Iterator[str]:
        """Each task's correlation with people, or without labels with the other judges."""
        old, new = self.sides.values()
        for task in self.tasks.to_dicts():
            if versus := task["people"] or task["peers"]:
                whom = "people" if task["people"] else "the other judges"
                low, high = (number(versus[end], signed=True) for end in ("low", "high"))
                gain = "" if versus["low"] is None else f" The gain lies between {low} and {high}."
                yield (
                    f"On {task_name(task['task'])} the rank correlation with {whom} is "
                    f"{number(versus['new'])} for {new}, "
                    f"and {number(versus['old'])} for {old}.{gain}"
                )

    def _strictness(self) -> Iterator[str]:
        shifts = []
        for task in self.tasks.filter(pl.col("low") * pl.col("high") > 0).to_dicts():
            about = self.evidence.tasks[task["task"]]
            size = shown(task["mean_shift"], about.scale, signed=True).lstrip("+−")
            unit = "" if about.scale.binary else " points"
            kinder = (task["mean_shift"] > 0) != about.lower_is_better
            manner = "more lenient" if kinder else "stricter"
            shifts.append(f"{size}{unit} {manner}{on_task(task['task'])}")
        if shifts:
            effect = "moves with that" if self.rubric else "subtracts that, so it does no harm"
            yield f"Beside {self.sides['old']} it is {listing(shifts)}. The bench {effect}."

    def _advice(self) -> str:
        (old, new), advice = self.sides.values(), self.recommendation
        change = f"replacing {old} with {new}" if self.replaces or self.rubric else f"adding {new}"
        if advice == Recommendation.BETTER:
            closer = listing(map(task_name, self.tasks.filter("closer")["task"]))
            return f"Go ahead with {change}: it is closer to people on {closer}."
        if advice == Recommendation.HOLD:
            first = self.objections[0]
            return f"Hold off {change}: {first[0].lower()}{first[1:]}"
        if advice == Recommendation.GO:
            return (
                f"Nothing speaks against {change}: over {count(self._pairs, 'output')} scored both "
                "ways, it moves no band of the judges' scores beyond noise."
            )
        if missed := unseen(self.cells):
            return f"No recommendation on {change}: they share no work by {listing(missed)}."
        items = count(min(self.tasks["items"], default=0), "item")
        return (
            f"No recommendation on {change}: on some task both have scored only {items}, and it "
            f"takes {MIN_ITEMS}."
        )
