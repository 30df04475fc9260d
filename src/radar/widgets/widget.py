"""The explorer's linked widgets: filters, then charts, then a list, then one output."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets as widgets
import polars as pl
import traitlets

from radar import report
from radar.errors import RadarError, explain_os_error
from radar.io import cells
from radar.outcome import count
from radar.report.blocks import asset
from radar.report.page import vega_bundle
from radar.widgets import views
from radar.widgets.exploration import Exploration

LISTED = 200
ALL = ""


class Plot(anywidget.AnyWidget):
    """A Vega-Lite chart that needs no network, and reports what is selected in it."""

    spec = traitlets.Dict().tag(sync=True)

    def __init__(self, selected: Callable[[dict[str, Any]], None]) -> None:
        self._esm = f"{vega_bundle()};\n{_own('plot.js')}"
        super().__init__()
        self.on_msg(lambda _, selection, __: selected(selection))


class Explorer(widgets.VBox):  # type: ignore[misc]
    """`selection` holds the outputs under the brush, as a frame."""

    def __init__(self, found: Exploration) -> None:
        self.found = found
        self.task = widgets.Dropdown(description="Task", options=found.tasks)
        self.model = widgets.Dropdown(description="Model")
        self.judge = widgets.Dropdown(description="Judge")
        self.overview, self.bars = Plot(self.brush), Plot(self._choose_judge)
        self.count, self.detail, self.status = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self.listed = widgets.Select(rows=6, layout={"width": "auto"})
        self.name = widgets.Text(description="Your name")
        self.score = widgets.Text(description="Your score", layout={"width": "15em"})
        self.reason = widgets.Text(description="Reason", placeholder="optional")
        self.save = widgets.Button(description="Save label", button_style="primary")
        self.labelling = widgets.HBox([self.name, self.score, self.reason, self.save])
        super().__init__(
            [
                widgets.HTML(f"<style>{asset('blocks.css')}{_own('explorer.css')}</style>"),
                widgets.HBox([self.task, self.model, self.judge]),
                widgets.HBox([self.overview, self.bars]),
                *(self.count, self.listed, self.detail, self.labelling, self.status),
            ]
        )
        self.add_class("radar-explorer")
        self._busy = False
        self._labels: dict[int, str] = {}
        self._filter()
        for control in (self.task, self.model, self.judge):
            control.observe(lambda _: self._filter(), "value")
        self.listed.observe(lambda _: self._show(), "value")
        self.save.on_click(lambda _: self._label())

    def __repr__(self) -> str:
        return "<radar explorer: run this cell in JupyterLab to use it>"

    def brush(self, box: dict[str, Any]) -> None:
        """List the outputs whose place is within `{"x": [from, to], "y": [from, to]}`."""
        inside = [pl.col(a).is_between(min(box[a]), max(box[a])) for a in "xy" if a in box]
        self.selection = self._outputs.filter(inside) if inside else self._outputs
        total, judge = self.selection.height, self.judge.value
        text = f"{count(total, 'output')}{' in the box' * bool(inside)}, the most disputed first."
        if total > LISTED:
            text += f" The first {LISTED} are listed."
        if lone := self.selection["y"].null_count():
            text += f" {lone:,} of them have no two scores to compare, and are not on the chart."
        self.count.value = report.paragraph(text)._repr_html_()
        rows = self.selection.head(LISTED).to_dicts()
        self.listed.options = [(_line(row, judge), row["output_id"]) for row in rows]
        self.listed.index = 0 if rows else None
        self._show()

    def _filter(self) -> None:
        # Changing a list's options changes its value, which would call this again.
        if self._busy:
            return
        self._busy = True
        try:
            task = self.task.value
            rows = self.found.verdicts.select("task", "model", "rater").filter(task=task)
            model = _offer(self.model, "All models", rows["model"])
            judge = _offer(self.judge, "All judges", rows["rater"])
            scale = self.found.scale(task)
            self._outputs = views.placed(self.found.outputs(task, model, judge), scale)
            # With the spec unchanged, the chart would keep a brush that no longer applies.
            mark = {"usermeta": {"of": [task, model, judge]}}
            self.overview.spec = views.overview(self._outputs, scale, judge) | mark
            self.bars.spec = views.judge_bars(self.found.judges(task, model), judge)
            self.score.placeholder = "1 pass, 0 fail" if scale.binary else str(scale)
            self.brush({})
        finally:
            self._busy = False

    def _choose_judge(self, selection: dict[str, Any]) -> None:
        for judge in selection.get("judge", ())[:1]:
            self.judge.value = ALL if judge == self.judge.value else judge

    def _show(self) -> None:
        output = self.listed.value
        shown = output and views.one_output(self.found, output, self.judge.value)
        self.detail.value = shown._repr_html_() if shown else ""
        self.labelling.layout.display = None if shown and output > 0 else "none"
        self.score.value = self.reason.value = ""
        self._tell(self._labels.get(output, ""))

    def _label(self) -> None:
        output, name = self.listed.value, self.name.value.strip()
        score = cells.scores(pl.Series([self.score.value]))["score"][0]
        try:
            if score is None:
                raise RadarError(f"Give a score: {self.score.placeholder}.")
            self.found.label(output, score, by=name, reason=self.reason.value)
        except RadarError as error:
            self._tell(f"Not saved. {error}")
        except OSError as error:
            self._tell(f"Not saved. {explain_os_error(error)}")
        else:
            self._labels[output] = f"Saved {score:g} as {name}'s label, marked as picked."
            self._tell(self._labels[output])

    def _tell(self, text: str) -> None:
        self.status.value = report.paragraph(text)._repr_html_()


def _own(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _offer(control: Any, everything: str, names: pl.Series) -> str | None:
    """Fill a filter with these names, and keep its choice if that is still among them."""
    chosen, options = control.value, names.unique().sort().to_list()
    control.options = [(everything, ALL), *((name, name) for name in options)]
    control.value = chosen if chosen in options else ALL
    return control.value or None


def _line(row: dict[str, Any], judge: str | None) -> str:
    if row["lowest"] is None:
        return f"{row['item']} · {row['model']} · no score"
    apart = (
        f"{judge} {report.number(row['gap'], signed=True)}"
        if judge
        else f"spread {report.number(row['spread'])}"
    )
    scores = f"scores {round(row['lowest'], 2):g} to {round(row['highest'], 2):g}"
    return f"{apart} · {scores} · {row['item']} · {row['model']}"
