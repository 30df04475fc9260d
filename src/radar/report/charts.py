"""Altair charts in radar's style, as blocks for papermill, nbval and offline JupyterLab."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl
import polars.selectors as cs

# Altair's own v6 type makes papermill fail; JupyterLab draws this one with no network.
MIME_TYPE = "application/vnd.vegalite.v5+json"

INK, QUIET, RULE = "#1c2430", "#5b6675", "#dfe3e8"
BLUE, ORANGE, GREEN, RED, GREY = "#1f5fa8", "#d9822b", "#1b7550", "#b3372f", "#9aa3ae"
PALETTE = [BLUE, ORANGE, GREEN, "#8a5fbf", RED, "#2a9db0", "#a8842b", GREY]
# Without a precision Vega picks one digit, and writes 10 as 1e+1.
NUMBER = ",.6~g"

_TEXT = {"labelColor": QUIET, "titleColor": QUIET, "labelFontSize": 12, "titleFontSize": 12}
THEME: dict[str, Any] = {
    "font": "Inter, system-ui, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "axis": _TEXT
    | {"gridColor": "#edf0f3", "domainColor": RULE, "tickColor": RULE, "titleFontWeight": 500},
    "legend": _TEXT | {"orient": "top", "titleFontWeight": 500},
    "header": {"labelFontSize": 12, "labelColor": INK},
    "title": {"anchor": "start", "color": INK, "fontSize": 14, "subtitleColor": QUIET},
    "range": {"category": PALETTE},
}


@dataclass(frozen=True, repr=False)
class Chart:
    spec: dict[str, Any]

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        # JupyterLab gives a `container` chart no width, and then redraws it for ever.
        fixed = {"width": 640} if self.spec.get("width") == "container" else {}
        return {MIME_TYPE: self.spec | fixed, "text/plain": "<radar chart>"}


def data(frame: pl.DataFrame, digits: int = 3) -> alt.Chart:
    """Start a chart. Figures are rounded, so that it is the same on every machine."""
    return alt.Chart(frame.with_columns(cs.float().fill_nan(None).round(digits) + 0.0))


def chart(drawn: alt.TopLevelMixin, description: str) -> Chart:
    """Finish a chart; `description` is for screen readers.

    A single or layered chart with no width of its own fills the page, on a phone too.
    """
    spec = drawn.to_dict() | {"config": THEME, "description": description}
    spec["$schema"] = "https://vega.github.io/schema/vega-lite/v5.json"
    if "width" not in spec and ("mark" in spec or "layer" in spec):
        spec |= {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}}
    return Chart(spec)
