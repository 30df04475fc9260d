"""Each page's `sh` and `python` blocks run, in order, in a fresh copy of the demo workspace."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from radar.demo import tour

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def demo_workspace(tmp_path_factory):
    return tour.build(tmp_path_factory.mktemp("demo") / "demo").root


@pytest.mark.xdist_group("docs")  # One process builds the demo, once.
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, demo_workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_workspace, tmp_path / "copy"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
            continue
        # Exit code 3 is "done, and the watch needs an operator": the demo has a drifting judge.
        script = 'radar() { command radar "$@" || test $? = 3; }\n' + code
        ran = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert ran.returncode == 0, f"{code}\n{ran.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
            assert anchor in slugs, f"{path}#{anchor}"
