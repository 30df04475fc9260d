"""The bench's two kinds of chart."""

import altair as alt
import polars as pl

from radar.report import charts

ROW = 20
_LABELS = alt.Axis(labelLimit=170, ticks=False, domain=False, labelPadding=6, grid=True)


def intervals(
    rows: pl.DataFrame,
    title: str,
    axis: str,
    marks: tuple[str, ...],
    *,
    rule: float | None = None,
    rate: bool = False,
) -> charts.Chart:
    """A dot at each `name`'s `value`, a bar from `low` to `high`, and a diamond at `beside`.

    `marks` says what the dot and the diamond are, and `rule` is the value that means no effect.
    """
    rows = rows.select("name", pl.col("value", "low", "high", "beside").cast(pl.Float64))
    marks = marks if rows["beside"].count() else marks[:1]
    form = ".0%" if rate else charts.NUMBER
    x = alt.X("value:Q", title=axis).scale(zero=False, padding=12).axis(format=form, tickCount=5)
    y = alt.Y("name:N", title=None, sort=rows["name"].to_list(), axis=_LABELS)
    legend = alt.Legend(title=None, labelLimit=260, columns=2) if len(marks) > 1 else None
    colour = alt.Color("mark:N", legend=legend).scale(
        domain=marks, range=[charts.BLUE, charts.ORANGE]
    )
    shape = alt.Shape("mark:N", legend=legend).scale(domain=marks, range=["circle", "diamond"])
    # The diamond is the larger, so that it shows behind a dot in the same place.
    size = alt.Size("mark:N", legend=None).scale(domain=marks, range=[45, 150])
    dots = pl.concat(
        rows.select("name", "low", "high", value=column, mark=pl.lit(mark)).drop_nulls("value")
        for column, mark in reversed(list(zip(("value", "beside"), marks, strict=False)))
    )
    layers = [
        charts.data(rows.drop_nulls("low").select("name", "high", value="low"))
        .mark_rule(color=charts.BLUE, strokeWidth=3, opacity=0.45)
        .encode(x=x, x2="high:Q", y=y),
        charts.data(dots)
        .mark_point(filled=True, opacity=1)
        .encode(
            x=x, y=y, color=colour, shape=shape, size=size, tooltip=["name:N", "mark:N", "value:Q"]
        ),
    ]
    if rule is not None:
        line = charts.data(pl.DataFrame({"value": [rule]})).mark_rule(color=charts.GREY)
        layers.insert(0, line.encode(x=x))
    drawn = alt.layer(*layers).properties(title=_title(title), height=ROW * len(rows) + 8)
    return charts.chart(drawn, f"{title}: {axis}, with 95% intervals")


def duels(pairs: pl.DataFrame, models: list[str], title: str) -> charts.Chart:
    """A square for each pair of models, coloured by how the row fares against the column."""
    kinds = {"better": charts.BLUE, "cannot tell": "#d5dae1", "worse": charts.ORANGE}
    both = pl.concat(
        pairs.select("better", model=a, against=b)
        for a, b in (("model", "other"), ("other", "model"))
    )
    unsure = pl.when(pl.col("better").is_null()).then(pl.lit("cannot tell"))
    verdict = unsure.when(pl.col("better") == pl.col("model")).then(pl.lit("better"))
    both = both.filter(pl.col("model").is_in(models), pl.col("against").is_in(models))
    drawn = (
        charts.data(both.select("model", "against", result=verdict.otherwise(pl.lit("worse"))))
        .mark_rect(stroke="white", strokeWidth=1.5)
        .encode(
            x=alt.X("against:N", sort=models, title=None).axis(
                labelAngle=-90, labelLimit=120, ticks=False, domain=False
            ),
            y=alt.Y("model:N", sort=models, title=None).axis(
                labelLimit=130, ticks=False, domain=False
            ),
            color=alt.Color("result:N", title=None).scale(
                domain=list(kinds), range=list(kinds.values())
            ),
            tooltip=["model:N", "result:N", "against:N"],
        )
    )
    side = max(16, min(32, 220 // len(models))) * len(models)
    drawn = drawn.properties(title=_title(title), width=side, height=side)
    return charts.chart(drawn, f"{title}: which model is better than which")


def _title(text: str) -> alt.Title:
    return alt.Title(text, limit=340)
