import os
import shutil
import sqlite3
import tempfile
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

import radar
from radar.demo import panel
from radar.errors import RadarError
from radar.evidence.tasks import Task
from radar.store import Store, database, gradings, outputs


@pytest.fixture
def store(workspace):
    with workspace.store() as opened:
        yield opened


def add_call(store, mode="llm", **more):
    row = {"date": "2026-01-05", "purpose": "live", "judge": "j", "attempts": 1, "request": "{}"}
    return store.insert("calls", **row | {"mode": mode, "reply": "{}"} | more)


@pytest.fixture
def honest(store):
    (output,) = outputs.add_outputs(
        store, [{"task": "t", "item": "1", "model": "m", "output": "x"}]
    )
    return {
        "task_id": gradings.task_id(store, "t", Task(scale="1-5")),
        "output_id": output,
        "judge_id": gradings.judge_id(store, "j", "v1", "llm", None, None),
        "judge_mode": "llm",
        "route": "panel",
        "purpose": "live",
        "score": 3,
        "call_id": add_call(store),
    }


@pytest.mark.parametrize(
    "lie",
    [
        lambda store: {"call_id": None},
        lambda store: {"call_id": 999},
        lambda store: {"call_id": add_call(store, "simulated")},
        lambda store: {"call_id": add_call(store, u_reason="timeout", error="late")},
        lambda store: {"score": None},
        lambda store: {"score": float("nan")},
        lambda store: {"u_reason": "timeout"},
        lambda store: {"judge_mode": "human", "call_id": None},
    ],
)
def test_a_dishonest_grading_cannot_be_stored(store, honest, lie):
    store.insert("gradings", **honest)
    with pytest.raises(sqlite3.IntegrityError):
        store.insert("gradings", **honest | lie(store))


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE gradings SET score = 5",
        "DELETE FROM gradings",
        "REPLACE INTO gradings SELECT * FROM gradings",
        "UPDATE calls SET reply = 'other'",
    ],
)
def test_rows_are_only_appended(store, honest, change):
    store.insert("gradings", **honest)
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        store.db.execute(change)


def test_a_reader_sees_what_was_committed_while_a_run_writes(store, honest, workspace):
    store.insert("gradings", **honest)
    with store.transaction():
        store.insert("gradings", **honest)
        assert len(workspace.evidence().gradings) == 1
    assert len(workspace.evidence().gradings) == 2


@pytest.mark.parametrize(
    "texts",
    [
        ["null", None, "", "é"],
        ["7, 8", "", "", ""],
        ['"a"', "b\\", "c\nd", None],
        [None] * 4,
        ["a"] * 4,
        [*"aaab"],
    ],
)
def test_columns_come_out_as_they_went_in(texts):
    rows = pl.DataFrame({"n": [1, None, -(2**62), 0], "x": [0.1 + 0.2, None, 7.0, -1e300]})
    rows = rows.with_columns(text=pl.Series(texts, dtype=pl.String))
    with Store(None) as store:
        store.db.execute("CREATE TABLE t (n INTEGER, x REAL, text TEXT)")
        assert store.columns("t", rows.schema).equals(rows.clear())
        store.insert_frame("t", rows)
        assert store.columns("t", rows.schema).equals(rows)


def test_a_full_disk_is_said_and_loses_nothing(store, honest, workspace):
    store.insert("gradings", **honest)
    with pytest.raises(RadarError, match="disk is full"), workspace.store() as small:
        small.db.execute("PRAGMA max_page_count = 1")
        with small.transaction():
            small.insert("gradings", **honest)
            add_call(small, reply="x" * 1_000_000)
    assert len(workspace.evidence().gradings) == 1


def newer(path):
    with Store(path) as store:
        store.db.execute("PRAGMA user_version = 99")


def foreign(path):
    with sqlite3.connect(path) as other:
        other.execute("CREATE TABLE theirs (x)")


def torn(path):
    with Store(path):
        whole = path.stat().st_size
    path.write_bytes(path.read_bytes()[:whole][:5000] + b"\xff" * 9000)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (newer, "Upgrade radar"),
        (foreign, "another program's"),
        (torn, "damaged"),
        (lambda path: path.write_text("not a database at all" * 20), "damaged"),
    ],
)
def test_a_store_that_cannot_be_used_is_refused_and_left_alone(tmp_path, spoil, message):
    path = tmp_path / "radar.sqlite"
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(RadarError, match=message), Store(path) as store:
        store.value("SELECT count(*) FROM gradings")
    assert path.read_bytes() == before


def test_a_migration_runs_once_and_is_all_or_nothing(tmp_path, monkeypatch):
    def add_step(number, sql):
        (tmp_path / "steps" / number).mkdir(parents=True, exist_ok=True)
        (tmp_path / "steps" / number / "step.sql").write_text(sql)

    monkeypatch.setattr(database, "MIGRATIONS", tmp_path / "steps")
    add_step("001", "CREATE TABLE notes (text);\n")
    with Store(tmp_path / "store") as store:
        store.insert("notes", text="kept")
    add_step("002", "ALTER TABLE notes ADD COLUMN kind;\nNOT SQL;\n")
    with pytest.raises(sqlite3.OperationalError):
        Store(tmp_path / "store")
    add_step("002", "ALTER TABLE notes ADD COLUMN kind;\n")
    for _ in range(2):
        with Store(tmp_path / "store") as store:
            assert list(store.rows("SELECT * FROM notes")) == [{"text": "kept", "kind": None}]
            assert store.value("PRAGMA user_version") == 2


def test_an_sqlite_that_is_too_old_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 36, 0))
    with pytest.raises(RadarError, match=r"3\.37"):
        Store(tmp_path / "radar.sqlite")
    assert not list(tmp_path.iterdir())


@contextmanager
def only_reading(path):
    """Root may write anywhere, and so gives up its rights for the block."""
    user = os.geteuid()
    path.chmod(0o444)
    path.parent.chmod(0o555)
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)
        path.parent.chmod(0o755)


@pytest.mark.parametrize(
    "released", sorted(Path(__file__).parent.glob("format-*.sqlite")), ids=lambda path: path.stem
)
def test_a_read_only_store_answers_and_is_unchanged(released, workspace):
    def answers(home):
        dry = radar.grade(panel.outputs("helpfulness", range(5)), dry_run=True, workspace=home)
        scores = radar.bench(workspace=home).cells["score"].round(6).to_list()
        return scores, radar.export("gradings", workspace=home).height, dry.tally.calls

    judges = [{"name": name, "lab": "aster", "simulated": {}} for name in ("aster-1", "aster-2")]
    workspace.write("models", models=judges)
    workspace.write("tasks", tasks={"helpfulness": {"scale": [1, 10], "rubric": "Helpful?"}})
    workspace.outputs.mkdir()
    shutil.copy(released, workspace.store_path)
    # Other users may not enter pytest's own folders.
    with tempfile.TemporaryDirectory() as shared:
        shutil.copytree(workspace.root, shared, dirs_exist_ok=True)
        path = Path(shared, "outputs", "radar.sqlite")
        expected = answers(workspace.root)
        with only_reading(path):
            assert answers(shared) == expected
        assert list(path.parent.iterdir()) == [path]
        assert path.read_bytes() == released.read_bytes()
