"""The charts of the A/B and evolution reports."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from radar.report import charts
from radar.report.charts import BLUE, GREEN, GREY, INK, RED, Chart
from radar.stats.intervals import Floats

MAX_BARS = 200
MAX_BINS = 14
_CHANGE = "Candidate minus incumbent"


def intervals(rows: Sequence[Mapping[str, Any]], description: str) -> Chart | None:
    """One line for each row's label, difference, low and high, coloured if it is clear of zero."""
    if not rows:
        return None
    side = pl.when(pl.col("low") > 0).then(pl.lit(GREEN)).when(pl.col("high") < 0)
    frame = pl.DataFrame(rows).with_columns(colour=side.then(pl.lit(RED)).otherwise(pl.lit(GREY)))
    axis = alt.Axis(labelLimit=150, ticks=False, domain=False, labelPadding=8, labelColor=INK)
    base = charts.data(frame).encode(
        y=alt.Y("label:N", sort=list(frame["label"]), title=None, axis=axis),
        color=alt.Color("colour:N", scale=None),
        tooltip=["label:N", "difference:Q", "low:Q", "high:Q"],
    )
    x = alt.X("low:Q", title=_CHANGE, axis=alt.Axis(tickCount=6), scale=alt.Scale(padding=12))
    drawn = alt.layer(
        alt.Chart(alt.Data(values=[{"low": 0}])).mark_rule(color=INK).encode(x=x),  # type: ignore[no-untyped-call]
        base.mark_rule(strokeWidth=3, strokeCap="round").encode(x=x, x2="high:Q"),
        base.mark_circle(size=110, opacity=1).encode(x="difference:Q"),
    )
    return charts.chart(drawn.properties(height=30 * len(rows)), description)


def distributions(numbers: Floats) -> Chart:
    """Both arms' shares of scenarios at each score, side by side."""
    known = [arm[np.isfinite(arm)] for arm in numbers]
    levels = np.unique(np.concatenate(known).round(6))
    # Means of whole scores lie on a grid. A bin that spans whole steps of it shows no false peaks.
    grid = np.diff(levels).min() if len(levels) > 1 else 1
    step = grid * max(1, np.ceil((levels[-1] - levels[0]) / grid / MAX_BINS))
    first = levels[0] + (step - grid) / 2
    rows = []
    for name, shift, values in zip(("Incumbent", "Candidate"), (-0.4, 0), known, strict=True):
        bins, counts = np.unique(((values - first) / step).round(), return_counts=True)
        rows += [
            (name, at, at + shift * step, at + (shift + 0.4) * step, n / len(values))
            for at, n in zip(first + bins * step, counts, strict=True)
        ]
    frame = pl.DataFrame(rows, ["arm", "score", "left", "right", "share"], orient="row")
    colours = alt.Scale(domain=["Incumbent", "Candidate"], range=[GREY, BLUE])
    drawn = charts.data(frame).mark_rect(opacity=1)
    drawn = drawn.encode(
        x=alt.X("left:Q", title="A scenario's mean score")
        .scale(zero=False)
        .axis(grid=False, tickCount=8),
        x2="right:Q",
        y=alt.Y("share:Q", title="Scenarios").axis(format="%", tickCount=4),
        y2=alt.datum(0),
        color=alt.Color("arm:N", title=None, scale=colours),
        tooltip=["arm:N", "score:Q", alt.Tooltip("share:Q", format=".0%")],
    )
    return charts.chart(drawn.properties(height=190), "The distribution of scores in each arm")


def changes(items: Sequence[str], change: Floats) -> Chart:
    """A bar a scenario, from the worst change to the best; of many, an evenly spaced choice."""
    frame = pl.DataFrame({"scenario": items, "change": change}).drop_nans("change")
    frame = frame.sort(pl.col("change").round(9), "scenario")
    frame = frame[np.linspace(0, frame.height - 1, min(frame.height, MAX_BARS)).round().astype(int)]
    place = pl.int_range(pl.len())
    frame = frame.with_columns(left=(place + 0.1) / pl.len(), right=(place + 0.9) / pl.len())
    drawn = charts.data(frame, 4).mark_rect()
    drawn = drawn.encode(
        x=alt.X("left:Q", title="Scenarios, from worst change to best").axis(
            format="%", grid=False, tickCount=5
        ),
        x2="right:Q",
        y=alt.Y("change:Q", title=_CHANGE).axis(tickCount=5),
        y2=alt.datum(0),
        color=alt.condition("datum.change > 0", alt.value(GREEN), alt.value(RED)),
        tooltip=["scenario:N", "change:Q"],
    )
    return charts.chart(drawn.properties(height=190), "Each scenario's change in score")
