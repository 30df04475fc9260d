"""Where a row came from decides whether it repeats, corrects or clashes with another."""

import datetime as dt
import random
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import radar
from radar import RadarError
from radar.evidence import current
from radar.nightly.grading import ask_again
from radar.panel.seating import set_panel
from radar.store.exporting import export
from radar.store.importing import import_tables
from radar.store.retracting import retract
from tests.provider import error

pytestmark = pytest.mark.usefixtures("workspace")

DAY = dt.date(2026, 1, 5)


def write(name, rows, header="item,model,judge,score"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"{header} | {rows}".replace(" | ", "\n"))
    return name


def put(name, rows, header="item,model,judge,score", **options):
    return import_tables(write(name, rows, header), **{"scale": "1-10"} | options)


def stored(*columns):
    return sorted(radar.read().gradings.select(columns or ("item", "score")).rows(), key=str)


def test_files_named_together_each_count_as_one_file_of_all_would():
    files = [write(f"{n}.csv", f"1,m,j,{score}") for n, score in enumerate((1, 1, 1, 0))]
    assert import_tables([*files, files[0]]).gradings == 4
    assert import_tables(files).known == 4
    assert import_tables([*files, write("4.csv", "1,m,j,1")]).gradings == 1
    for evidence in (radar.read(), radar.read([*files, "4.csv"])):
        assert current(evidence.gradings)["score"].to_list() == [0.8]


def test_runs_that_gave_the_same_text_each_count():
    rows = "1,m,j,1,yes | 1,m,j,1,yes | 1,m,j,1,yes | 1,m,j,0,no | 1,m,human,1,yes"
    import_tables(write("runs.csv", rows, "item,model,judge,score,output"))
    for evidence in (radar.read(), radar.read("runs.csv")):
        judged = current(evidence.gradings).filter(judge="j")
        assert judged["score"].mean() == 0.75
        assert evidence.gradings.filter(judge="human")["output_id"][0] in judged["output_id"]
    assert import_tables("runs.csv").known == 5


def test_a_changed_file_corrects_its_rows_also_with_u_and_keeps_those_that_it_lacks():
    put("g.csv", "1,m,j,2 | 2,m,j,3 | 3,m,j,4 | 4,m,j,5 | 1,m,k,6")
    result = put("g.csv", "1,m,j,8 | 2,m,j,3 | 3,m,j,U")
    assert (result.gradings, result.known, result.replaced) == (2, 1, 2)
    assert "replaces 2 earlier verdicts" in result.outcome.headline
    assert stored() == [("1", 6), ("1", 8), ("2", 3), ("3", None), ("4", 5)]
    assert export("gradings")["purpose"].to_list().count("replaced") == 2
    put("g.csv", "1,m,j,2 | 2,m,j,3 | 3,m,j,4")
    assert stored() == [("1", 2), ("1", 6), ("2", 3), ("3", 4), ("4", 5)]
    assert export("batches").select("file", "version", "rows", "replaced").rows() == [
        ("g.csv", 1, 5, 2),
        ("g.csv", 2, 2, 2),
        ("g.csv", 3, 2, 0),
    ]


def test_the_same_file_with_other_options_corrects_its_giver_and_else_says_that_it_adds():
    put("l.csv", "1,m,Kit,3")
    assert import_tables("l.csv", labelled_as="human").replaced == 1
    assert stored("rater", "judge_mode") == [("Kit", "human")]
    again = import_tables("l.csv", labelled_as="human", values={"judge": "Lee"})
    assert (len(stored()), "other options" in again.outcome.attention[0]) == (2, True)


def test_an_own_column_named_as_an_exports_survives_it():
    put("g.csv", "1,m,j,3,x.txt", "item,model,judge,score,file")
    found = radar.read(export("gradings", to="e.csv"))
    assert found.gradings.select(found.extras).to_dicts() == [{"extra_file": "x.txt"}]


def test_a_corrected_text_takes_every_judges_verdict_with_it():
    header = "item,model,judge,score,output"
    put("g.csv", "1,m,j,1,Error | 1,m,k,1,Error", header)
    put("g.csv", "1,m,j,9,Right", header)
    put("labels.csv", "1,m,human,8")
    assert stored("judge", "score", "output_id") == [("human", 8, 2), ("j", 9, 2)]


def test_texts_that_come_later_can_be_corrected_and_retracted():
    def texts():
        return sorted(radar.read().texts([1, 2, 3])["output"])

    header = "item,model,input,output"
    put("g.csv", "1,m,j,1 | 2,m,j,2")
    put("wrong.csv", "1,m,Q,Wrong", header)
    retract("wrong.csv")
    assert texts() == []
    put("texts.csv", "1,m,Q,Typo | 2,m,R,Two", header)
    assert put("texts.csv", "1,m,Q,One", header).texts == 1
    assert (import_tables("texts.csv").texts, texts()) == (0, ["One", "Two"])
    assert "Kept apart 1 text" in put("other.csv", "1,m,Q,Other", header).outcome.attention[0]


def test_another_files_other_score_is_refused_until_an_option_settles_it(radar_cli):
    put("mon/g.csv", "1,m,j,2 | 2,m,j,3")
    write("tue/g.csv", "1,m,j,7 | 2,m,j,3")
    refused = radar_cli("import", "tue/g.csv")
    assert refused.code == 2
    assert "--replaces mon/g.csv" in refused.err and "--repeat" in refused.err
    assert export("batches").height == 1
    assert radar_cli("import", "tue/g.csv", "--replaces", "mon/g.csv").code == 0
    assert stored() == [("1", 7), ("2", 3)]
    assert radar_cli("retract", "tue/g.csv", "--json").json["restored"] == 2
    for _ in range(2):
        assert radar_cli("import", "tue/g.csv", "--repeat").code == 0
        assert stored() == [("1", 2), ("1", 7), ("2", 3), ("2", 3)]
    put("tue/g.csv", "1,m,j,6 | 2,m,j,3")
    assert stored() == [("1", 2), ("1", 6), ("2", 3), ("2", 3)]
    assert "may be mon/g.csv and tue/g.csv" in radar_cli("retract", "g.csv").err
    assert "has no rows from wed.csv" in radar_cli("retract", "wed.csv").err


def test_a_winner_clashes_and_is_corrected_as_a_score_is():
    header = "item,model_a,model_b,judge,winner"
    for winner in "ab":
        put("p.csv", f"1,m,n,j,{winner}", header)
    assert radar.read().comparisons["winner"].to_list() == ["b"]
    with pytest.raises(RadarError, match="m against n b there, and tie here"):
        put("q.csv", "1,m,n,j,tie", header)


def test_the_same_content_adds_nothing_and_a_row_stays_while_any_file_holds_it():
    put("week1.csv", "1,m,j,2")
    assert put("copy.csv", "1,m,j,2").known == 1
    assert put("both_weeks.csv", "1,m,j,2 | 2,m,j,3").gradings == 1
    assert export("batches")["file"].to_list() == ["week1.csv", "both_weeks.csv"]
    assert retract("week1.csv").removed == 0
    assert retract("both_weeks.csv").removed == 2
    assert retract("week1.csv", undo=True).restored == 1
    assert stored() == [("1", 2)]


def test_an_old_export_brings_nothing_back():
    put("g.csv", "1,m,j,2 | 2,m,j,3")
    export("gradings", to="before.csv")
    assert radar.read(["before.csv", "g.csv"]).gradings.height == 2
    put("g.csv", "1,m,j,8 | 2,m,j,3")
    assert (import_tables("before.csv").gradings, stored()) == (0, [("1", 8), ("2", 3)])


def test_a_retracted_file_may_be_imported_anew_and_an_undo_counts_nothing_twice():
    put("g.csv", "1,m,j,2 | 2,m,j,3")
    Path("g.csv").unlink()
    retract("g.csv")
    assert (stored(), set(export("gradings")["purpose"])) == ([], {"retracted"})
    put("g.csv", "1,m,j,4")
    retract("g.csv", undo=True)
    assert stored() == [("1", 4), ("2", 3)]


def test_retracting_the_middle_of_three_corrections_leaves_the_last():
    put("a.csv", "1,m,j,1")
    put("b.csv", "1,m,j,2", replaces="a.csv")
    put("c.csv", "1,m,j,3", replaces="b.csv")
    retract("b.csv")
    assert stored() == [("1", 3)]


def test_labels_saved_one_by_one_meet_their_output_and_correct_each_other():
    put("g.csv", "007,m,j,2,one | 007,m,j,3,two", "item,model,judge,score,output")
    keys = radar.read().keys([1, 2]).drop("output_id").to_dicts()
    for day, (output, score) in enumerate(((0, 3), (1, 9), (0, 5), (0, 3), (0, 3))):
        label = {"judge": "Kit", "score": score, "date": DAY + dt.timedelta(min(day, 3))}
        import_tables([keys[output] | label], labelled_as="human", name="labels by Kit")
    labels = radar.read().gradings.filter(judge="Kit")
    assert sorted(labels["output_id", "score"].rows()) == [(1, 3), (2, 9)]
    assert retract("labels by Kit").removed == 2


def test_labels_stay_with_the_output_that_they_met_and_say_when_they_can_meet_none():
    header = "item,model,judge,score,output"
    put("mon.csv", "1,m,j,2,one", header)
    put("labels.csv", "1,m,human,3")
    put("tue.csv", "1,m,j,9,two", header)
    put("labels.csv", "1,m,human,4")
    assert stored("judge", "score", "output_id")[0] == ("human", 4, 1)
    assert "fit several outputs" in put("more.csv", "1,m,human2,4").outcome.attention[0]


def test_names_in_another_case_and_float_ids_are_the_same_across_files_and_in_the_store():
    put("a.csv", "7,GPT-4o,Claude,2,QA | 007,GPT-4o,Claude,3,QA", "item,model,judge,score,task")
    put("b.csv", "7.0,gpt-4o,claude,2,qa | 7.0,gpt-4o,human,3,qa", "item,model,judge,score,task")
    for evidence in (radar.read(), radar.read(["a.csv", "b.csv"], scale="1-10")):
        found = evidence.gradings.select("task", "item", "model", "judge", "output_id").unique()
        assert sorted(found.rows()) == [
            ("QA", "007", "GPT-4o", "Claude", 2),
            ("QA", "7", "GPT-4o", "Claude", 1),
            ("QA", "7", "GPT-4o", "human", 1),
        ]


@pytest.mark.parametrize("text", ["", "An answer"])
def test_one_id_with_different_inputs_in_different_files_is_two_items(text):
    header = "item,model,judge,score,input,output"
    files = {"mon.csv": f"1,old,j,4,Hard sum,{text}", "tue.csv": f"1,new,j,8,Greeting,{text}"}
    for name, rows in files.items():
        put(name, rows, header)
    for table in (None, list(files)):
        apart = radar.read(table)
        assert apart.gradings["item"].n_unique() == apart.gradings["cluster"].n_unique() == 2
        assert "--same-items" in apart.notes[-1]
        paired = radar.read(table, same_items=True)
        assert paired.gradings["item"].to_list() == ["1", "1"]
        assert not any("--same-items" in note for note in paired.notes)
    assert put("wed.csv", f"1,old,j,9,Greeting ,{text}", header).gradings == 1
    assert radar.read().gradings["item"].n_unique() == 2
    assert "--same-items" not in radar.read().notes[-1]
    one = write("one.csv", " | ".join(files.values()), header)
    assert radar.read(one).gradings["item"].to_list() == ["1", "1"]


def table(seed, dated=True):
    """Repeats, U, labels, dates, texts, own columns, and names in two cases."""
    chance = random.Random(seed)
    return [
        {
            "task": "t",
            "item": chance.choice([f"{item}", f"{item}.0"]),
            "model": chance.choice([model, model, model, model.upper()]),
            "judge": judge,
            "score": chance.choice(["U", *range(1, 11)]),
            "date": f"2026-01-0{1 + item % 2}" if dated else None,
            "input": f"Question {item}",
            "output": f"Answer {item} by {model}" if item % 3 else None,
            "topic": "xy"[item % 2],
        }
        for item in range(8)
        for model in ("m", "n")
        for judge in ("a", "b", "human")
        for _ in range(chance.randint(0, 3))
    ]


def verdicts(evidence):
    """What statistics see, without the ids that depend on the order of the rows."""
    rows = current(evidence.gradings).with_columns(
        pl.col("model").str.to_lowercase(), together=pl.len().over("output_id")
    )
    return rows.drop("row", "output_id").sort(pl.exclude("score"))


@pytest.mark.parametrize("seed", range(3))
def test_the_result_does_not_depend_on_the_split_or_the_order(seed):
    rows, chance = table(seed, dated=seed > 0), random.Random(seed)
    whole = radar.read(rows, scale="1-10")
    chance.shuffle(rows)
    cuts = [0, *sorted(chance.sample(range(1, len(rows)), 1 + 2 * seed)), None]
    files = [f"{n}.csv" for n in range(len(cuts) - 1)]
    for n, name in enumerate(files):
        pl.DataFrame(rows[cuts[n] : cuts[n + 1]], strict=False).write_csv(name)
    import_tables(files, scale="1-10")
    for evidence in (radar.read(files[::-1], scale="1-10"), radar.read()):
        assert_frame_equal(verdicts(evidence), verdicts(whole))
        assert (evidence.zero, evidence.tasks) == (whole.zero, whole.tasks)


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (1, {"repeat": True}),
        (2, {"replaces": "first"}),
        (3, {"scale": "0-10"}),
        (4, {"values": {"judge_version": "2", "input": "Another question"}}),
    ],
)
def test_import_then_retract_changes_nothing(seed, options):
    def state():
        evidence = radar.read()
        return evidence.gradings.rows(), evidence.zero, evidence.tasks, evidence.notes

    import_tables(table(0), name="first", scale="1-10")
    before = state()
    import_tables([row | {"more": 1} for row in table(seed)], name="second", **options)
    after = state()
    retract("second")
    assert state() == before != after
    retract("second", undo=True)
    assert state() == after


@pytest.fixture
def panel(workspace, serve):
    """One judge, who gives the score that the output ends in, and fails on any other."""

    def respond(asked):
        last = asked.parts["output"][-1]
        return {"score": int(last)} if last.isdigit() else error(500, "Down")

    server = serve(respond)
    workspace.write("models", models=[{"name": "j", "base_url": server.url, "retries": 0}])
    workspace.write("tasks", tasks={"qa": {"scale": [1, 10], "rubric": "Is it right?"}})
    set_panel(["j"], date=DAY)
    return server


def graded(rows, name="run.csv", header="item,model,input,output", **options):
    return radar.grade(write(name, rows, header), date=DAY, **options)


def test_corrected_outputs_supersede_and_unchanged_ones_are_not_paid_for_again(panel):
    first = "1,m,Q1,A1 | 2,m,Q2,B5 | 3,m,Q3,C6"
    graded(first)
    assert graded("1,M,Q1,A8 | 2.0,M,Q2,B5", dry_run=True).replaced == 1
    result = graded("1,M,Q1,A8 | 2.0,M,Q2,B5")
    assert (result.tally.calls, result.replaced) == (1, 1)
    assert stored("item", "model", "score") == [("1", "m", 8), ("2", "m", 5), ("3", "m", 6)]
    assert graded(first).tally.calls == graded(first, "copy.csv").tally.calls == 0
    assert stored() == [("1", 1), ("2", 5), ("3", 6)]
    graded("1,m,Q1,A2", "another_run.csv")
    graded("1,m,Q1,A3", repeat=True)
    assert stored()[:3] == [("1", 1), ("1", 2), ("1", 3)]


def test_a_retracted_output_is_not_counted_or_asked_about_again(panel, workspace):
    graded("1,m,Q1,A1 | 2,m,Q2,no score")
    put("labels.csv", "1,m,human,3,qa", "item,model,judge,score,task")
    assert retract("run.csv").removed == 3
    assert (stored(), export("outputs").height) == ([], 0)
    assert ask_again(workspace, DAY + dt.timedelta(1)).tally.calls == 0
    retract("run.csv", undo=True)
    assert ask_again(workspace, DAY + dt.timedelta(1)).tally.calls == 1


def test_a_u_under_an_earlier_rubric_is_asked_again_under_the_current(panel, workspace):
    graded("1,m,Q1,A1 | 2,m,Q2,no score")
    workspace.write("tasks", tasks={"qa": {"scale": [1, 10], "rubric": "Is it true?"}})
    panel.respond = lambda asked: {"score": 7}
    assert [ask_again(workspace, DAY + dt.timedelta(n)).tally.calls for n in (1, 2)] == [1, 0]
    assert stored() == [("2", 7)]


def test_graded_runs_with_the_same_text_each_count(panel):
    graded("1,m,Q,A9 | 1,m,Q,A9 | 1,m,Q,A9 | 1,m,Q,A1")
    assert current(radar.read().gradings)["score"].mean() == 7


def test_own_columns_ride_through_grading_to_labels_and_exports(panel):
    header = "item,model,input,output,Topic,turn,rater"
    graded("1,m,Q1,A1,maths,1,x | 1,n,Q1,A2,maths,2,x | 2,m,Q2,B5,poems,,y", header=header)
    graded("1,m,Q1,A1,sums,1,x | 1,n,Q1,A2,sums,2,x", header=header)
    put("labels.csv", "1,m,human,3,qa", "item,model,judge,score,task")
    evidence = radar.read(where="topic = 'sums' AND turn < 2")
    assert evidence.extras == ["topic", "turn", "extra_rater"]
    assert evidence.gradings["judge", "extra_rater"].rows() == [("j", "x"), ("human", "x")]
    assert len(panel.requests) == 3
    for name in ("gradings", "outputs"):
        # Verdicts stand in the order in which the replies came.
        rows = export(name)["topic", "turn"].rows()[:3]
        assert set(rows) == {("sums", 1), ("sums", 2), ("poems", None)}


def test_a_column_that_the_prompt_shows_makes_another_output(panel, workspace):
    prompt = "Topic: {topic}. Grade {output}"
    workspace.write("tasks", tasks={"qa": {"scale": [1, 10], "prompt": prompt}})
    panel.respond = lambda asked: {"score": 2 + len(panel.requests)}
    for topic, note in (("sums", "a"), ("sums", "b"), ("poems", "b")):
        graded(f"1,m,A,{topic},{note}", header="item,model,output,topic,note")
    assert (len(panel.requests), stored("topic", "score")) == (2, [("poems", 4)])
    assert "poems" in str(panel.requests[1].body)


def test_nothing_is_paid_for_a_text_under_another_name(panel):
    with pytest.raises(RadarError, match="--column input=prompt"):
        graded("1,m,Q,A1", header="item,model,prompt,output")
    with pytest.raises(RadarError, match=r"output of 1 row.*--column output=response"):
        graded("1,m,Q,A1, | 1,n,Q,,A2", header="item,model,input,output,response")
    assert not panel.requests
    graded("1,m,Q,A1", header="item,model,prompt,output", values={"input": ""})
    assert len(panel.requests) == 1


def test_a_retraction_says_how_many_labels_leave_and_return():
    put("g.csv", "1,m,j,2 | 2,m,j,3 | 1,m,human,4")
    assert "set aside 2 verdicts and 1 label by people." in retract("g.csv").outcome.headline
    assert "with 2 verdicts and 1 label by people." in retract("g.csv", undo=True).outcome.headline
