import nbformat
import polars as pl
import pytest

from radar import report
from radar.errors import RadarError
from radar.jobs.publish import parameters, publish
from radar.outcome import Outcome
from radar.report import charts
from radar.report.page import notebook_parts, page

ATTACK = '</script><img src=x onerror="alert(1)">'


def cell(kind, source, *shown, tags=()):
    outputs = [{"data": {"text/html": html}} for html in shown]
    return {"cell_type": kind, "source": source, "metadata": {"tags": tags}, "outputs": outputs}


def test_a_report_has_no_code_and_no_empty_section():
    cells = [
        cell("markdown", "For Jupyter", tags=["notebook-only"]),
        cell("code", "secret_code()", "<p>Answer</p>"),
        cell("markdown", "## Empty\nUnneeded"),
        cell("code", "nothing()"),
        cell("markdown", "## Method\nProse alone"),
    ]
    html = "".join(notebook_parts(cells))
    assert [word in html for word in ("Answer", "Prose alone")] == [True, True]
    assert not any(word in html for word in ("Jupyter", "secret_code", "Unneeded"))


def test_hostile_text_stays_text_in_every_block(tmp_path, visit):
    frame = pl.DataFrame({"name": [ATTACK], "value": [1.0]})
    bars = charts.data(frame).mark_bar().encode(x="value:Q", y="name:N", tooltip="name:N")
    parts = [
        report.opening(Outcome(ATTACK, ATTACK, "", (ATTACK,)), ATTACK, [ATTACK]).html,
        report.fold(ATTACK, report.paragraph(ATTACK), report.figures({ATTACK: ATTACK})),
        report.table([{ATTACK: ATTACK, "link": report.link("click", " JavaScript:alert(1)")}]),
        charts.chart(bars, ATTACK).spec,
    ]
    (tmp_path / "page.html").write_text(page(ATTACK, parts))
    seen = visit(tmp_path / "page.html", 390)
    seen.page.locator(".chart .mark-rect path").hover()
    assert (seen.charts, seen.errors, seen.requests, seen.overflows) == (1, [], [], False)
    assert seen.page.locator("img, a").count() == 0
    assert seen.page.inner_text("h1") == ATTACK


def test_no_data_is_a_dash_and_zero_has_no_sign():
    assert [report.number(n, signed=True) for n in (None, -0.001, 0.5, -1200)] == [
        "–",
        "0.00",
        "+0.50",
        "−1,200.00",
    ]


def test_a_notebooks_refusal_reaches_the_command_and_its_parameters_are_checked(workspace):
    cells = [
        nbformat.v4.new_code_cell("workspace = None\nlimit = 1", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("from radar import RadarError\nraise RadarError(f'Not {limit}')"),
    ]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    (workspace.root / "notebooks").mkdir()
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, workspace.root / "notebooks" / "own.ipynb")
    workspace.write("own", limit=2)
    with pytest.raises(RadarError, match=r"^Not \{3\}$"):
        publish(workspace, "own", parameters(workspace, "own", {"limit": "{3}"}))
    workspace.write("own", limt=2)
    with pytest.raises(RadarError, match=r"own.yaml: unknown key 'limt'. Did you mean 'limit'"):
        parameters(workspace, "own", {})
