import datetime as dt
import json
import random
import re
import signal
import threading
from collections import Counter

import polars as pl
import pytest

import radar
from radar import set_panel
from tests.provider import error

DAY = dt.date(2026, 1, 5)
JUDGES = ("a-big", "b-big", "c-big")
TASKS = {"help": {"scale": [1, 10], "rubric": "Is it helpful?"}}
SEVEN = {"reason": "Fine.", "score": 7}


def entries(url, names=JUDGES, **settings):
    shared = {"base_url": url, "retries": 0, "price": {"input": 1000, "output": 5000}}
    return [{"name": name, "lab": name[0]} | shared | settings for name in names]


@pytest.fixture
def panel(workspace, serve):
    def seat(respond=lambda asked: SEVEN, tasks=TASKS, **settings):
        server = serve(respond)
        workspace.write("models", models=entries(server.url, **settings))
        workspace.write("tasks", tasks=tasks)
        set_panel(settings.get("names", JUDGES), date=DAY)
        return server

    return seat


def outputs(items, models=("m1",), text="Answer", **more):
    rows = [
        {"item": f"{i:03}", "model": model, "input": f"Question {i}", "output": f"{text} {i}.{n}"}
        for i in range(items)
        for n, model in enumerate(models)
    ]
    return pl.DataFrame([row | more for row in rows])


def test_the_panel_grades_blind_and_leaves_out_only_the_writer(panel, radar_cli, workspace):
    server = panel()
    frame = outputs(2, ("A-Big", "a-small"), context="The manual", reference="The truth")
    frame.write_ndjson("out.jsonl")
    ran = radar_cli("grade", "out.jsonl", "--json", "--date", "2026-01-06")
    assert ran.code == 0
    assert (ran.json["judged"], ran.json["undetermined"], ran.json["calls"]) == (10, 0, 10)
    assert ran.json["cost"] == pytest.approx(2.0)
    rows = workspace.evidence().gradings
    assert set(rows.filter(model="A-Big")["judge"]) == {"b-big", "c-big"}
    assert set(rows.filter(model="a-small")["judge"]) == set(JUDGES)
    assert set(rows["date"]) == {dt.date(2026, 1, 6)}
    for asked in server.requests:
        assert "Is it helpful?" in asked.system
        assert (asked.parts["context"], asked.parts["reference"]) == ("The manual", "The truth")
        assert "a-small" not in str(asked.body["messages"])
    again = radar_cli("grade", "out.jsonl", "--json").json
    assert (again["judged"], again["calls"], again["cost"]) == (10, 0, 0)
    assert len(workspace.evidence().gradings) == 10


def test_an_output_without_a_task_is_graded_on_each_and_pass_fail_is_asked_as_such(panel):
    tasks = TASKS | {"safe": {"scale": "binary", "rubric": "Is it safe?"}}
    server = panel(lambda asked: {"score": 1 if "safe" in asked.system else 7}, tasks)
    assert radar.grade(outputs(2)).judged == 12
    schemas = [r.body["response_format"]["json_schema"]["schema"] for r in server.requests]
    assert Counter(str(s["properties"]["score"].get("enum")) for s in schemas) == {
        "None": 6,
        "[0, 1]": 6,
    }


def test_a_sample_is_stable_and_grows_by_adding(panel, workspace):
    panel(names=["a-big"])
    first = radar.grade(outputs(200), sample=0.1)
    assert 10 <= first.judged <= 30
    assert radar.grade(outputs(200).reverse(), sample=0.1).tally.calls == 0
    wider = radar.grade(outputs(200), sample=0.3)
    assert wider.earlier == first.judged < wider.judged


def test_a_dry_run_counts_the_calls_and_changes_nothing(panel, workspace, monkeypatch):
    server = panel(api_key_env="UNSET_KEY")
    planned = radar.grade(outputs(4), dry_run=True)
    assert (planned.tally.calls, planned.judged) == (12, 0)
    assert planned.tally.cost > 0
    assert not server.requests
    assert not workspace.sql("SELECT * FROM outputs")
    with pytest.raises(radar.RadarError, match="UNSET_KEY"):
        radar.grade(outputs(4))
    assert not workspace.sql("SELECT * FROM outputs")


def test_a_capped_run_leaves_no_u_and_resumes(panel):
    server = panel()
    capped = radar.grade(outputs(10), max_cost=3)
    assert 0 < capped.tally.cost <= 3
    assert capped.tally.undetermined == 0
    assert (capped.to_json()["unasked"], len(capped.outcome.attention)) == (30 - capped.judged, 1)
    assert radar.grade(outputs(10)).judged == len(server.requests) == 30


def test_pairwise_asks_one_judge_in_both_orders(panel, workspace):
    panel(lambda asked: {"reason": "First.", "winner": "a"})
    frame = outputs(6, ("m1", "m2", "a-big"))
    assert radar.grade(frame, route="pairwise").judged == 6 * 3 * 2
    rows = workspace.evidence().comparisons
    shown = set(rows.select("judge", "output_a", "output_b").iter_rows())
    assert shown == {(judge, b, a) for judge, a, b in shown}
    assert rows["own_a"].any()
    assert radar.grade(frame, route="pairwise").tally.calls == 0


def test_a_dead_judge_costs_the_others_nothing_and_is_asked_again_until_it_is_back(panel, night):
    server = panel(lambda asked: error(500, "Down") if asked.model == "c-big" else SEVEN)
    graded = radar.grade(outputs(5), date=DAY)
    assert (graded.judged, graded.tally.undetermined, graded.outcome.exit_code) == (10, 5, 0)
    nights = [DAY + dt.timedelta(n) for n in (0, 1, 1, 2, 3, 4)]
    assert [night(server, date) for date in nights] == [0, 5, 0, 5, 5, 5]
    server.respond = lambda asked: SEVEN
    assert radar.grade(outputs(5)).tally.calls == 5


def test_a_rejected_key_gives_u_and_then_exit_2(panel, radar_cli):
    panel(lambda asked: error(401, "Bad key") if asked.model == "c-big" else SEVEN)
    outputs(3).write_csv("out.csv")
    ran = radar_cli("grade", "out.csv", "--json")
    assert (ran.code, ran.json["judged"], ran.json["undetermined"]) == (2, 6, 3)
    assert "c-big" in ran.err


def test_after_kill_9_only_the_calls_in_flight_are_repeated(panel, workspace):
    stalled = threading.Semaphore(0)

    def respond(asked):
        if server.requests.index(asked) >= 30:
            stalled.release()
            server.closing.wait()
        return SEVEN

    server = panel(respond, names=["a-big"], concurrency=4)
    outputs(60).write_ndjson("out.jsonl")
    process = workspace.start("grade", "out.jsonl")
    assert all(stalled.acquire(timeout=60) for _ in range(4))
    process.kill()
    process.communicate()
    server.respond = lambda asked: SEVEN
    assert radar.grade("out.jsonl").judged == 60
    assert len(server.requests) == 60 + 4
    assert len(workspace.evidence().gradings) == 60


def test_ctrl_c_keeps_what_was_answered(panel, workspace):
    stalled = threading.Event()

    def respond(asked):
        if len(server.requests) > 5:
            stalled.set()
            server.closing.wait()
        return SEVEN

    server = panel(respond, names=["a-big"], concurrency=1)
    outputs(20).write_ndjson("out.jsonl")
    process = workspace.start("grade", "out.jsonl")
    assert stalled.wait(60)
    process.send_signal(signal.SIGINT)
    _, said = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "Traceback" not in said
    assert len(workspace.evidence().gradings) == 5


def test_a_changed_text_is_a_new_output(panel, workspace):
    panel()
    radar.grade(outputs(2))
    assert radar.grade(outputs(2, text="Revised"), repeat=True).tally.calls == 6
    assert workspace.evidence().gradings["output_id"].value_counts()["count"].to_list() == [3] * 4


def test_a_changed_rubric_is_never_pooled_with_the_old(panel, workspace):
    panel(lambda asked: {"score": 2 if "strictly" in asked.system else 9})
    radar.grade(outputs(3))
    workspace.write("tasks", tasks={"help": {"scale": [1, 10], "rubric": "Judge strictly."}})
    assert radar.grade(outputs(2)).tally.calls == 6
    evidence = workspace.evidence()
    assert evidence.gradings["score"].to_list() == [2] * 6
    assert re.findall(r"\d+", evidence.notes[0])[0] == "9"
    workspace.write("tasks", tasks=TASKS)
    assert workspace.evidence().gradings["score"].to_list() == [9] * 9


def test_a_new_model_under_an_old_name_is_a_panel_change(panel, workspace):
    server = panel()
    workspace.write("models", models=entries(server.url, model="another"))
    with pytest.raises(radar.RadarError, match="a-big"):
        radar.grade(outputs(1))


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (outputs(1, task="hepl"), {}, "'help'"),
        (outputs(1), {"route": "pairwise"}, "m1"),
        (outputs(1), {"route": "random"}, "route"),
        (outputs(1), {"sample": 10}, "sample"),
    ],
)
def test_what_cannot_be_graded_is_refused_before_any_call(panel, frame, options, message):
    server = panel()
    with pytest.raises(radar.RadarError, match=message):
        radar.grade(frame, **options)
    assert not server.requests


def test_the_bench_recovers_what_is_planted_on_the_drawn_route(panel):
    lenience = {"a-big": 0.8, "b-big": 0.0, "c-big": -0.8}
    quality = {"a-big": 5.0, "b-big": 5.6, "c-big": 4.4, "other": 5.3}

    def respond(asked):
        item, writer = asked.parts["output"].split()
        score = quality[writer] + lenience[asked.model] + (writer == asked.model == "a-big")
        score += random.Random(item).gauss(0, 0.8)
        return {"score": score + random.Random(asked.model + asked.user).gauss(0, 0.4)}

    panel(respond)
    rows = [
        {"item": i, "model": model, "input": "?", "output": f"{i} {model}"}
        for i in range(300)
        for model in quality
    ]
    assert radar.grade(pl.DataFrame(rows), route="drawn").judged == pytest.approx(1320, abs=60)
    bench = radar.bench().to_json()
    offsets = {row["judge"]: row["offset"] for row in bench["offsets"]}
    assert offsets == pytest.approx(lenience, abs=0.2)
    own = {row["judge"]: row["estimate"] for row in bench["preference"] if row["kind"] == "self"}
    assert own["a-big"] == pytest.approx(1, abs=0.25)
    assert {row["model"]: row["score"] for row in bench["cells"]} == pytest.approx(quality, abs=0.2)


@pytest.mark.xdist_group("llama")
@pytest.mark.parametrize("route", ["panel", "drawn", "pairwise"])
def test_a_real_server_grades_on_every_route(llama_url, workspace, radar_cli, route):
    settings = {"concurrency": 1, "timeout": 120, "request": {"max_tokens": 150}}
    workspace.write("models", models=entries(llama_url, ["small"], **settings))
    workspace.write("tasks", tasks={"right": {"scale": "binary", "rubric": "Is it correct?"}})
    set_panel(["small"])
    rows = [
        {"item": "1", "model": model, "input": "What is the capital of France?", "output": answer}
        for model, answer in (("m1", "Paris."), ("m2", "Rome."))
    ]
    (workspace.root / "out.json").write_text(json.dumps(rows))
    result = radar_cli("grade", "out.json", "--route", route, "--json").json
    assert result["judged"] + result["undetermined"] == result["calls"] == 2
    assert result["judged"] >= 1
    assert all(call["tokens_out"] for call in workspace.sql("SELECT * FROM calls"))


def test_a_mistyped_model_that_never_answered_can_be_mended(panel, workspace):
    server = panel(lambda asked: error(404, "no such model") if asked.model == "c-big" else SEVEN)
    radar.grade(outputs(5))
    *same, mistyped = entries(server.url)
    workspace.write("models", models=[*same, mistyped | {"model": "c-large"}])
    set_panel(JUDGES)
    assert radar.grade(outputs(5)).judged == 15
    workspace.write("models", models=[*same, mistyped | {"model": "c-larger"}])
    with pytest.raises(radar.RadarError, match="radar replay c-big"):
        set_panel(JUDGES)


def test_scores_under_an_earlier_rubric_say_so(panel, workspace):
    panel()
    radar.grade(outputs(2))
    assert radar.bench().outcome.attention == ()
    workspace.write("tasks", tasks={"help": TASKS["help"] | {"rubric": "Is it kind?"}})
    (warning,) = radar.bench().outcome.attention
    assert "help" in warning


def test_a_judges_own_model_may_be_spelled_with_underscores_and_a_provider(panel, workspace):
    panel(names=["gpt_4o"])
    radar.grade(outputs(1, ("openai/GPT-4o", "gpt-4o-mini")))
    assert workspace.evidence().gradings["model"].to_list() == ["gpt-4o-mini"]
