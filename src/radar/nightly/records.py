"""The files that a night has finished grading."""

import datetime as dt

from radar.store.database import Store


def finished(store: Store) -> list[tuple[str, str]]:
    """Each one's name and the hash of its content, oldest first."""
    return store.db.execute("SELECT file, hash FROM graded_files ORDER BY rowid").fetchall()


def finish(store: Store, name: str, hashed: str, date: dt.date) -> None:
    store.insert("graded_files", hash=hashed, file=name, date=str(date))


def last_had_input(store: Store, task: str) -> bool:
    """Whether the latest output of this task that has a text also has an input."""
    sql = """SELECT input != '' FROM outputs JOIN output_texts ON output_id = id
             JOIN texts USING (hash) WHERE task = ? ORDER BY id DESC LIMIT 1"""
    return bool(store.value(sql, (task,)))
