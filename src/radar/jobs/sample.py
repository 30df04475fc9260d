"""A random sheet of outputs for people to label."""

import polars as pl

from radar.errors import RadarError, nearest
from radar.io.names import TEXTS
from radar.io.scales import Rubric
from radar.io.verdicts import LABELS
from radar.outcome import count
from radar.store import imports
from radar.workspace import Workspace


def draw_sheet(
    workspace: Workspace, size: int, *, task: str | None = None, seed: int | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """A sheet, and what to know of it. Every output that a judge met live has the same chance."""
    evidence = workspace.evidence(["live"])
    judged = evidence.gradings.filter(~pl.col("judge_mode").is_in(LABELS))
    if judged.is_empty():
        raise RadarError("The store has no graded outputs. Run `radar grade` or `radar import`.")
    if task is not None:
        if task not in (tasks := set(judged["task"].unique())):
            raise RadarError(f"The store has no gradings of '{task}'. {nearest(task, tasks)}")
        judged = judged.filter(pl.col("task") == task)
    pool = judged.select("output_id", "task", "row").unique("output_id").sort("output_id")
    drawn = pool.sample(min(size, pool.height), shuffle=True, seed=seed)
    ids = drawn["output_id"].to_list()
    with workspace.store(create=False) as store:
        outputs = imports.outputs(store, ids).drop("task")
        rubrics = []
        for name, row in drawn.unique("task").select("task", "row").iter_rows():
            scored = evidence.tasks[name]
            version = Rubric(name, imports.task_of(store, row)["hash"], scored).version
            rubrics.append((name, scored.rubric or None, str(scored.scale), version))
    asked = pl.DataFrame(
        rubrics, dict.fromkeys(("task", "rubric", "scale", "task_version"), pl.String), orient="row"
    )
    rows = drawn.join(asked, "task", maintain_order="left")
    for facts in (outputs, evidence.texts(ids)):
        rows = rows.join(facts, "output_id", "left", maintain_order="left")
    blank = pl.lit(None, pl.String)
    sheet = rows.select(
        "task",
        "item",
        *(name for name in (*TEXTS, "rubric") if rows[name].count()),
        "scale",
        score=blank,
        reason=blank,
        judge=blank,
        judge_kind=pl.lit("human"),
        model="model",
        task_version="task_version",
        output_key=pl.coalesce("key", "t" + pl.col("hash"), pl.lit("u")) + "/" + pl.col("item"),
    )
    notes = [f"Drew {drawn.height:,} of {count(pool.height, 'live output')} at random."]
    if missing := rows["output"].null_count():
        notes.append(f"{missing:,} have no text in the store; `radar import OUTPUTS` adds texts.")
    return sheet, notes
