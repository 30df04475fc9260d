import json

import polars as pl
import pytest

import radar
from radar.demo import people
from radar.errors import RadarError
from tests.cells import run_cells

HOSTILE = "<img src=x onerror=alert(1)>"
ROWS = pl.DataFrame(
    {"task": "help", "item": f"{item:03}", "model": model, "judge": judge, "score": 2 + item % 7}
    | {"input": f"Question {item}", "output": f"=Reply {item} {n} {HOSTILE}", "reason": "Judged"}
    for item in range(30)
    for n, model in enumerate(("alpha", "omega"))
    for judge in ("strict-judge", "kind-judge")
)


@pytest.fixture(params=["store", "file"])
def table(request, workspace):
    workspace.write("tasks", tasks={"help": {"scale": [1, 10], "rubric": "Does it help?"}})
    ROWS.write_csv("gradings.csv")
    if request.param == "store":
        radar.import_tables("gradings.csv")
    return None if request.param == "store" else "gradings.csv"


def give(form, score, reason=""):
    form.act("score", [form.index, str(score)], reason=reason)
    assert not form.refused, form.status


def test_the_form_is_blind_and_each_person_goes_on_where_they_stopped(table, page):
    queue = radar.label_queue(4, table, by="Kit")
    form = queue.widget()
    assert "Does it help?" in form.html
    assert page(form).select(".text")[-1].text.endswith(HOSTILE)
    give(form, 7)
    form.act("go", 2)
    give(form, 4, "Curt")
    form.act("go", 2)
    assert page(form).select_one(".score[aria-pressed=true]").text == "4"
    give(form, 5, "Curt, but right")
    assert not [word for word in ("alpha", "omega", "-judge", "Judged") if word in form.html]

    again = radar.label_queue(4, table, seed=1)
    assert again.sheet.equals(queue.sheet)
    ids = queue.sheet["output_id"]
    assert again.given()["output_id", "judge", "score", "reason"].rows() == [
        (ids[0], "Kit", 7, None),
        (ids[2], "Kit", 5, "Curt, but right"),
    ]
    (form := again.widget()).act("begin", by="kind-judge")
    assert (form.by, form.refused) == ("", True)
    form.act("begin", by="kit")
    assert (form.by, form.index) == ("Kit", 3)

    other = radar.label_queue(4, table, by="Ann").widget()
    assert other.index == 0
    assert not page(other).select(".score[aria-pressed=true]")
    other.act("share")
    assert other.index == 1
    give(form, 9)
    assert form.index == 1  # What was skipped comes round.
    give(other, 2)
    assert other.index == 4


def test_a_larger_size_adds_to_the_queue_and_a_narrower_sample_is_apart(table):
    first = radar.label_queue(6, table)
    first.label(first.sheet["output_id"][0], 3, by="Kit")
    more = radar.label_queue(10, table)
    assert more.sheet[:6].equals(first.sheet)
    assert more.sheet["output_id"].n_unique() == 10
    assert set(radar.label_queue(6, table, where="model = 'omega'").sheet["model"]) == {"omega"}
    with pytest.raises(RadarError, match="not in this queue"):
        first.label(more.sheet["output_id"][-1], 3, by="Kit")


def test_a_table_of_labels_that_a_spreadsheet_saved_still_meets_its_outputs(workspace):
    queue = radar.label_queue(4, ROWS, scale="1-10", labels="ours.csv")
    queue.label(output := queue.sheet["output_id"][0], 7.5, by="Zoë")
    saved = pl.read_csv("ours.csv").with_columns(note=pl.lit("mine"))  # The item 007 becomes 7.
    saved.write_csv("ours.csv", separator=";", decimal_comma=True, include_bom=True)
    queue.label(output, 2, by="Kit")
    assert queue.given()["judge", "score"].rows() == [("Zoë", 7.5), ("Kit", 2)]
    path = workspace.root / "ours.csv"
    assert "mine" in path.read_text()
    with pytest.raises(RadarError, match="given on 1 to 10, not 0 to 10"):
        radar.explore(ROWS, scale="0-10", labels="ours.csv")
    path.write_text(path.read_text().replace(",2,", ",22,"))
    with pytest.raises(RadarError, match=r"ours\.csv.*cannot be '22'"):
        queue.evidence()


def test_a_chat_reads_as_turns_and_a_long_scale_takes_a_typed_score(workspace, page):
    call = {"function": {"name": "look_up", "arguments": {"order": 7}}}
    chat = [
        {"role": "user", "content": "Where is\nit?"},
        {"role": "assistant", "tool_calls": [call]},
    ]
    rows = [{"item": n, "judge": "j", "score": 50, "input": chat, "output": "[1]"} for n in (1, 2)]
    (workspace.root / "chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    form = (queue := radar.label_queue(2, "chats.jsonl", scale="0-100", by="Kit")).widget()
    assert [(turn.span.text, turn.div.text) for turn in page(form).select(".turn")] == [
        ("user", "Where is\nit?"),
        ("assistant", '→ look_up({"order": 7})'),
    ]
    for typed, index in (("101", 0), ("62,5", 1)):
        form.act("score", [0, None], score=typed, reason="")
        assert form.index == index
    assert queue.given()["score"].to_list() == [62.5]


def test_an_output_without_its_text_is_passed_over(workspace):
    table = ROWS.with_columns(output=pl.when(model="alpha").then("output"))
    form = (queue := radar.label_queue(4, table, by="Kit")).widget()
    seen = []
    for _ in range(3):
        seen.append(queue.sheet["model"][form.index])
        form.act("go", form.index + 1)
    assert seen == ["alpha"] * 3


def test_the_demos_simulated_labels_move_the_answer_and_are_saved_nowhere(workspace):
    names = run_cells("calibration", by="Kit")
    assert names["result"].leaders.filter(basis="people")["model"].to_list() == ["cedar-2"]
    assert names["moved"].sort("judges")["model"][-1] == "aster-large"
    assert "simulated:" not in names["queue"].widget().html
    assert names["queue"].given().is_empty()
    assert not list(workspace.root.iterdir())
    with pytest.raises(RadarError, match="only the demo's"):
        people.labelled(radar.label_queue(5, ROWS))


def test_the_notebook_runs_where_there_is_no_text_or_nothing_to_label(workspace):
    form = run_cells("calibration", table=ROWS.drop("input", "output"), by="Kit")["queue"].widget()
    assert form.index == 60
    labels = ROWS.filter(judge="kind-judge").with_columns(judge=pl.lit("human"))
    queue = run_cells("calibration", table=[ROWS, labels])["queue"]
    assert queue.widget() is None
    assert queue.sheet.is_empty() and queue.notes
