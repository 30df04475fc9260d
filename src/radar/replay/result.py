"""A replay's figures, with the recommendation in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from radar.ab.arms import MIN_CLUSTERS
from radar.bench.standings import shown
from radar.evidence import Evidence
from radar.llm import Tally
from radar.outcome import Outcome, count, failing, listing, on_task, report_name, task_name
from radar.replay import swap
from radar.replay.compare import MIN_ITEMS, SCHEMAS, Recommendation, recommend, unseen
from radar.report import number
from radar.result import Result, frame, hidden

_DISTANCE = ("mean_shift", "mean_abs_difference", "correlation")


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
        cells, old = self.cells.filter("objection"), self.sides["old"]
        found = [f"It would move {self._move(c)}, beyond noise." for c in self._cells("objection")]
        tastes = cells.filter(~pl.col("caused")).with_columns(by=pl.col("after") - pl.col("before"))
        tastes = tastes.sort(-pl.col("by").abs(), "task", "model")
        if len(tastes):
            changes = listing(
                f"{c['model']}{on_task(c['task'])} ({self._score(c, 'by', signed=True)})"
                for c in tastes.to_dicts()
            )
            found.append(f"It would change the scores of {changes}.")
        for task in self.tasks.to_dicts():
            name = task_name(task["task"])
            faults = {
                "more_u": f"it left {task['new_u_rate']:.0%} of its verdicts U, against "
                f"{task['old_u_rate']:.0%} for {old}",
                "further": self._agrees(task, "people" if task["people"] else "peers", "less"),
                "unrelated": f"its scores hardly follow those of {old}",
            }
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
        gate = [f"Not ready to go live. {line}" for line in self.go_live_shortfalls or ()]
        if self.go_live_shortfalls == []:
            gate = ["It is measured well enough to go live with `radar panel set`."]
        if not self.candidate and self.tasks["people"].count():
            gate.append(
                "Once the rubric is edited, the task's labels leave the bench with its verdicts. "
                "`radar sample` then draws a new sheet."
            )
        return [*self.objections, *self._gains(), *gate, *self._strictness()]

    def to_json(self) -> dict[str, Any]:
        # Points of different scales cannot be averaged; `tasks` then has each task's.
        pooled = len({self.evidence.tasks[name].scale for name in self.tasks["task"]}) == 1
        distance = swap.distance(self.outputs) if pooled else {}
        known = not self.cells.is_empty()
        return {
            "headline": self.outcome.headline,
            "recommendation": self.recommendation.value,
            "objections": self.objections,
            "pairs": self._pairs,
            **{key: distance.get(key) for key in _DISTANCE},
            "bands_moved": self.cells["moved"].sum() if known else None,
            "bands_moved_by_chance": self.cells["chance"].sum() if known else None,
            "moves_caused": self._cells("caused"),
            **super().to_json(),
            "calls": self.tally.calls,
            "cost": self.tally.cost,
            "undetermined": self.tally.undetermined,
        }

    @property
    def _pairs(self) -> int:
        return int(self.tasks["pairs"].sum())

    def _cells(self, flag: str) -> list[dict[str, Any]]:
        """The moves that the change caused, of those that have this flag."""
        return self.cells.filter("caused", flag).to_dicts()

    def _score(self, row: Mapping[str, Any], column: str, *, signed: bool = False) -> str:
        return shown(row[column], self.evidence.tasks[row["task"]].scale, signed=signed)

    def _move(self, cell: Mapping[str, Any]) -> str:
        scores = f"{self._score(cell, 'before')} to {self._score(cell, 'after')}"
        bands = f"from {cell['band_before']} to {cell['band_after']}"
        return f"{cell['model']}{on_task(cell['task'])} {bands} ({scores})"

    def _agrees(self, task: Mapping[str, Any], target: str, how: str) -> str:
        versus = task[target] or {}
        figures = f"(Spearman {number(versus.get('new'))} against {number(versus.get('old'))})"
        if self.candidate:
            whom = "people" if target == "people" else "the other judges"
            return f"it agrees {how} with {whom} than {self.sides['old']} does {figures}"
        whom = "people" if target == "people" else "each other"
        return f"the judges agree {how} with {whom} under the edited rubric {figures}"

    def _gains(self) -> Iterator[str]:
        for task in self.tasks.to_dicts():
            name, peers = task_name(task["task"]), task["peers"]
            if task["closer"]:
                cells = [c for c in self._cells("caused") if c["task"] == task["task"]]
                fixed = listing((self._move(c) for c in cells if c["correction"]), 3)
                other = listing((self._move(c) for c in cells if not c["correction"]), 3)
                said = (
                    f"On {name} {self._agrees(task, 'people', 'better')}.",
                    fixed and f"It would correct {fixed}.",
                    other and f"It would move {other}, which the labels do not bear out.",
                )
                yield " ".join(filter(None, said))
            elif task["people"] and not task["further"]:
                yield self._against_people(task)
            if peers and (peers["low"] or 0) > 0 and not (self.candidate and task["people"]):
                yield f"On {name} {self._agrees(task, 'peers', 'better')}."
        if len(self.tasks) and not self.tasks["people"].count():
            yield (
                "Too few of these outputs have people's labels to tell which side is closer to "
                "them. `radar sample` draws a sheet to label."
            )

    def _against_people(self, task: Mapping[str, Any]) -> str:
        versus, (old, new) = task["people"], self.sides.values()
        said = (
            f"On {task_name(task['task'])} the rank correlation with people is "
            f"{number(versus['new'])} for {new}, and {number(versus['old'])} for {old}."
        )
        if versus["low"] is None:
            return f"{said} It takes labels in {MIN_CLUSTERS} clusters to be sure of a gain."
        low, high = (number(versus[end], signed=True) for end in ("low", "high"))
        return f"{said} The difference lies between {low} and {high}."

    def _strictness(self) -> Iterator[str]:
        shifts = []
        for task in self.tasks.filter(pl.col("low") * pl.col("high") > 0).to_dicts():
            about = self.evidence.tasks[task["task"]]
            size = self._score(task, "mean_shift", signed=True).lstrip("+−")
            unit = "" if about.scale.binary else " points"
            kinder = (task["mean_shift"] > 0) != about.lower_is_better
            manner = "more lenient" if kinder else "stricter"
            shifts.append(f"{size}{unit} {manner}{on_task(task['task'])}")
        effect = "That alone does no harm: the bench subtracts it."
        if not self.candidate:
            effect = "A new rubric has its own zero point, so the bench moves with it."
        if shifts:
            yield f"Beside {self.sides['old']} it is {listing(shifts)}. {effect}"

    def _advice(self) -> str:
        old, new = self.sides.values()
        change = f"replacing {old} with {new}" if self.replaces or self.rubric else f"adding {new}"
        blamed, advice = len(self._cells("objection")), self.recommendation
        # With labels the bench may publish people's bands, which no judge's scores decide.
        labelled = self.cells["people"].count()
        band, whose = ("band", " in the judges' view") if labelled else ("published band", "")
        if advice == Recommendation.BETTER:
            fixes = len(self._cells("correction"))
            closer = listing(map(task_name, self.tasks.filter("closer")["task"]))
            corrects = f", and would correct {count(fixes, band)}{whose}" if fixes else ""
            return f"Go ahead with {change}: it is closer to people on {closer}{corrects}."
        if advice == Recommendation.HOLD and blamed:
            return f"Hold off {change}: it would move {count(blamed, band)}{whose}."
        if advice == Recommendation.HOLD:
            first = self.objections[0]
            return f"Look closer before {change}: {first[0].lower()}{first[1:]}"
        if advice == Recommendation.GO:
            return (
                f"Nothing speaks against {change}: over {count(self._pairs, 'output')} scored both "
                f"ways, it moves no {band}{whose} beyond noise."
            )
        if missed := unseen(self.cells):
            return f"No recommendation on {change}: they share no work by {listing(missed)}."
        items = count(min(self.tasks["items"], default=0), "item")
        return (
            f"No recommendation on {change}: on some task both have scored only {items}, and it "
            f"takes {MIN_ITEMS}."
        )
