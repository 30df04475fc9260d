"""The replay report's blocks."""

from typing import Any

import altair as alt
import polars as pl

from radar import report
from radar.jobs.replay.result import Replay
from radar.outcome import count, dollars
from radar.report import Blocks, Html, charts, number, percent
from radar.stats.board import band_cuts

MAX_MODELS = 40
MAX_TEXT = 3000


def whole(result: Replay) -> Blocks:
    return Blocks(opening(result), agreement(result), bands(result))


def opening(result: Replay) -> object:
    findings = list(result.objections)
    for task in result.tasks:
        if (people := task["people"]) and (people["low"] or 0) > 0:
            findings.append(
                f"On {task['task']} it agrees better with people than {result.incumbent} does "
                f"(Spearman {number(people['new'])} against {number(people['old'])})."
            )
        if task["low"] is not None and task["low"] * task["high"] > 0:
            manner = "more lenient" if task["mean_shift"] > 0 else "stricter"
            size = abs(task["mean_shift"])
            binary = result.evidence.tasks[task["task"]].scale.binary
            amount = f"{number(100 * size, 0)} percentage points" if binary else number(size)
            findings.append(
                f"On {task['task']} it is {amount} {manner} than "
                f"{result.incumbent}. That alone does no harm: the bench subtracts it."
            )
    if result.gate is not None:
        ready = "It is measured well enough to go live with `radar panel set`."
        findings += [f"Not ready to go live. {line}" for line in result.gate] or [ready]
    if not result.tasks and not result.dry_run:
        findings.append(
            "A candidate can be called only on stored outputs that have their texts, and that "
            "were graded or imported under the rubric now in params/tasks.yaml."
        )
    subtitle = f"{result.candidate} beside {result.incumbent}, from {result.evidence.source}"
    return report.opening(result.outcome, subtitle, findings)


def agreement(result: Replay) -> Blocks:
    """Each task's scores against each other, then distance, U rates and cost."""
    if not result.tasks:
        return Blocks()
    rows = [
        {
            "Task": task["task"],
            "Both scored": task["pairs"],
            "Correlation": task["correlation"],
            "Mean shift": number(task["mean_shift"], signed=True),
            "95% interval": f"{number(task['low'])} to {number(task['high'])}",
            "Mean distance": task["mean_abs_difference"],
            "Sd of differences": task["sd"],
            "U, candidate": percent(task["new_u_rate"], 1),
            "U, incumbent": percent(task["old_u_rate"], 1),
        }
        for task in result.tasks
    ]
    costs = {
        f"1,000 verdicts of the {side}": dollars(1000 * cost)
        for side, cost in result.cost_a_verdict.items()
        if cost is not None
    }
    if result.tally.calls and result.tally.cost is not None and not result.dry_run:
        costs[f"This run, {count(result.tally.calls, 'call')}"] = dollars(result.tally.cost)
    return Blocks(
        *(_scatter(result, task["task"]) for task in result.tasks if task["pairs"]),
        report.table(rows),
        report.figures(costs) if costs else report.paragraph("No cost is known.", quiet=True),
    )


def bands(result: Replay) -> Blocks:
    if result.cells.is_empty():
        return Blocks()
    cells = result.cells
    counts = {
        "Bands published": cells["shown"].sum(),
        "Bands moved": cells["moved"].sum(),
        "Moves expected by chance": number(float(cells["chance"].sum()), 1),
        "Moves caused by the change": cells["caused"].sum(),
    }
    detail = cells.select(
        Task="task",
        Model="model",
        Before="before",
        After="after",
        Band=pl.when("moved")
        .then(pl.format("{} → {}", "band_before", "band_after"))
        .otherwise(pl.col("band_before").fill_null("hidden")),
        **{"Adjusted p": "p_adjusted"},
    )
    return Blocks(
        report.figures(counts),
        *(_heatmap(result, name) for name in cells["task"].unique(maintain_order=True)),
        report.fold("Every cell", report.table(detail, digits=3)),
    )


def closeness(result: Replay) -> Html | None:
    rows = [
        {
            "Task": task["task"],
            "Agreement with": whom,
            "Outputs": versus["outputs"],
            "Candidate": versus["new"],
            "Incumbent": versus["old"],
            "Difference, 95% interval": f"{number(versus['low'])} to {number(versus['high'])}",
        }
        for task in result.tasks
        for target, whom in (("people", "people"), ("peers", "the other judges"))
        if (versus := task[target])
    ]
    return report.table(rows) if rows else None


def disagreements(result: Replay, most: int = 6) -> Html | None:
    if result.pairs.is_empty():
        return None
    spans = {name: t.scale.high - t.scale.low for name, t in result.evidence.tasks.items()}
    shift = pl.col("new") - pl.col("old")
    apart = (shift - shift.mean().over("task")).abs() / pl.col("task").replace_strict(spans)
    ranked = result.pairs.with_columns(apart=apart.round(9)).filter(shift != 0)
    ranked = ranked.sort(-pl.col("apart"), "task", "item", "model")
    # In turn from each task, or a pass/fail task would fill the list.
    top = ranked.sort(pl.int_range(pl.len()).over("task"), maintain_order=True).head(most)
    if top.is_empty():
        return None
    texts = result.evidence.texts(top["output_id"].to_list()).rows_by_key("output_id", named=True)
    reasons = dict(result.evidence.reasons([*top["new_row"], *top["old_row"]]).iter_rows())
    return report.template(
        __package__,
        "disagreements.html",
        result=result,
        pairs=top.to_dicts(),
        texts=texts,
        reasons=reasons,
        most=MAX_TEXT,
    )


def notes(result: Replay) -> Html:
    return report.paragraph(" ".join(result.evidence.notes), quiet=True)


def _scatter(result: Replay, name: str) -> charts.Chart:
    scale = result.evidence.tasks[name].scale
    span = scale.high - scale.low
    step = 1 if span <= 10 and result.replaces else span / 10
    binned = (pl.col("old", "new") - scale.low) / step
    grid = (
        result.pairs.filter(task=name)
        .drop_nulls(["old", "new"])
        .select(binned.round() * step + scale.low)
        .group_by("old", "new")
        .len("outputs")
        .sort("old", "new")
    )
    ends: dict[str, Any] = {
        "scale": alt.Scale(domain=[scale.low - span / 12, scale.high + span / 12], nice=False),
        "axis": alt.Axis(tickMinStep=1 if span >= 1 else span / 4, format=charts.NUMBER),
    }
    x = alt.X("old:Q", title=result.incumbent, **ends)
    y = alt.Y("new:Q", title=result.candidate, **ends)
    diagonal = pl.DataFrame({"old": [scale.low, scale.high], "new": [scale.low, scale.high]})
    line = charts.data(diagonal).mark_line(color=charts.GREY, strokeDash=[4, 4]).encode(x, y)
    size = alt.Size("outputs:Q", scale=alt.Scale(range=[8, 600]), legend=None)
    dots = charts.data(grid).mark_circle(opacity=0.75).encode(x, y, size, tooltip=grid.columns)
    title = alt.Title(name, subtitle="Larger dots hold more outputs; the line is agreement.")
    drawn = (line + dots).properties(title=title, height=140 if scale.binary else 260, width=280)
    return charts.chart(drawn, f"The candidate's scores against the incumbent's on {name}")


def _heatmap(result: Replay, name: str) -> charts.Chart:
    task = result.evidence.tasks[name]
    order = {band: n for n, band in enumerate(band_cuts(task))}
    cells = result.cells.filter(task=name).sort(-pl.col("before").round(9), "model")
    cells = cells.filter(pl.col("moved") | (pl.int_range(pl.len()) < MAX_MODELS))
    mark = pl.when("caused").then(pl.lit(" ◆")).when("moved").then(pl.lit(" ◇"))
    long = pl.concat(
        cells.select(
            "model",
            side=pl.lit(side),
            level=pl.col(f"band_{side}").replace_strict(order, default=0, return_dtype=pl.Int64),
            label=pl.when("shown")
            .then(
                pl.concat_str(
                    pl.col(side).map_elements(percent if task.scale.binary else number, pl.String),
                    pl.col(f"band_{side}"),
                    separator=" · ",
                )
                + (mark.otherwise(pl.lit("")) if side == "after" else pl.lit(""))
            )
            .otherwise(pl.lit("hidden")),
        )
        for side in ("before", "after")
    )
    base = charts.data(long).encode(
        x=alt.X("side:N", sort=["before", "after"], title=None).axis(orient="top", labelAngle=0),
        y=alt.Y("model:N", sort=cells["model"].to_list(), title=None).axis(labelLimit=110),
    )
    shades = alt.Scale(domain=[0, max(len(order) - 1, 1)], range=["#f1f6fb", "#7fb0e0"])
    tiles = base.mark_rect(stroke="white", strokeWidth=2).encode(
        color=alt.Color("level:Q", scale=shades, legend=None)
    )
    key = "◆ moved by the change   ◇ moved within noise"
    title = alt.Title(name, subtitle=key if cells["moved"].any() else "No band moved.")
    labels = base.mark_text(color=charts.INK, fontSize=12).encode(text="label:N")
    drawn = (tiles + labels).properties(title=title, height=26 * len(cells))
    return charts.chart(drawn, f"Each model's score and band on {name}, before and after")
