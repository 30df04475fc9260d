"""Run All on every notebook, in a real JupyterLab page."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import lab

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    root = shutil.copytree(NOTEBOOKS, tmp_path_factory.mktemp("lab") / "notebooks")
    with lab.serve(root, tmp_path_factory.mktemp("jupyter")) as address_of:
        yield address_of


@pytest.mark.xdist_group("jupyterlab")  # One server for all.
@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("*.ipynb")))
def test_run_all_draws_the_charts_and_leaves_the_page_alive(name, address, chromium):
    notebook = lab.Notebook.open(chromium, address(name))
    notebook.run_all()
    widths = notebook.chart_widths()
    assert widths
    assert min(widths) > 100
    expect(notebook.page.locator(".jp-OutputArea .simulated").first).to_be_visible()
    # A page that is redrawing for ever reaches no idle moment, and opens no menu.
    notebook.page.evaluate("new Promise(done => requestIdleCallback(done))")
    assert notebook.chart_widths() == widths
    assert not notebook.strays
    notebook.close()
