import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from bs4 import BeautifulSoup
from hypothesis import settings

from radar.workspace import Workspace
from tests import browser
from tests.provider import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def reference_data():
    if not os.environ.get("RADAR_REFERENCE_DATA"):
        pytest.skip("RADAR_REFERENCE_DATA does not name the folder of real feeds and gradings")
    return Path(os.environ["RADAR_REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="session")
def llama_url():
    if not os.environ.get("RADAR_TEST_BASE_URL"):
        pytest.skip("RADAR_TEST_BASE_URL does not name a running llama.cpp server")
    return os.environ["RADAR_TEST_BASE_URL"]


@pytest.fixture
def serve():
    """`serve(respond)` starts a server on loopback for this test."""
    servers = []

    def start(respond):
        servers.append(Server(respond))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def chromium():
    if not browser.CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    with browser.chromium() as opened:
        yield opened


@pytest.fixture
def visit(chromium):
    """`visit(path, width=1200)` opens a report."""
    return lambda path, width=1200: browser.visit(chromium, path, width)


@pytest.fixture
def page():
    """`page(widget)` is what a browser would be given."""
    return lambda widget: BeautifulSoup(widget.html, "html.parser")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Folder(Workspace):
    """An empty workspace, which is also the current folder."""

    def write(self, name, **values):
        """Write `params/<name>.yaml`."""
        self.params.mkdir(exist_ok=True)
        (self.params / f"{name}.yaml").write_text(yaml.safe_dump(values))

    def sql(self, query, *arguments):
        with self.store(create=False) as store:
            return list(store.rows(query, arguments))

    def start(self, *arguments):
        """Start the command in a process of its own, for a test that kills it."""
        command = [sys.executable, "-m", "radar", *map(str, arguments)]
        return subprocess.Popen(
            command,
            cwd=self.root,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    root = tmp_path / "our café"
    root.mkdir()
    monkeypatch.chdir(root)
    return Folder(root)


@pytest.fixture
def radar_cli(workspace, capsys, monkeypatch):
    """`radar_cli("daily", "--json")` runs the command in this process, in the workspace."""
    from radar.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["radar", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Ran(stopped.value.code or 0, *capsys.readouterr())

    return run
