"""Having the seated judges regrade past work under an edited rubric or prompt.

Only the calls are stored, and no verdict. So nothing that reads verdicts can meet the rehearsal,
before or after the rubric is adopted, and a second run pays for no reply that the first one got.
"""

import re
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from radar import llm
from radar.errors import RadarError
from radar.evidence import JUDGED, LIVE, REASONS, SCORED, Evidence
from radar.evidence.tasks import Task
from radar.panel import roster, scoring
from radar.params import read_text, read_yaml
from radar.replay import shadow
from radar.replay.compare import Trial
from radar.secrets import scrub
from radar.store import Store, outputs

_ANSWERS = {"row": pl.Int64, "score": pl.Float64, "u_reason": pl.String, "reason": pl.String}


def edited(path: Path, name: str, in_force: Task) -> Task:
    """The task with the file's text as its rubric, or with a YAML file's `rubric` and `prompt`."""
    changes = _changes(path, name)
    try:
        task = Task.model_validate(dict(in_force) | changes)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"])
        raise RadarError(f"{path}: {place}{problem['msg'].removeprefix('Value error, ')}") from None
    if (task.scale, task.lower_is_better) != (in_force.scale, in_force.lower_is_better):
        raise RadarError(f"{path} changes the scale, so no score could be set beside an old one.")
    if not changes or not task.gradable:
        raise RadarError(f"{path} holds no rubric and no prompt.")
    if task.identity == in_force.identity:
        raise RadarError(f"{path} is what '{name}' was graded under: there is nothing to rehearse.")
    if task.prompt and task.fill(str) == in_force.fill(str) and task.prompt == in_force.prompt:
        raise RadarError(
            f"The prompt of '{name}' has no {{rubric}}, so no judge would see this edit. Give a "
            "YAML file with the edited `prompt`."
        )
    return task


def _changes(path: Path, name: str) -> dict[str, Any]:
    if not path.is_file():
        raise RadarError(f"rubric (--rubric) takes a file, and there is none at {path!s:.200}.")
    if path.suffix.lower() in (".yaml", ".yml"):
        given = read_yaml(path)
        # An edited copy of tasks.yaml will do.
        entry = tasks.get(name) if isinstance(tasks := given.get("tasks"), dict) else given
        return entry if isinstance(entry, dict) else {}
    text = read_text(path)
    if re.search(r"\{ *output *\}|^(rubric|prompt):", text, re.MULTILINE):
        raise RadarError(
            f"{path} looks like a prompt, or like YAML, and a text file is taken for the rubric. "
            "Put it under `prompt` or `rubric` in a file whose name ends in .yaml."
        )
    return {"rubric": text}


def regrade(
    calling: shadow.Calling, evidence: Evidence, name: str, task: Task
) -> tuple[Trial, llm.Tally]:
    """Each seated judge regrades the sampled outputs that it scored, labelled ones first."""
    with calling.home.store(create=False) as store:
        judges = roster.live_judges(calling.home, store, keys=not calling.dry_run)
        readable = pl.col("output_id").is_in(outputs.with_text(store).implode())
    seated = pl.col("judge").is_in([judge.name for judge in judges])
    past = evidence.gradings.filter(LIVE, SCORED, JUDGED, seated, readable)
    if past.is_empty():
        raise RadarError(
            f"No seated judge has scored an output of '{name}' that has its text, so there is "
            "nothing to regrade. Run `radar grade` first."
        )
    sample = shadow.in_order(past["output_id"], shadow.labelled(evidence))[: calling.limit]
    past = past.unique(["output_id", "judge"], keep="last", maintain_order=True)
    answers: list[tuple[int, float | None, str | None, str | None]] = []

    def record(rows: dict[int, int], output: int, answer: llm.Answer[Any]) -> None:
        score, reason = answer.value or (None, answer.detail)
        answers.append((rows[output], score, answer.u_reason, reason and scrub(reason)))

    def batches(store: Store) -> list[llm.Batch]:
        made = []
        for judge in judges:
            rows = dict(past.filter(judge=judge.name)["output_id", "row"].iter_rows())
            assigned = scoring.Assignment(judge, name, task, [o for o in sample if o in rows])
            made.append(scoring.unrecorded(store, assigned, partial(record, rows)))
        return made

    tally = calling.ask(batches)
    given = pl.DataFrame(answers, _ANSWERS, orient="row")
    rows = past.drop("score", "u_reason").join(given.drop("reason"), "row", maintain_order="left")
    return Trial(rows, lambda rows: given.select(REASONS.names()), rubric=True), tally
