"""A store of each released format opens whole. Neither the stores nor their digests ever change.

Each holds rows in every table, from simulated judges on fictional texts. Beside it are the columns,
the number of rows and a digest of every export, as its own release gave them.
"""

import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import radar
from radar.demo import panel
from radar.store import database
from radar.store.exporting import json_lines

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(HERE.glob("format-*.sqlite")), ids=lambda path: path.stem)
def released(request, workspace):
    workspace.outputs.mkdir()
    shutil.copy(request.param, workspace.outputs / "radar.sqlite")
    return json.loads(request.param.with_suffix(".json").read_text())


def digest(rows, columns):
    lines = sorted(json.dumps([row[name] for name in columns], sort_keys=True) for row in rows)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def test_every_format_has_its_store():
    assert len(list(HERE.glob("format-*.sqlite"))) == len(list(database.MIGRATIONS.iterdir()))


def assert_whole(released):
    for table, then in released.items():
        rows = [json.loads(line) for line in json_lines(table)]
        assert (len(rows), digest(rows, then["columns"])) == (then["rows"], then["sha256"]), table


def test_every_export_is_what_it_was(released):
    assert_whole(released)


# Opens a store, and dies as by kill -9 when a statement holds the given words. With a cache of one
# page, what the migration has done by then is in the write-ahead log.
KILLED = """
import os, pathlib, signal, sqlite3, sys
from radar.store import Store

def connect(*arguments, real=sqlite3.connect, **options):
    db = real(*arguments, **options)
    db.execute("PRAGMA cache_size = 1")
    db.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), signal.SIGKILL))
    return db

sqlite3.connect = connect
Store(pathlib.Path(sys.argv[1]))
"""


@pytest.mark.parametrize(
    ("released", "early"),
    [(HERE / "format-1.sqlite", "DROP TABLE replaced"), (HERE / "format-2.sqlite", "TABLE holds")],
    indirect=["released"],
    ids=["format-1", "format-2"],
)
def test_a_kill_during_the_migration_loses_nothing(released, early, workspace):
    def contents():
        with closing(sqlite3.connect(workspace.store_path)) as db:
            return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())

    before = contents()
    for words in (early, "DROP TABLE listings", "COMMIT"):
        killed = subprocess.run([sys.executable, "-c", KILLED, workspace.store_path, words])
        assert killed.returncode == -9
        assert Path(f"{workspace.store_path}-wal").stat().st_size
        assert contents() == before
    assert_whole(released)


@pytest.mark.parametrize("released", [HERE / "format-2.sqlite"], indirect=True)
def test_scores_zero_points_and_baselines_are_those_of_its_release(released):
    zero, bench = radar.read().zero, radar.bench()
    assert list(zero["helpfulness"]) == ["aster-1"]
    assert list(zero["tone"]) == ["sim-0", "sim-1", "sim-2", "sim-3"]
    scores = bench.cells.filter(task="helpfulness")["score"].to_list()
    assert scores == pytest.approx([6.889, 6.766, 6.398, 5.344, 4.602], abs=1e-3)
    assert bench.cells.filter(task="tone")["score"].item() == pytest.approx(6.368, abs=1e-3)
    offsets = dict(bench.offsets.filter(task="helpfulness")["judge", "offset"].rows())
    assert offsets == pytest.approx({"aster-1": 0, "aster-2": 0.44}, abs=1e-3)
    watched = {
        (row["judge"], row["task"]): (row["judge_version"], row["status"], row["warm_up"])
        for row in radar.watch(anchors=0).to_json()["judges"]
    }
    # One night of anchors, of the seven that make a baseline, is behind the seated judges.
    assert watched["aster-1", "helpfulness"] == ("aster-1-1677cf58", "warming_up", 6)
    assert watched["aster-2", "helpfulness"] == ("aster-2-cf2913fc", "warming_up", 6)
    assert watched["sim-1", "tone"] == ("imported", "ok", 0)


def test_a_seated_panel_goes_on_and_pays_for_no_old_output(released, workspace):
    judges = [{"name": name, "lab": "aster", "simulated": {}} for name in ("aster-1", "aster-2")]
    workspace.write("models", models=judges)
    workspace.write("tasks", tasks={"helpfulness": {"scale": [1, 10], "rubric": "Helpful?"}})
    before = radar.read().only("helpfulness")
    again = radar.grade(panel.outputs("helpfulness", range(5)), date="2026-03-17")
    # Two of the 40 stored verdicts are U, and the fifth order is new.
    assert before.gradings["score"].count() == again.earlier == 38
    assert again.tally.calls == 2 + 10
    after = radar.read().only("helpfulness")
    assert set(after.gradings["rater"]) == set(before.gradings["rater"]) == {"aster-1", "aster-2"}
    assert after.zero == before.zero
    assert after.gradings["item"].n_unique() == 5


def test_it_has_the_schema_of_a_new_store(released, workspace, tmp_path):
    sql = "SELECT type, name, sql FROM sqlite_schema ORDER BY name"
    with database.Store(tmp_path / "new.sqlite") as new:
        assert workspace.sql(sql) == list(new.rows(sql))


def test_the_jobs_read_it_and_add_to_it(released, workspace, radar_cli):
    assert radar.bench().cells.filter(task="tone")["model"].to_list() == ["café-1"]
    assert "sim-0" in {row["judge"] for row in radar.watch(anchors=0).to_json()["judges"]}
    (workspace.root / "more.csv").write_text("task,item,model,judge,score\ntone,new,café-1,sim-1,4")
    assert radar_cli("import", "more.csv").code == 0
    assert len(radar_cli("export", "gradings").out.splitlines()) == released["gradings"]["rows"] + 1
