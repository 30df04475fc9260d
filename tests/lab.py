"""A real JupyterLab on loopback, and a notebook open in one of its pages."""

import contextlib
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from urllib.parse import quote

from playwright.sync_api import expect

PATIENCE = 120_000
# Every cell is drawn, on screen or not, and nothing is fetched or asked.
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


def environment(folder):
    """Variables that keep JupyterLab's own files in `folder`."""
    for name, values in SETTINGS.items():
        path = folder / "lab" / "user-settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = {f"JUPYTER_{name}_DIR": str(folder) for name in ("CONFIG", "DATA", "RUNTIME")}
    return places | {"JUPYTER_PREFER_ENV_PATH": "1"}


@contextlib.contextmanager
def serve(root, settings):
    """Serve the folder `root`, and yield a function from a notebook's path in it to its address."""
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    variables = os.environ | environment(settings)
    with subprocess.Popen(
        [*command, "--log-level=WARN"], cwd=root, env=variables, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            found = (re.search(r"(http://127\S+)/lab\?(token=\w+)", s) for s in process.stderr)
            base, token = next(filter(None, found)).groups()
            yield lambda path: f"{base}/lab/tree/{quote(str(path))}?reset&{token}"
        finally:
            process.terminate()
            process.communicate()


@dataclass
class Notebook:
    """`strays` are dialogs, and requests to anywhere but loopback, which are blocked."""

    page: object
    strays: list = field(default_factory=list)

    @classmethod
    def open(cls, browser, address, width=1400, height=1200):
        self = cls(page := browser.new_page(viewport={"width": width, "height": height}))
        page.set_default_timeout(PATIENCE)
        page.route(
            lambda url: "//127.0.0.1" not in url,
            lambda route: (self.strays.append(route.request.url), route.abort()),
        )
        page.on("dialog", lambda dialog: (self.strays.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        self.wait_until_idle()
        return self

    def wait_until_idle(self):
        self.page.locator(".jp-StatusBar-TextItem", has_text="| Idle").wait_for()

    def command(self, menu, command):
        self.page.get_by_role("menuitem", name=menu, exact=True).click()
        self.page.locator(f".lm-Menu [data-command='{command}']").click()

    def run_all(self):
        """Run every cell, and fail on a cell's error."""
        self.command("Edit", "editmenu:clear-all")
        expect(self.page.locator(".jp-OutputArea-output")).to_have_count(0)
        self.command("Run", "runmenu:run-all")
        self.page.wait_for_function(
            """() => document.querySelector("[data-mime-type*='jupyter.error'], .ansi-red-fg")
            || [...document.querySelectorAll(".jp-CodeCell")].every(cell =>
                /\\d/.test(cell.querySelector(".jp-InputPrompt").textContent)
                || !cell.querySelector(".cm-content")?.textContent.trim())""",
            polling=250,
        )
        self.wait_until_idle()
        failed = self.page.locator(".jp-OutputArea-output:has(.ansi-red-fg)").all_inner_texts()
        assert not failed, failed[0]

    def restart(self):
        self.command("Kernel", "kernelmenu:restart")
        self.page.locator(".jp-Dialog .jp-mod-accept").click()
        self.page.locator(".jp-StatusBar-TextItem", has_text="| Idle").wait_for(state="detached")
        self.wait_until_idle()

    def chart_widths(self):
        """The width of each chart, once all are drawn."""
        self.page.wait_for_function(
            """() => [...document.querySelectorAll(".jp-RenderedVegaCommon5")]
            .every(chart => chart.querySelector("canvas, svg"))""",
            polling=250,
        )
        charts = self.page.locator(".jp-RenderedVegaCommon5 .marks")
        return charts.evaluate_all("charts => charts.map(c => c.getBoundingClientRect().width)")

    def switch(self, name):
        """Close this notebook unsaved, and open another of its folder in the same page."""
        self.command("Kernel", "kernelmenu:shutdown")
        self.command("File", "application:close")
        self.page.locator(".jp-Dialog .jp-mod-warn").click()
        expect(self.page.locator(".jp-NotebookPanel")).to_have_count(0)
        self.page.locator(".jp-DirListing-itemText").get_by_text(name, exact=True).dblclick()
        self.page.locator(".jp-NotebookPanel .jp-CodeCell").first.wait_for()
        self.wait_until_idle()

    def close(self):
        """End the kernel too, which would otherwise stay until the server stops."""
        self.command("Kernel", "kernelmenu:shutdown")
        self.page.close()
