"""Small histories that format 2 stored in its own way, each under a task of its name.

`histories.sqlite` is this module, run in an empty folder by release 0.3.0. It never changes.
A step is a command, a file, its rows and its options. Rows are parted by `|`, after their header.
"""

import csv
from pathlib import Path

import polars as pl
import yaml

import radar

SCORES, TEXTS = "item,judge,score", "item,judge,score,output"
DATED, OUTPUTS = "item,judge,score,output,date", "item,output"
PAIR = "item,model,output,date"
MON, TUE = "2026-01-05", "2026-01-06"

HISTORIES = {
    "one_file": [("import", "a", f"{TEXTS} | 1,j,9,yes | 1,j,9,yes | 1,j,9,yes | 1,j,1,no")],
    "two_dates": [("import", "a", f"{DATED} | 1,j,9,yes,{MON} | 1,j,7,yes,{TUE}")],
    "two_files": [
        ("import", "a", f"{TEXTS} | 1,j,9,yes | 1,k,8,yes"),
        ("import", "b", f"{TEXTS} | 1,j,7,yes | 1,k,6,yes", {"repeat": True}),
    ],
    "two_nights": [
        ("grade", "a", f"{OUTPUTS},date | 1,yes,{MON}"),
        ("grade", "b", f"{OUTPUTS},date | 1,yes,{TUE}"),
    ],
    "compared_twice": [
        ("grade", "a", f"{PAIR} | 1,m,yes,{MON} | 1,n,no,{MON}", {"route": "pairwise"}),
        ("grade", "b", f"{PAIR} | 1,m,yes,{TUE} | 1,n,no,{TUE}", {"route": "pairwise"}),
    ],
    "own_runs": [("import", "a", f"{TEXTS},run | 1,j,9,yes,x | 1,j,7,yes,y")],
    "asked_again": [
        ("import", "a", f"{DATED} | 1,j,,yes,{MON} | 1,k,8,yes,{MON} | 1,j,7,yes,{TUE}")
    ],
    "late_judge": [
        ("import", "a", f"{DATED} | 1,j,9,yes,{MON}"),
        ("import", "b", f"{DATED} | 1,k,7,yes,{TUE}"),
    ],
    "grown": [
        ("import", "a", f"{SCORES} | 1,j,9"),
        ("import", "a", f"{SCORES} | 1,j,9 | 2,j,7"),
    ],
    "grown_graded": [
        ("grade", "a", f"{OUTPUTS} | 1,yes"),
        ("grade", "a", f"{OUTPUTS} | 1,yes | 2,no"),
    ],
    "corrected": [
        ("import", "a", f"{SCORES} | 1,j,9 | 2,j,7"),
        ("import", "a", f"{SCORES} | 1,j,9 | 2,j,6"),
    ],
    "replaced": [
        ("import", "a", f"{SCORES} | 1,j,9 | 2,j,7"),
        ("import", "b", f"{SCORES} | 1,j,9 | 2,j,6", {"replaces": "replaced-a.csv"}),
    ],
    "replaced_graded": [
        ("grade", "a", f"{OUTPUTS} | 1,yes | 2,no"),
        ("grade", "b", f"{OUTPUTS} | 1,yes | 2,maybe", {"replaces": "replaced_graded-a.csv"}),
    ],
    "overlap": [
        ("import", "a", f"{SCORES} | 1,j,9 | 2,j,7"),
        ("import", "b", f"{SCORES} | 2,j,7 | 3,j,5"),
    ],
    "retracted": [
        ("import", "a", f"{DATED} | 1,j,9,yes,{MON} | 1,j,7,yes,{TUE} | 2,j,5,no,{MON}"),
        ("retract", "a"),
    ],
    "retracted_overlap": [
        ("import", "a", f"{SCORES} | 1,j,9 | 2,j,7"),
        ("import", "b", f"{SCORES} | 2,j,7 | 3,j,5"),
        ("retract", "a"),
    ],
    "after_retraction": [
        ("import", "a", f"{SCORES} | 1,j,9"),
        ("retract", "a"),
        ("import", "b", f"{SCORES} | 1,k,7"),
    ],
    "labelled": [
        ("import", "a", f"{DATED} | 1,j,9,yes,{MON} | 2,j,5,no,{MON}"),
        ("import", "b", f"{SCORES} | 1,human,8 | 2,human,4"),
    ],
    "texts_later": [
        ("import", "a", f"{SCORES} | 1,j,9"),
        ("import", "b", f"{OUTPUTS} | 1,yes"),
    ],
}


def configure():
    Path("params").mkdir()
    models = [{"name": "s", "lab": "aster", "simulated": {}}]
    tasks = {name: {"scale": [1, 10], "rubric": "Helpful?"} for name in HISTORIES}
    Path("params/models.yaml").write_text(yaml.safe_dump({"models": models}))
    Path("params/tasks.yaml").write_text(yaml.safe_dump({"tasks": tasks}))


def play(task, command, file, table="", options=None):
    """Take one step, and give the number of verdicts that it added or paid for."""
    path = Path(f"{task}-{file}.csv")
    if command in ("retract", "undo"):
        radar.retract(path, undo=command == "undo")
        return 0
    rows = [{"task": task, "model": "m"} | row for row in csv.DictReader(table.split(" | "))]
    pl.DataFrame(rows).write_csv(path)
    if command == "grade":
        return radar.grade(path, date=TUE, **options or {}).tally.calls
    return radar.import_tables(path, **options or {}).gradings


if __name__ == "__main__":
    configure()
    radar.set_panel(["s"], date=MON)
    for task, steps in HISTORIES.items():
        for step in steps:
            play(task, *step)
