import re
import signal

import polars as pl
import pytest

import radar
from radar.errors import RadarError
from radar.jobs.importing import import_tables

HOSTILE = "</script><img src=x onerror=alert(1)>"
# The judges agree on all but three outputs.
SCORES = {f"calm-{n}": (2 + n % 7,) * 3 for n in range(30)} | {
    "split-1": (1, 10, 4),
    "split-2": (2, 10, 1),
    "split-3": (10, 2, 9),
    "unscored": (None, None, None),
}
ROWS = [
    {"item": item, "model": "m", "judge": judge, "score": score, "task": "help"}
    | {"reason": f"{judge} on {item}", "output": f"{item} {HOSTILE}"}
    for item, scores in SCORES.items()
    for judge, score in zip("abc", scores, strict=True)
]


def test_the_most_disputed_come_first_and_u_is_counted(workspace):
    found = radar.explore(ROWS)
    outputs = found.outputs()
    assert outputs["item"][:3].to_list() == ["split-2", "split-1", "split-3"]
    assert outputs.row(-1, named=True).items() >= {"spread": None, "undetermined": 3}.items()
    assert found.outputs(judge="b")["gap"][:3].to_list() == [8.5, 7.5, -7.5]
    assert found.judges("help")["judge"][0] == "b"
    assert found.outcome.headline.startswith("On 3 of 33 outputs")
    assert not workspace.outputs.exists()


@pytest.mark.parametrize("stored_first", [True, False])
def test_a_label_is_named_and_picked_and_calibrates_nothing(workspace, stored_first):
    if stored_first:
        import_tables(ROWS)
    found = radar.explore(None if stored_first else ROWS)
    output = found.outputs()["output_id"][0]
    for refused in ({"score": 11, "by": "Kit"}, {"score": 3, "by": " "}):
        with pytest.raises(RadarError):
            found.label(output, **refused)
    found.label(output, 3, by="Kit")
    import_tables(ROWS)
    rows = workspace.evidence().gradings.filter(item="split-2")
    assert rows["output_id"].n_unique() == 1
    assert rows.filter(judge="Kit").select("judge_mode", "route").row(0) == ("human", "picked")
    assert radar.bench().calibration.is_empty()


def test_a_compared_pair_is_one_output_whatever_its_order(workspace):
    pairs = [("x", "y", "a", "j"), ("y", "x", "b", "j"), ("x", "y", "b", "k")]
    table = pl.DataFrame(pairs, ["model_a", "model_b", "winner", "judge"], orient="row")
    (pair,) = radar.explore(table.with_columns(item=1)).outputs().to_dicts()
    assert (pair["model"], pair["lowest"], pair["highest"]) == ("x vs y", 0, 1)


@pytest.fixture
def lab(workspace, tmp_path, monkeypatch):
    """The address at which `radar explore` serves a file of gradings."""
    pl.DataFrame(ROWS).write_csv("gradings.csv")
    for name in ("CONFIG", "DATA", "RUNTIME"):
        monkeypatch.setenv(f"JUPYTER_{name}_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    (tmp_path / "jupyter").mkdir()
    (tmp_path / "jupyter" / "jupyter_server_config.py").write_text("c.ServerApp.allow_root = True")
    with workspace.start("explore", "gradings.csv", "--no-browser") as process:
        found = (re.search(r"(http://127\S+)/lab\?(token=\w+)", line) for line in process.stderr)
        base, token = next(filter(None, found)).groups()
        yield f"{base}/lab/tree/outputs/explore_disagreement-gradings.ipynb?{token}"
        process.send_signal(signal.SIGTERM)
        process.communicate()


def test_a_brush_in_jupyterlab_finds_the_disputed_outputs(lab, chromium, workspace):
    from playwright.sync_api import expect

    page, strays = chromium.new_page(viewport={"width": 1400, "height": 1800}), []
    page.set_default_timeout(60_000)
    page.route(lambda url: "//127.0.0.1" not in url, lambda r: (strays.append(r), r.abort()))
    page.on("dialog", strays.append)
    page.goto(lab)
    page.locator(".jp-StatusBar-TextItem", has_text="| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
    explorer = page.locator(".radar-explorer")
    area = explorer.locator(".radar-plot svg .role-frame > g > path.background").first
    area.wait_for(state="attached")
    explorer.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 3, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 3, box["y"] + 2, steps=5)
    page.mouse.up()
    expect(explorer).to_contain_text("3 outputs in the box", timeout=60_000)
    listed = explorer.locator(".widget-select option").all_inner_texts()
    assert [line.split("·")[2].strip() for line in listed] == ["split-2", "split-1", "split-3"]
    for shown in (f"split-2 {HOSTILE}", "a on split-2", "b on split-2", "c on split-2"):
        expect(explorer).to_contain_text(shown)
    explorer.get_by_label("Your name").fill("Kit")
    explorer.get_by_label("Your score").fill("2")
    explorer.get_by_role("button", name="Save label").click()
    expect(explorer).to_contain_text("Saved 2 as Kit's label", timeout=60_000)
    assert workspace.evidence().gradings.select("item", "judge", "score").rows() == [
        ("split-2", "Kit", 2)
    ]
    assert not strays
