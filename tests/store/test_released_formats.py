"""A store of each released format opens whole. Neither the stores nor their digests ever change.

Each holds rows in every table, from simulated judges on fictional texts. Beside it are the columns,
the number of rows and a digest of every export, as its own release gave them.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import radar
from radar.store import database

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


def test_every_export_is_what_it_was(released, radar_cli):
    for table, then in released.items():
        rows = [json.loads(line) for line in radar_cli("export", table).out.splitlines()]
        assert (len(rows), digest(rows, then["columns"])) == (then["rows"], then["sha256"]), table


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
