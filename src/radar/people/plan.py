"""`radar.plan`: the cheapest panel that is good enough, and the work that would settle a gap."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Unpack

import numpy as np
import polars as pl
from pydantic import Field
from scipy import special

from radar.bench import board
from radar.bench.effects import WEAK
from radar.bench.graded import Graded
from radar.bench.intervals import Z
from radar.bench.standings import Standings, shown
from radar.errors import RadarError
from radar.evidence import JUDGED, LIVE, Evidence
from radar.explore import traits
from radar.outcome import Doubt, Outcome, count, dollars, listing, on_task, task_name, tracked
from radar.params import checked
from radar.people import calibration, selection
from radar.people.calibration import MIN_LABELS, Calibration
from radar.people.sample import scored_tasks
from radar.read.reading import Reading, read
from radar.result import Result, bools, floats, frame, hidden, ints, strings
from radar.store import calls
from radar.workspace import Workspace

LOSS = 0.02  # in rank correlation with people: a quarter of its standard error on 100 labels
GAP = 0.5  # in points of a 1-10 scale
POWER = 0.8
ITEMS_SHARE = 0.2  # of a gap's variance that is left to the items, which cost less than labels
MIN_SHARED = 30
MIN_COVERAGE = 0.6  # of the shared outputs; four judges drawn two at a time each have only half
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
    def size(self) -> int:
        """That of the option which is recommended."""
        return len(self.recommended) - len(self.unmeasured)

    @property
    def outcome(self) -> Outcome:
        headline = self._choice()
        if self.unmeasured:
            who = listing(self.unmeasured)
            headline += f" Keep {who} too, until there is enough shared work to compare."
        if (high := self.options["high"][-1]) is not None and high < WEAK:
            headline += " But even all of them barely follow people: try other judges or rubrics."
        name = self.evidence.report_name("panel_plan")
        outcome = Outcome("The panel plan", headline, name, simulated=self.evidence.simulated)
        seat = [f"To seat the recommended judges: {self.command}"] if self.command else []
        return outcome.having_read([*self.evidence.notes, *map(Doubt, self.notes), *seat])

    def _choice(self) -> str:
        chosen = self.options.row(by_predicate=pl.col("size") == self.size, named=True)
        whole, names = self.options.row(-1, named=True), listing(chosen["judges"])
        if whole["size"] == 1:
            return f"Only {names} judged most of this work, so there is no panel to shrink."
        if chosen == whole:
            return f"Keep {names}: no cheaper panel keeps the agreement, the leaders and two labs."
        agreement = (
            f"Their rank correlation with the whole panel is {chosen['whole']:.2f}."
            if whole["people"] is None
            else f"That loses {max(chosen['loss'], 0):.2f} of the whole panel's rank correlation "
            f"of {whole['people']:.2f} with people."
        )
        share = f"{chosen['cost'] / whole['cost']:.0%} of the cost"
        return f"Of the {whole['size']} judges compared, keep {names}, for {share}. {agreement}"

    @property
    def subtitle(self) -> str:
        outputs, labels = (self.tasks[name].sum() for name in ("outputs", "labels"))
        return f"{listing(self.tasks['task'])}: {outputs:,} outputs, {labels:,} of them labelled"

    @property
    def findings(self) -> list[str]:
        found = [f"To seat them: {self.command}"] if self.command else []
        if self.command and len(self.recommended) < 3:
            found += ["It takes three judges, or anchors, for the watch to tell which one drifted."]
        if len(few := self.tasks.filter(pl.col("labels") < MIN_LABELS)):
            found.append(
                f"With under {MIN_LABELS} labels on {listing(map(task_name, few['task']))}, the "
                "plan can only imitate the whole panel there. `radar sample` draws a sheet."
            )
        rows = self.settle.filter(size=self.size).drop_nulls("items")
        for row in rows.unique("task", keep="last", maintain_order=True).to_dicts():
            cost = f"{row['cost']:,.0f} calls" if self.unit == "calls" else dollars(row["cost"])
            labels = f"and {row['labels']:,} labels" if row["labels"] else "in the judges' view"
            gap = shown(row["gap"], self.evidence.tasks[row["task"]].scale, signed=True)[1:]
            found.append(
                f"To settle a gap of {gap}{on_task(row['task'])} takes {row['items']:,} "
                f"items, graded by {count(row['size'], 'judge')} ({cost}), {labels}."
            )
        return found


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
    prices = _prices(judges, Workspace(reading.get("workspace")))
    options = selection.options(tasks, judges, prices or dict.fromkeys(judges, 1.0))
    panels = options["judges"].to_list()
    outlooks = [_outlook(one, panels, gap) for one in tracked("Plan", tasks, "tasks")]
    leaders = pl.concat(part for part, _ in outlooks)
    settle = pl.concat((part for _, part in outlooks), how="diagonal_relaxed")
    moves = leaders.group_by("size").agg(pl.any("matters"), leaders_change=pl.any("changed"))
    good = (pl.col("loss") <= LOSS) & pl.col("diverse") & ~pl.col("matters").fill_null(False)
    options = options.join(moves, "size", "left", maintain_order="left")
    options = options.with_columns(enough=good | (pl.col("size") == len(judges)))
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
    """The tasks to plan on, the judges to compare, and notes on what is left out.

    The judges are those of the task with most verdicts. A task that lacks one of them is left out.
    """
    found = {graded.name: _shared(graded, seated) for graded in scored_tasks(evidence, task)}
    usable = [pair for pair in found.values() if pair]
    enough = f"at least {MIN_SHARED} outputs that most of the judges graded"
    if not usable:
        raise RadarError(f"To compare judges takes {enough}. Grade some by the panel route.")
    largest, judges = max(usable, key=lambda pair: len(pair[0].rows))
    tasks, notes = [graded for graded, own in usable if judges <= own], []
    for name, pair in found.items():
        if not pair:
            notes.append(f"Left out {name}: a task needs {enough}.")
        elif lacking := sorted(judges - pair[1]):
            why = f"{listing(lacking)} scored too little of it"
            notes.append(f"Left out {name}: {why}. Plan it alone with --task.")
    asked = (evidence.only(g.name).gradings.filter(JUDGED, LIVE)["judge"].unique() for g in tasks)
    if absent := sorted(set(seated or pl.concat(asked)) - judges):
        where = task_name(largest.name)
        notes.append(f"Left out {listing(absent)}, for scoring too little of {where}.")
    return tasks, sorted(judges), notes


def _shared(graded: Graded, seated: Sequence[str]) -> tuple[Graded, set[str]] | None:
    """The task on the outputs that most judges scored, and the judges that scored most of those.

    `seated` limits the judges, if it names any of them. None if too little was graded in common.
    """
    rows = graded.rows.filter(graded.fit.verdicts.live).select("output_id", "model", "judge")
    if rows["judge"].is_in(seated).any():
        rows = rows.filter(pl.col("judge").is_in(seated))
    scored_by = pl.col("judge").n_unique().over("output_id")
    common = rows.filter(scored_by > scored_by.max() / 2).unique()
    ids = common["output_id"].unique()
    models = common.unique("output_id")["model"]
    # A judge is not asked about its own model, so those outputs do not count against it.
    counts = common.group_by("judge").len().rows()
    judges = {judge for judge, n in counts if n >= MIN_COVERAGE * (models != judge).sum()}
    if len(ids) < MIN_SHARED or len(judges) < min(2, rows["judge"].n_unique()):
        return None
    if len(ids) < len(graded.outputs):
        kept = graded.evidence.filter(pl.col("output_id").is_in(ids.implode()))
        graded = Graded.of(kept, graded.name) or graded
    return graded, judges


def _prices(judges: Sequence[str], home: Workspace) -> dict[str, float] | None:
    """The mean cost of each judge's recent calls; None unless all are known and some cost money."""
    with home.store(create=False) as store:
        found = {judge: calls.mean_cost(store, judge, "live") for judge in judges}
    known = {judge: price for judge, price in found.items() if price is not None}
    return known if len(known) == len(judges) and any(known.values()) else None


def _outlook(
    graded: Graded, panels: Sequence[Sequence[str]], gap: float | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For each panel, the last being the whole: its leaders, and the work that settles `gap`.

    The corrections are those fitted on all the judges, since the store keeps their verdicts.
    """
    task, v = graded.task, graded.fit.verdicts
    gap = task.scale.points(GAP) if gap is None else gap
    # The variance at which a test at 5% finds the gap with the chance POWER.
    allowed = (gap / (Z + special.ndtri(POWER))) ** 2
    calibrated = np.isfinite(graded.human).sum() >= MIN_LABELS
    lengths = traits.of_scores(graded) if calibrated else None
    led: list[dict[str, Any]] = []
    work = []
    for panel in panels:
        live = v.live & graded.rows["judge"].is_in(panel).to_numpy()
        alone = replace(graded, fit=replace(graded.fit, verdicts=replace(v, live=live)))
        *_, variance = _by_judges(alone)
        leading = Standings.of_judges(alone).leaders
        row: dict[str, Any] = {"size": len(panel), "gap": gap}
        work.append(dict(row, basis="judges", items=max(variance / allowed, board.MIN_ITEMS)))
        if calibrated:
            data = calibration.predictors(alone, lengths)
            found = Calibration.of(data, task.scale)
            people = Standings.of_people(graded.name, task, found)
            leading = people.leaders
            work.append(row | {"basis": "people"} | _by_people(found, variance, allowed))
        led.append({"size": len(panel), "models": leading})
    now = led[-1]["models"]
    for one in led:
        then = one["models"]
        one["changed"] = set(then) != set(now)
        # Few labels leave many leaders, whose fringe comes and goes. Only the first matters then.
        reversed_ = bool(now) and not (now[0] in then and then[0] in now)
        one["matters"] = reversed_ if calibrated else one["changed"]
    basis, name = pl.lit("people" if calibrated else "judges"), pl.lit(graded.name)
    table = pl.DataFrame(led, schema_overrides={"models": pl.List(pl.String)})
    needed = pl.DataFrame(work, infer_schema_length=None).fill_nan(None)
    return (
        table.with_columns(task=name, basis=basis).filter(len(v.models) > 1),
        needed.with_columns(pl.col("items").cast(float).ceil(), task=name),
    )


def _by_judges(graded: Graded) -> tuple[pl.DataFrame, pl.DataFrame, float]:
    """The judges' scores and gaps, and a usual gap's variance on one item."""
    entries, lower = board.Board.of(graded.fit), graded.task.lower_is_better
    cells = board.best_first(board.cells(entries, graded.task), lower)
    gaps = board.gaps(entries, cells["model"].to_list(), lower)
    return cells, gaps, _on_one_item(gaps, cells, ((pl.col("high") - pl.col("low")) / 2 / Z) ** 2)


def _by_people(found: Calibration, predicted: float, allowed: float) -> dict[str, float]:
    """The N items and 2n labels for which predicted/N + 2σ²/n is `allowed`."""
    noise = 2 * found.posterior.noise
    each = np.ceil(max(noise / (1 - ITEMS_SHARE) / allowed, MIN_LABELS / 2))
    return {"items": max(predicted / ITEMS_SHARE / allowed, each), "labels": 2 * each}


def _on_one_item(gaps: pl.DataFrame, cells: pl.DataFrame, variance: pl.Expr) -> float:
    """The median over pairs. With no pair to go by, two models are taken to be unrelated."""
    usual = (variance * pl.col("items")).filter(pl.col("items") > 1).median()
    paired = gaps.select(usual).item() if len(gaps) else None
    return float(2 * (cells.select(usual).item() or np.nan) if paired is None else paired)
