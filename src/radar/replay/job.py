"""`radar replay`: get the verdicts on trial, and compare them with the published ones."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

import polars as pl
from pydantic import Field

from radar import llm
from radar.errors import RadarError, nearest
from radar.evidence import JUDGED, Evidence, Lookup
from radar.models import Model
from radar.outcome import Doubt, failing, listing
from radar.panel import golive
from radar.panel.prompts import judge_version
from radar.params import RunDate, checked
from radar.read.reading import Format, Reading, read
from radar.replay import shadow
from radar.replay.compare import Recommendation, Trial, compare
from radar.replay.result import Replay
from radar.replay.rubric import edited, regrade
from radar.replay.shadow import Calling
from radar.store import calls, panels
from radar.workspace import Workspace


@checked
def replay(
    candidate: str | None = None,
    table: Any = None,
    *,
    replaces: str | None = None,
    rubric: Path | None = None,
    task: str | None = None,
    limit: Annotated[int, Field(ge=0)] = 500,
    max_cost: Annotated[float, Field(ge=0)] | None = None,
    dry_run: bool = False,
    date: RunDate | None = None,
    fail_on: str | Sequence[str] | None = None,
    **reading: Unpack[Reading],
) -> Replay:
    """Rehearse a new judge, or an edited rubric, on past work. No published figure changes.

    `candidate` takes the place of the judge that it `replaces`, or else joins the panel. Its
    verdicts come from `table`; with none, it grades up to `limit` more stored outputs a task.
    `rubric` is a text file, or a YAML file with `rubric` or `prompt`: under it the seated judges
    regrade `limit` outputs of `task`. Labelled outputs come first, and the calls stay within
    `max_cost` dollars; `dry_run` only counts them. `fail_on` names the recommendations that make
    the exit code 4. `radar.read` explains the other arguments.
    """
    failing(fail_on, Recommendation)
    calling = Calling(Workspace(reading.get("workspace")), limit, date or dt.date.today(), dry_run)
    with llm.budget(max_cost):
        if rubric and not candidate and not replaces and table is None:
            result = _of_rubric(calling, rubric, task, reading)
        elif rubric or not candidate:
            raise RadarError(
                "Rehearse one change: name a candidate judge, or give rubric (--rubric FILE) with "
                "no candidate, replaces or table."
            )
        elif table is None:
            result = _of_stored(calling, candidate, replaces, task, reading)
        else:
            result = _of_table(table, candidate, replaces, task, reading)
    return replace(result, dry_run=dry_run, fail_on=fail_on)


def _of_rubric(calling: Calling, path: Path, name: str | None, reading: Reading) -> Replay:
    evidence = read(**reading)
    _require_work(evidence, name)
    if not name and len(evidence.tasks) > 1:
        raise RadarError(f"Name the rubric's task (--task): {listing(evidence.tasks, 20)}.")
    evidence = evidence.only(name := name or next(iter(evidence.tasks)))
    trial, tally = regrade(calling, evidence, name, edited(path, name, evidence.tasks[name]))
    frames = compare(evidence, {name: trial})
    return Replay(**frames, rubric=path.name, evidence=evidence, tally=tally)


def _of_stored(
    calling: Calling, candidate: str, replaces: str | None, task: str | None, reading: Reading
) -> Replay:
    home, evidence, tally, gate = calling.home, read(**reading), llm.Tally(), None
    model = home.models().get(candidate)
    # A changed entry replaces the version of itself that is seated.
    renewed = bool(model and _older_self_seated(home, model))
    replaces = replaces or (candidate if renewed else None)
    _require_work(evidence, task)
    # A filter chooses the outputs. The candidate's verdicts on them count whatever their date.
    filtered = reading.get("where") or reading.get("since")
    whole = home.evidence() if filtered else evidence
    if not model:
        _require_judge(whole, candidate, home)
    _require_incumbent(evidence, replaces, None if renewed else candidate)
    if model:
        chosen = evidence.only(task) if task else evidence
        tally = shadow.call(calling, chosen, whole, model, replaces)
        if tally.judged + tally.undetermined:
            evidence = read(**reading)
            whole = home.evidence() if filtered else evidence
        if live := sorted(golive.replayable(home, whole)["task"].unique()):
            gate = golive.shortfalls(whole, live, model)
    rows = whole.gradings.filter(shadow.its_own(model)) if model else None
    if rows is None or (rows.is_empty() and replaces != candidate):
        rows = _latest(whole, candidate)
    with home.store(create=False) as store:
        asked = {candidate: "shadow"} | ({replaces: "live"} if replaces and not renewed else {})
        costs = {judge: calls.mean_cost(store, judge, why) for judge, why in asked.items()}
    known = [
        {"judge": j, "dollars_a_thousand": 1000 * c} for j, c in costs.items() if c is not None
    ]
    if rows.is_empty() and not tally.calls + tally.unasked and calling.limit:
        why = Doubt(
            "A candidate can be called only on stored outputs that have their texts, and that "
            "were graded or imported under the rubric in params/tasks.yaml."
        )
        evidence = replace(evidence, notes=[*evidence.notes, why])
    result = _compared(evidence, rows, whole.reasons, candidate, replaces, task)
    return replace(result, tally=tally, go_live_shortfalls=gate, costs=pl.DataFrame(known))


def _of_table(
    table: Any, candidate: str, replaces: str | None, task: str | None, reading: Reading
) -> Replay:
    choosing: Any = {key: v for key, v in reading.items() if key not in Format.__annotations__}
    unfiltered: Any = reading | {"where": None, "since": None}
    file = read(table, **unfiltered)
    _require_work(file, None)
    _require_judge(file, candidate, None)
    if _judges(file) == [candidate]:
        evidence = read(**choosing)
        _require_work(evidence, task)
        rows, note = shadow.beside(evidence, file, reading.get("scale"))
        evidence = replace(evidence, notes=[*file.notes, note, *evidence.notes])
        _require_incumbent(evidence, replaces, None)
    else:
        evidence, rows = read(file, **choosing), _latest(file, candidate)
        _require_work(evidence, task)
        _require_incumbent(evidence, replaces, candidate)
    return _compared(evidence, rows, file.reasons, candidate, replaces, task)


def _compared(
    evidence: Evidence,
    rows: pl.DataFrame,
    reasons: Lookup,
    candidate: str,
    replaces: str | None,
    task: str | None,
) -> Replay:
    trials = {}
    for (name,), own in rows.group_by("task"):
        if task in (None, name):
            kept = own.join(evidence.only(name).gradings, "output_id", "semi")
            trials[name] = Trial(kept, reasons, replaces)
    frames = compare(evidence, trials)
    return Replay(**frames, candidate=candidate, replaces=replaces, evidence=evidence)


def _older_self_seated(home: Workspace, model: Model) -> bool:
    with home.store(create=False) as store:
        seats = panels.seated(store)
    return any(s.name == model.name and s.version != judge_version(model) for s in seats)


def _judges(evidence: Evidence) -> list[str]:
    return sorted(
        evidence.gradings.lazy().filter(JUDGED).select("judge").unique().collect()["judge"]
    )


def _latest(evidence: Evidence, judge: str) -> pl.DataFrame:
    """The verdicts of the version of this judge that graded last."""
    rows = evidence.gradings.filter(JUDGED, judge=judge)
    return rows.filter(pl.col("rater") == pl.last("rater"))


def _require_work(evidence: Evidence, task: str | None) -> None:
    if not evidence.tasks or not any(_judges(evidence.only(name)) for name in evidence.tasks):
        raise RadarError(
            f"There is no past work to replay: {evidence.source} has no judge's scores, and "
            "comparisons are not replayed. Run `radar grade` or `radar import` first, or give a "
            "file that holds the panel's scores too."
        )
    if task and task not in evidence.tasks:
        raise RadarError(f"No task '{task}' in {evidence.source}. {nearest(task, evidence.tasks)}")


def _require_judge(evidence: Evidence, candidate: str, home: Workspace | None) -> None:
    if candidate not in (judges := _judges(evidence)):
        known = nearest(candidate, {*judges, *(home.models() if home else ())})
        raise RadarError(
            f"'{candidate}' has no verdicts in {evidence.source} and cannot be called. {known}"
        )


def _require_incumbent(evidence: Evidence, replaces: str | None, candidate: str | None) -> None:
    if replaces and replaces not in (judges := _judges(evidence)):
        raise RadarError(f"No judge '{replaces}' in {evidence.source}. {nearest(replaces, judges)}")
    if replaces and replaces == candidate:
        raise RadarError(f"'{candidate}' cannot replace itself. Name another judge, or none.")
