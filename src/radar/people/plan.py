"""`radar plan`: the judges' recorded prices, the plan, and what it says."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any, Literal, Unpack

import numpy as np
import polars as pl
from pydantic import Field

from radar.bench.effects import WEAK
from radar.bench.graded import Graded
from radar.bench.standings import shown
from radar.errors import RadarError
from radar.evidence import JUDGED, LIVE, Evidence
from radar.outcome import Doubt, Outcome, count, dollars, listing, on_task, task_name, tracked
from radar.params import checked
from radar.people import panels as planning
from radar.people.calibration import MIN_LABELS
from radar.people.sample import scored_tasks
from radar.read.reading import Reading, read
from radar.result import Result, bools, floats, frame, hidden, ints, strings
from radar.store import calls
from radar.workspace import Workspace

_NAMES = pl.List(pl.String)


@dataclass(frozen=True, repr=False, kw_only=True)
class Plan(Result):
    """`options` has the best panel of each size, with its `cost` for one output in `unit`.

    `people`, from `low` to `high`, is its cross-validated rank correlation with people, and `whole`
    that with the whole panel. `leaders` has whom each would name, and `settle` the items, labels
    and cost that would tell two models apart.
    """

    options: pl.DataFrame = frame(
        {"size": pl.Int64, "judges": _NAMES, "labs": pl.Int64}
        | floats("cost", "people", "low", "high", "whole", "loss")
        | bools("leaders_change", "enough")
    )
    recommended: Sequence[str] = ()
    #: Seated judges that could not be compared with the rest, and so stay among `recommended`.
    unmeasured: Sequence[str] = ()
    command: str | None = None
    unit: Literal["dollars", "calls"] = "calls"
    leaders: pl.DataFrame = frame(
        strings("task") | ints("size") | strings("basis") | {"models": _NAMES} | bools("changed")
    )
    settle: pl.DataFrame = frame(
        strings("task", "basis") | floats("gap") | ints("size", "items", "labels") | floats("cost")
    )
    #: The tasks and the labels that the plan rests on.
    tasks: pl.DataFrame = frame(strings("task") | ints("outputs", "labels"))
    notes: Sequence[str] = ()
    evidence: Evidence = hidden()

    @property
    def outcome(self) -> Outcome:
        name = self.evidence.report_name("panel_plan")
        headline = self._headline()
        if self.unmeasured:
            who = listing(self.unmeasured)
            headline += f" Keep {who} too, until there is enough shared work to compare."
        if (high := self.options["high"][-1]) is not None and high < WEAK:
            headline += " But even all of them barely follow people: try other judges or rubrics."
        told = Outcome("The panel plan", headline, name, simulated=self.evidence.simulated)
        seat = [f"To seat the recommended judges: {self.command}"] if self.command else []
        return told.having_read([*self.evidence.notes, *map(Doubt, self.notes), *seat])

    @property
    def subtitle(self) -> str:
        outputs, labels = (self.tasks[name].sum() for name in ("outputs", "labels"))
        return f"{listing(self.tasks['task'])}: {outputs:,} outputs, {labels:,} of them labelled"

    @property
    def findings(self) -> list[str]:
        return [*self._advice(), *self._work()]

    def _headline(self) -> str:
        chosen, whole = self._chosen, self.options.row(-1, named=True)
        if whole["size"] == 1:
            only = whole["judges"][0]
            return f"Only {only} judged most of this work, so there is no panel to shrink."
        compared = " that can be compared" if self.notes else ""
        if chosen == whole:
            everyone = "both" if whole["size"] == 2 else f"all {whole['size']}"
            return (
                f"Keep {everyone} judges{compared}: "
                "no cheaper panel was found to keep the agreement, the leaders and two labs."
            )
        share = chosen["cost"] / whole["cost"]
        spent = "calls" if self.unit == "calls" else "cost"
        return (
            f"Of the {whole['size']} judges{compared}, keep {listing(chosen['judges'])}, for "
            f"{share:.0%} of the {spent}: {self._agreement(chosen, whole)}."
        )

    def _agreement(self, chosen: Mapping[str, Any], whole: Mapping[str, Any]) -> str:
        if None in (chosen["people"], whole["people"]):
            measure = f"{chosen['whole']:.2f} with the whole panel (no labels tell about people)"
        elif self._passes:
            loss = f"{chosen['loss']:.2f}" if chosen["loss"] >= 0.005 else "nothing"
            return f"ties aside, that loses {loss} of the whole panel's agreement with people"
        else:
            measure = f"{chosen['people']:.2f} with people, against {whole['people']:.2f} for all"
            return f"expect a rank correlation of {measure}"
        return f"a rank correlation of {measure}"

    @property
    def _passes(self) -> bool:
        """Whether the labels of some task are passes and fails."""
        labelled = self.tasks.filter(pl.col("labels") >= MIN_LABELS)["task"]
        return any(self.evidence.tasks[name].scale.binary for name in labelled)

    @property
    def size(self) -> int:
        """That of the option which is recommended."""
        return len(self.recommended) - len(self.unmeasured)

    @property
    def _chosen(self) -> dict[str, Any]:
        return self.options.row(by_predicate=pl.col("size") == self.size, named=True)

    def _advice(self) -> Iterator[str]:
        if self.command:
            known = ", once params/models.yaml has them" if self.evidence.files else ""
            yield f"To seat them{known}: {self.command}"
            own = self.leaders.filter(size=self.size)
            if len(moved := own.filter("changed")):
                yield f"The leaders would change a little on {listing(moved['task'])}."
            elif len(own):
                yield "The leaders would stay the same."
            if len(self.recommended) < 3:
                yield "It takes three judges, or anchors, for the watch to tell which one drifted."
        if self._passes:
            yield "On pass/fail, ties flatter a small panel's rank correlation: go by `loss`."
        if self.command and not self.options["labs"][-1]:
            yield "No judge's lab is known, so these may all be of one: add a `judge_lab` column."
        if len(few := self.tasks.filter(pl.col("labels") < MIN_LABELS)):
            yield (
                f"With under {MIN_LABELS} labels on {listing(map(task_name, few['task']))}, the "
                "plan can only imitate the whole panel there. `radar sample` draws a sheet."
            )

    def _work(self) -> Iterator[str]:
        rows = self.settle.filter(size=self.size).drop_nulls("items")
        for row in rows.unique("task", keep="last", maintain_order=True).iter_rows(named=True):
            cost = (
                count(round(row["cost"]), "call") if self.unit == "calls" else dollars(row["cost"])
            )
            labels = f", and {row['labels']:,} labels" if row["labels"] else ", in the judges' view"
            if row["labels"] and row["labels"] >= 2 * row["items"]:
                labels += ": one for every output, so the judges save none"
            gap = shown(row["gap"], self.evidence.tasks[row["task"]].scale, signed=True)[1:]
            yield (
                f"To settle a gap of {gap}{on_task(row['task'])} takes {row['items']:,} "
                f"items, graded by {count(row['size'], 'judge')} ({cost}){labels}."
            )


@checked
def plan(
    table: Any = None,
    *,
    task: str | None = None,
    gap: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None,
    **reading: Unpack[Reading],
) -> Plan:
    """Find the cheapest panel that loses nothing that matters, from a table or else the store.

    One panel serves all tasks, unless `task` names one. `gap` is the difference between two models
    that should be settled, on the task's scale; by default half a point of a 1-10 scale.
    """
    evidence = read(table, **reading)
    seated = [seat.name for panel in evidence.panels[-1:] for seat in panel.seats]
    tasks, judges, notes = _comparable(evidence, task, seated)
    prices = _prices(judges, Workspace(reading.get("workspace"))) if evidence.stored else None
    options = planning.options(tasks, judges, prices or dict.fromkeys(judges, 1.0))
    panels = options["judges"].to_list()
    outlooks = [planning.outlook(one, panels, gap) for one in tracked("Plan", tasks, "tasks")]
    leaders, settle = (
        pl.concat(parts, how="diagonal_relaxed") for parts in zip(*outlooks, strict=True)
    )
    options = planning.judged(options, leaders)
    chosen = options.filter("enough").sort("cost", "size")["judges"][0].to_list()
    unmeasured = sorted(set(seated) - set(judges)) if set(seated) & set(judges) else []
    kept = sorted([*chosen, *unmeasured])
    seats = ["--", *kept] if any(name.startswith("-") for name in kept) else kept
    settle = settle.join(options["size", "cost"], "size", maintain_order="left")
    return Plan(
        options=options,
        recommended=kept,
        unmeasured=unmeasured,
        command=f"radar panel set {shlex.join(seats)}" if chosen != judges else None,
        unit="dollars" if prices else "calls",
        leaders=leaders,
        settle=settle.with_columns(cost=2 * pl.col("items") * pl.col("cost")),
        tasks=pl.DataFrame(
            {"task": g.name, "outputs": len(g.outputs), "labels": np.isfinite(g.human).sum()}
            for g in tasks
        ),
        notes=notes,
        evidence=evidence,
    )


def _comparable(
    evidence: Evidence, task: str | None, seated: Sequence[str]
) -> tuple[list[Graded], list[str], list[str]]:
    """The tasks to plan on, the judges that can be compared on all of them, and notes."""
    found = {g.name: planning.shared(g, seated) for g in scored_tasks(evidence, task)}
    usable = [pair for pair in found.values() if pair]
    enough = f"at least {planning.MIN_SHARED} outputs that most of the judges graded"
    if not usable:
        raise RadarError(f"To compare judges takes {enough}. Grade some by the panel route.")
    owns = [set(own) for _, own in usable]
    if any(one.isdisjoint(other) for one, other in combinations(owns, 2)):
        raise RadarError("The tasks have different judges. Plan one by one, with --task (task=).")

    def served(judges: set[str]) -> list[Graded]:
        return [graded for graded, own in usable if judges <= set(own)]

    # Either a task or a judge that it lacks must go: whichever leaves more verdicts.
    choices = [set.intersection(*owns), *owns]
    kept = max(choices, key=lambda own: len(own) * sum(len(g.outputs) for g in served(own)))
    tasks, judges, notes = served(kept), sorted(kept), []
    if skipped := sorted(name for name, pair in found.items() if not pair):
        notes.append(f"Left out {listing(skipped)}: a task needs {enough}.")
    for graded, own in usable:
        if lacking := sorted(kept - set(own)):
            why = f"{listing(lacking)} scored too little of it. Plan it alone with --task"
            notes.append(f"Left out {graded.name}: {why}.")
    planned = pl.col("task").is_in([graded.name for graded in tasks])
    everyone = set(seated) or set(evidence.gradings.filter(JUDGED, LIVE, planned)["judge"].unique())
    if absent := sorted(everyone - kept):
        short = [g.name for g, own in usable if kept <= set(own) and set(absent) - set(own)]
        where = f" on {listing(short)}" if len(tasks) > 1 else ""
        notes.append(f"Left out {listing(absent)}, for scoring too little of the same work{where}.")
    return tasks, judges, notes


def _prices(judges: Sequence[str], home: Workspace) -> dict[str, float] | None:
    """The mean cost of each judge's recent calls; None unless all are known and some cost money."""
    with home.store(create=False) as store:
        found = {judge: calls.mean_cost(store, judge, "live") for judge in judges}
    known = {judge: price for judge, price in found.items() if price is not None}
    return known if len(known) == len(judges) and any(known.values()) else None
