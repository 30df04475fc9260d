"""The store's own file refuses a dishonest row, whichever program writes it."""

import sqlite3
from contextlib import closing

import pytest

import radar
from tests.provider import error

VERDICT = {"reason": "", "quote": "", "truth": "B", "q1": "core", "q2": True, "action": ""}


def test_the_file_refuses_each_dishonest_change_to_an_honest_row(workspace, serve):
    server = serve(lambda asked: error(500, "") if "Bad" in asked.user else VERDICT | {"score": 3})
    workspace.write("models", models=[{"name": "j", "base_url": server.url, "retries": 0}])
    workspace.write("tasks", tasks={"qa": {"scale": [1, 5], "rubric": "Is it right?"}})
    workspace.write("profile", interests=["judges"])
    workspace.write("sources", sources=[{"name": "inbox", "kind": "inbox", "url": "notes.csv"}])
    (workspace.root / "notes.csv").write_text("title,text\nGood,One note.\nBad,Another note.\n")
    radar.run_daily(mode="llm")
    radar.set_panel(["j"])
    radar.grade([{"item": 1, "model": "m", "input": "Hi.", "output": "Hello."}])
    good, failed = workspace.sql("SELECT * FROM verdicts ORDER BY truth_level")
    (score,) = workspace.sql("SELECT * FROM gradings")
    radar.label(radar.export("signals")["id"][0], "L3", "Kit", "human")
    (label,) = workspace.sql("SELECT * FROM labels")
    ruled = failed | {"judge_mode": "rules", "call_id": None}
    cases = [
        ("verdicts", failed, {"counted_in_weight_stats": 1}),
        ("verdicts", ruled, {"u_reason": None}),
        ("verdicts", good, {"call_id": None}),
        ("verdicts", good, {"call_id": failed["call_id"]}),
        ("verdicts", good, {"judge_mode": "simulated"}),
        ("gradings", score, {"call_id": None}),
        ("gradings", score, {"call_id": failed["call_id"]}),
        ("labels", label, {"rater": ""}),
    ]
    with closing(sqlite3.connect(workspace.store_path)) as db:
        db.execute("PRAGMA foreign_keys = ON")

        def insert(table, row):
            row = row | {"id": None}
            marks = ", ".join("?" * len(row))
            db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])
            db.rollback()

        for table, honest, change in cases:
            insert(table, honest)
            with pytest.raises(sqlite3.IntegrityError):
                insert(table, honest | change)
