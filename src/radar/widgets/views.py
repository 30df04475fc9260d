"""What the explorer draws: two charts, and one output with every verdict on it."""

from typing import Any

import altair as alt
import polars as pl

from radar import report
from radar.report import charts
from radar.tasks import Scale
from radar.u_reasons import explain
from radar.widgets.exploration import Exploration

MAX_CHARACTERS = 20_000
MAX_JUDGES = 100


def placed(outputs: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    """Add each output's place on the map, a grid that stays small at any number of outputs."""
    step = (scale.high - scale.low) / 20

    def on_grid(column: str, origin: float, size: float) -> pl.Expr:
        return (((pl.col(column) - origin) / size).round() * size + origin).round(6)

    height = (
        on_grid("gap", 0, step * 2) if "gap" in outputs.columns else on_grid("spread", 0, step / 2)
    )
    return outputs.with_columns(x=on_grid("mean", scale.low, step), y=height)


def overview(outputs: pl.DataFrame, scale: Scale, judge: str | None) -> dict[str, Any]:
    """The map of outputs, with a brush."""
    points = outputs.drop_nulls("y").group_by("x", "y").len("outputs").sort("x", "y")
    brush = alt.selection_interval("brush", encodings=["x", "y"])
    title = f"{judge} minus the other judges" if judge else "Disagreement (standard deviation)"
    drawn = (
        charts.data(points, 6)
        .mark_circle(opacity=0.75)
        .encode(
            alt.X("x:Q", title="Mean score")
            .scale(domain=[scale.low, scale.high], padding=14, nice=False)
            .axis(tickCount=8),
            alt.Y("y:Q", title=title).scale(padding=14, nice=False).axis(tickCount=6),
            alt.Size("outputs:Q", title="Outputs")
            .scale(range=[45, 330], zero=False)
            .legend(tickMinStep=1, tickCount=4, format=",d"),
            color=alt.when(brush).then(alt.value(charts.BLUE)).otherwise(alt.value(charts.GREY)),
            tooltip=[alt.Tooltip("outputs:Q", title="Outputs", format=",")],
        )
        .add_params(brush)
        .properties(height=290, title="Drag a box to choose outputs")
    )
    return charts.chart(drawn, "Outputs by mean score and disagreement").spec


def judge_bars(judges: pl.DataFrame, chosen: str | None) -> dict[str, Any]:
    """Who stands furthest from the others. A click chooses a judge."""
    colour = (
        pl.when(pl.col("judge").eq_missing(chosen))
        .then(pl.lit(charts.ORANGE))
        .when("label")
        .then(pl.lit(charts.GREEN))
        .otherwise(pl.lit(charts.BLUE))
    )
    bars = judges.drop_nulls("distance").head(MAX_JUDGES).with_columns(colour=colour)
    subtitle = "Green bars are labels, not judges" if bars["label"].any() else ""
    drawn = (
        charts.data(bars)
        .mark_bar(cursor="pointer")
        .encode(
            alt.X("distance:Q", title="Mean distance from the other judges").axis(
                orient="top", tickCount=5
            ),
            alt.Y("judge:N", title=None, sort=None),
            alt.Color("colour:N", scale=None),
            tooltip=["judge:N", "distance:Q", "outputs:Q"],
        )
        .add_params(alt.selection_point("judge", fields=["judge"]))
        .properties(height=alt.Step(20), title=alt.Title("Click a judge", subtitle=subtitle))
    )
    return charts.chart(drawn, "Each judge's distance from the others").spec


def one_output(found: Exploration, output_id: int, chosen: str | None = None) -> report.Html:
    """An output's texts, and every verdict on it side by side."""
    verdicts = found.scores(output_id).to_dicts()
    first, scale = verdicts[0], found.scale(verdicts[0]["task"])
    ids, names = [output_id], ["Output"]
    if output_id < 0:
        ids = list(found.pairs.filter(output_id=output_id).select("first", "second").row(0))
        names = first["model"].split(" vs ", 1)
    texts = {row["output_id"]: row for row in found.evidence.texts(ids).to_dicts()}
    prompt: dict[str, Any] = next(iter(texts.values()), {})
    shown = [(name.title(), prompt.get(name)) for name in ("input", "context", "reference")]
    shown += [(name, texts.get(n, {}).get("output")) for name, n in zip(names, ids, strict=True)]
    for verdict in verdicts:
        score = verdict["score"]
        verdict["share"] = None if score is None else (score - scale.low) / (scale.high - scale.low)
        verdict["why"] = verdict["u_reason"] and explain(verdict["u_reason"])
    return report.template(
        __package__,
        "output.html",
        output=first,
        scale=f"1 means that {names[0]} won, in every order judged; 0 that {names[1]} did"
        if output_id < 0
        else f"Scale: {scale}",
        texts=[
            (name, text[:MAX_CHARACTERS], len(text) - MAX_CHARACTERS)
            for name, text in shown
            if text
        ],
        verdicts=verdicts,
        chosen=chosen,
    )


def most_disputed(found: Exploration, rows: int) -> report.Blocks:
    columns = ("item", "model", "lowest", "highest", "mean", "spread", "judged")
    tops = {task: found.outputs(task).drop_nulls("spread").head(rows) for task in found.tasks}
    return report.Blocks(
        *(
            report.table(top.select(*columns, U="undetermined"), caption=task)
            for task, top in tops.items()
            if top.height
        )
    )
