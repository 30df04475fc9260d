"""The replay job: find the two judges' verdicts, and compare them task by task."""

import dataclasses
import datetime as dt
import re
from typing import Annotated, Any, Unpack

import polars as pl
from pydantic import Field

from radar.errors import RadarError, nearest
from radar.evidence import Evidence
from radar.io import Reading, read
from radar.jobs import golive
from radar.jobs.prompts import judge_version
from radar.jobs.replay import shadow
from radar.jobs.replay.result import Replay
from radar.llm import Tally
from radar.models import Model
from radar.params import RunDate, checked
from radar.stats import swap
from radar.stats.verdicts import HUMAN, LIVE
from radar.store import calls, panels
from radar.workspace import Workspace


@checked
def replay(
    candidate: str,
    table: Any = None,
    *,
    replaces: str | None = None,
    task: str | None = None,
    limit: Annotated[int, Field(ge=0)] = 500,
    max_cost: Annotated[float, Field(ge=0)] | None = None,
    dry_run: bool = False,
    date: RunDate | None = None,
    **reading: Unpack[Reading],
) -> Replay:
    """Rehearse `candidate` in place of the judge that it `replaces`, or else as an addition.

    With no table, it grades up to `limit` stored outputs a task that it has not scored yet.
    """
    home, tally, model, gate = Workspace(reading.get("workspace")), Tally(), None, None
    evidence = read(table, **reading)
    if table is None:
        model = home.models().get(candidate)
        replaces = replaces or _older_self(home, model)
    else:
        if _judges(evidence) == [candidate]:
            evidence = shadow.beside(home.evidence(), evidence)
    _check_names(home, evidence, candidate, model, replaces, task)

    rater = None
    if model:
        work = shadow.unseen_work(home, evidence, model, replaces, limit)
        work = [assigned for assigned in work if task in (None, assigned.task_name)]
        tally = shadow.call(home, work, date or dt.date.today(), max_cost, dry_run=dry_run)
        evidence = home.evidence() if work and not dry_run else evidence
        rater = golive.rater_of(evidence, model)
        if live := sorted(golive.replayable(home, evidence)["task"].unique()):
            gate = golive.shortfalls(evidence, live, model)
    if not rater and replaces != candidate:
        rater = _latest(evidence.gradings, candidate)

    name = re.sub(r"[^\w.-]+", "_", f"{candidate}-for-{replaces}" if replaces else candidate)
    result = Replay(candidate, replaces, evidence, tally, dry_run, gate, f"shadow_replay-{name}")
    if rater:
        result = _compare(result, rater, [task] if task else sorted(evidence.tasks))
    with home.store(create=False) as store:
        costs = {
            "candidate": calls.mean_cost(store, candidate, "shadow"),
            "incumbent": replaces and calls.mean_cost(store, replaces, "live"),
        }
    return dataclasses.replace(result, cost_a_verdict=costs) if table is None else result


def _compare(result: Replay, rater: str, names: list[str]) -> Replay:
    evidence, tasks, cells, pairs = result.evidence, [], [], []
    for name in names:
        rows = evidence.gradings.filter(task=name)
        rest = rows.filter(LIVE, pl.col("rater") != rater)
        incumbent = result.replaces and _latest(rest, result.replaces)
        if result.replaces and not incumbent:
            continue
        met = swap.paired(rows, rater, incumbent)
        if met.is_empty():
            continue
        figures = swap.distance(met)
        u_rates = {f"{side}_u_rate": met[side].null_count() / len(met) for side in ("new", "old")}
        versus = {target: swap.closeness(met, target) for target in ("people", "peers")}
        tasks.append({"task": name, "outputs": len(met)} | figures | u_rates | versus)
        pairs.append(met.with_columns(task=pl.lit(name)))
        if figures["pairs"]:
            task, zero = evidence.tasks[name], evidence.zero.get(name)
            moved = swap.moves(rows, task, zero, rater, incumbent)
            cells.append(moved.select(pl.lit(name).alias("task"), pl.all()))
    return dataclasses.replace(
        result,
        tasks=tasks,
        pairs=pl.concat(pairs) if pairs else result.pairs,
        cells=swap.blame(pl.concat(cells)) if cells else result.cells,
    )


def _older_self(home: Workspace, model: Model | None) -> str | None:
    """A changed entry replaces the version of itself that is seated."""
    with home.store(create=False) as store:
        seats = [seat for panel in panels.history(store)[-1:] for seat in panel.seats]
    for seat in seats:
        if model and seat.name == model.name and seat.version != judge_version(model):
            return seat.name
    return None


def _judges(evidence: Evidence) -> list[str]:
    return sorted(
        evidence.gradings.lazy().filter(~HUMAN).select("judge").unique().collect()["judge"]
    )


def _latest(gradings: pl.DataFrame, judge: str) -> str | None:
    """The version of this judge that graded last."""
    rater: str | None = gradings.filter(~HUMAN, judge=judge).select(pl.last("rater")).item()
    return rater


def _check_names(
    home: Workspace,
    evidence: Evidence,
    candidate: str,
    model: Model | None,
    replaces: str | None,
    task: str | None,
) -> None:
    judges, source = _judges(evidence), evidence.source
    if not judges:
        raise RadarError(
            f"There is no past work to replay: {source} has no other judge's scores. Run "
            "`radar grade` or `radar import` first, or give a file that holds the panel's too."
        )
    if not model and candidate not in judges:
        known = nearest(candidate, {*judges, *home.models()})
        raise RadarError(f"'{candidate}' has no verdicts in {source} and cannot be called. {known}")
    if replaces and replaces not in judges:
        raise RadarError(f"No judge '{replaces}' in {source}. {nearest(replaces, judges)}")
    if replaces == candidate and not _older_self(home, model):
        raise RadarError(f"'{candidate}' cannot replace itself. Name another judge, or none.")
    if task and task not in evidence.tasks:
        raise RadarError(f"No task '{task}' in {source}. {nearest(task, evidence.tasks)}")
