"""Run All on every notebook, in a real JupyterLab page."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import lab

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.mark.xdist_group("jupyterlab")
def test_run_all_draws_every_notebooks_charts_and_leaves_the_page_alive(tmp_path, chromium):
    """One page serves all, since loading JupyterLab costs as much as running a notebook."""
    root = shutil.copytree(NOTEBOOKS, tmp_path / "notebooks")
    names = sorted(path.name for path in root.glob("*.ipynb"))
    with lab.serve(root, tmp_path / "jupyter") as address:
        notebook = lab.Notebook.open(chromium, address(names[0]), 1100, 800)
        for name in names:
            print(name)  # A failure shows which notebook it was.
            if name != names[0]:
                notebook.switch(name)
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
