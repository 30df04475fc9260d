"""What format 2 stored counts as it should after the migration, and its files can be worked on."""

import shutil
from pathlib import Path

import pytest

import radar
from radar.evidence import current
from tests.store.histories import DATED, HISTORIES, MON, OUTPUTS, SCORES, TUE, configure, play


@pytest.fixture(autouse=True)
def migrated(workspace):
    configure()
    workspace.outputs.mkdir()
    shutil.copy(Path(__file__).with_name("histories.sqlite"), workspace.store_path)


def scores(task):
    """Each output's item and verdicts, such as `1: j9 k7 | 2: j5`."""
    gradings = current(radar.read().only(task).gradings).sort("judge")
    outputs = (
        f"{one['item'][0]}: " + " ".join(f"{j}{s:g}" for j, s in one["judge", "score"].rows())
        for one in gradings.partition_by("output_id")
    )
    return " | ".join(sorted(outputs))


def test_each_run_of_a_repeated_text_counts():
    assert scores("two_dates") == scores("own_runs") == "1: j7 | 1: j9"
    assert scores("two_files") == "1: j7 k6 | 1: j9 k8"
    assert scores("two_nights") == "1: s8 | 1: s8"
    assert radar.read().only("compared_twice").comparisons.height == 4


def test_other_verdicts_are_on_the_outputs_that_they_had():
    then = {
        "one_file": "1: j1 | 1: j9 | 1: j9 | 1: j9",
        "asked_again": "1: j7 k8",
        "late_judge": "1: j9 k7",
        "grown": "1: j9 | 2: j7",
        "grown_graded": "1: s8 | 2: s4",
        "corrected": "1: j9 | 2: j6",
        "replaced": "1: j9 | 2: j6",
        "replaced_graded": "1: s8 | 2: s2",
        "overlap": "1: j9 | 2: j7 | 3: j5",
        "retracted_overlap": "2: j7 | 3: j5",
        "labelled": "1: human8 j9 | 2: human4 j5",
        "texts_later": "1: j9",
    }
    assert {task: scores(task) for task in then} == then


def test_the_same_files_again_add_and_cost_nothing():
    def verdicts():
        return [radar.export(table)["purpose"].to_list() for table in ("gradings", "comparisons")]

    before = verdicts()
    for task, (*_, (command, file, *rest)) in HISTORIES.items():
        if command != "retract":
            options = {k: v for given in rest[1:] for k, v in given.items() if k != "replaces"}
            assert play(task, command, file, rest[0], options) == 0, task
    assert verdicts() == before


@pytest.mark.parametrize(
    ("task", "steps", "expected"),
    [
        ("grown", [("import", "a", f"{SCORES} | 1,j,8 | 2,j,7")], "1: j8 | 2: j7"),
        ("grown_graded", [("grade", "a", f"{OUTPUTS} | 1,maybe | 2,no")], "1: s2 | 2: s4"),
        ("two_nights", [("retract", "a")], "1: s8"),
        ("replaced", [("retract", "b")], "1: j9 | 2: j7"),
        ("replaced_graded", [("retract", "b")], "1: s8 | 2: s4"),
        ("overlap", [("retract", "a")], "2: j7 | 3: j5"),
        ("retracted_overlap", [("undo", "a"), ("retract", "b")], "1: j9 | 2: j7"),
        ("retracted", [("undo", "a")], "1: j7 | 1: j9 | 2: j5"),
        (
            "retracted",
            [("undo", "a"), ("import", "a", f"{DATED} | 1,j,9,yes,{MON} | 2,j,4,no,{MON}")],
            "1: j7 | 1: j9 | 2: j4",
        ),
        ("after_retraction", [("import", "c", f"{SCORES} | 1,l,5")], "1: k7 l5"),
        pytest.param(
            "labelled",
            [("import", "b", f"{SCORES} | 1,human,7 | 2,human,4")],
            "1: human7 j9 | 2: human4 j5",
        ),
        pytest.param(
            "late_judge",
            [("import", "b", f"{DATED} | 1,k,6,yes,{TUE}")],
            "1: j9 | 1: k6",
        ),
    ],
)
def test_an_old_file_can_be_corrected_retracted_and_brought_back(task, steps, expected):
    for step in steps:
        play(task, *step)
    assert scores(task) == expected
