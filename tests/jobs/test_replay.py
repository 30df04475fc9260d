import datetime as dt
import random

import numpy as np
import polars as pl
import pytest
from scipy import stats

import radar
from radar.jobs.seating import set_panel, show_panel
from tests.provider import error
from validation import replay as simulation

QUALITY = {"m1": 3.7, "m2": 5.5, "m3": 6.25, "m4": 7.3}
LENIENCE = {"a": 0.4, "b": 0.0, "c": -0.4, "new": 1.2}
DAY = dt.date(2026, 1, 5)


def opinion(judge, item, model, taste=0.0):
    score = QUALITY[model] + LENIENCE[judge] + taste * (judge == "new" and model == "m3")
    score += random.Random(f"{item}").gauss(0, 0.5)
    return min(10, max(1, score + random.Random(f"{judge} {item} {model}").gauss(0, 0.5)))


def table(items=60, taste=0.0):
    return pl.DataFrame(
        {"item": i, "model": model, "judge": judge, "score": opinion(judge, i, model, taste)}
        for i in range(items)
        for model in QUALITY
        for judge in LENIENCE
    )


def scores():
    return {cell["model"]: cell["score"] for cell in radar.bench().to_json()["cells"]}


@pytest.fixture
def live(workspace, serve):
    """A seated panel of a, b and c, and a function that has it grade a range of items."""
    server = serve(lambda asked: {"score": opinion(asked.model, *asked.parts["output"].split())})
    shared = {"base_url": server.url, "retries": 0, "price": {"input": 1, "output": 5}}
    server.entries = [{"name": name, "lab": name} | shared for name in LENIENCE]
    workspace.write("models", models=server.entries)
    workspace.write("tasks", tasks={"help": {"scale": [1, 10], "rubric": "Is it helpful?"}})
    set_panel(["a", "b", "c"], date=DAY)

    def grade(items):
        rows = [(str(i), model, "?", f"{i} {model}") for i in items for model in QUALITY]
        radar.grade(pl.DataFrame(rows, ["item", "model", "input", "output"], orient="row"))

    server.grade = grade
    return server


def test_summeval_agrees_with_figures_computed_here(reference_data, radar_cli):
    path = reference_data / "gradings/summeval/gradings.csv"
    ran = radar_cli(
        "replay", "gpt-4o", path, "--replaces", "gemini_pro", "--task", "coherence", "--json"
    )
    rows = pl.read_csv(path).filter(task="coherence")
    wide = rows.filter(judge_kind="llm").pivot("judge", index=["item", "model"], values="score")
    people = rows.filter(judge_kind="human").group_by("item", "model").agg(pl.mean("score"))
    wide = wide.join(people, ["item", "model"])
    new, old = wide["gpt-4o"].to_numpy(), wide["gemini_pro"].to_numpy()
    result, task = ran.json, ran.json["tasks"][0]
    assert result["pairs"] == 1600
    assert result["mean_shift"] == pytest.approx(np.mean(new - old))
    assert result["mean_abs_difference"] == pytest.approx(np.mean(np.abs(new - old)))
    assert result["correlation"] == pytest.approx(stats.pearsonr(new, old).statistic)
    by_item = wide.group_by("item").agg(d=(pl.col("gpt-4o") - pl.col("gemini_pro")).mean())["d"]
    interval = stats.ttest_1samp(by_item, 0).confidence_interval()
    assert (task["low"], task["high"]) == pytest.approx(tuple(interval))
    assert task["people"]["new"] == pytest.approx(stats.spearmanr(new, wide["score"]).statistic)
    published = radar.bench(rows.filter(pl.col("judge") != "gpt-4o")).to_json()["cells"]
    assert {c["model"]: c["before"] for c in result["cells"]} == pytest.approx(
        {c["model"]: c["score"] for c in published}
    )


def test_mere_lenience_is_no_objection_and_a_taste_is_caught():
    lenient = radar.replay("new", table(), replaces="c", scale="1-10").to_json()
    assert lenient["mean_shift"] == pytest.approx(1.6, abs=0.15)
    assert (lenient["recommendation"], lenient["moves_caused"]) == ("go", [])
    partial = radar.replay("new", table(taste=2), replaces="c", scale="1-10")
    assert [cell["model"] for cell in partial.to_json()["moves_caused"]] == ["m3"]
    assert partial.outcome.headline.startswith("Hold off replacing c with new")


def test_a_taste_seen_on_a_sample_stands_for_all_the_work():
    full = table(200, taste=2)
    sample = full.filter((pl.col("judge") != "new") | (pl.col("item") < 50))
    after = [
        radar.replay("new", t, replaces="c", scale="1-10").cells["after"] for t in (full, sample)
    ]
    assert after[1].to_list() == pytest.approx(after[0].to_list(), abs=0.12)


def test_without_an_incumbent_it_is_set_against_the_panels_mean():
    rows = table()
    mine = pl.col("judge") == "new"
    expected = rows.filter(mine)["score"].mean() - rows.filter(~mine)["score"].mean()
    assert radar.replay("new", rows).to_json()["mean_shift"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("score", "objection"),
    [
        (pl.col("score").shuffle(seed=1), "agrees less with the other judges"),
        (pl.when(pl.col("item") % 3 > 0).then("score"), "left 33% of its verdicts U"),
        (pl.lit(5.0), "hardly follow"),
    ],
)
def test_a_poor_candidate_is_not_recommended(score, objection):
    rows = table().with_columns(
        score=pl.when(judge="new").then(score).otherwise("score"),
    )
    result = radar.replay("new", rows, replaces="c", scale="1-10")
    assert result.recommendation == "hold"
    assert objection in " ".join(result.objections)


def test_a_candidate_with_no_score_gives_no_figures():
    rows = table(4).with_columns(score=pl.when(pl.col("judge") != "new").then("score"))
    result = radar.replay("new", rows, replaces="c").to_json()
    assert result["pairs"] == 0
    assert [result[key] for key in ("mean_shift", "correlation", "bands_moved")] == [None] * 3
    assert radar.replay("new", table(5), replaces="c").recommendation == "undetermined"


def test_simulated_candidates_are_blamed_only_for_a_taste_and_better_only_if_they_are():
    lenient = simulation.rates(10, lenience=1, labels=200)
    assert (lenient["blamed"], lenient["better"]) == (0, 0)
    assert simulation.rates(5, taste=1)["caught"] == 1
    assert simulation.rates(10, noise=0.5, labels=200)["better"] >= 0.8


def test_a_refused_judge_goes_live_after_its_replay_with_the_incumbent_dead(
    live, radar_cli, workspace
):
    live.grade(range(40))
    published = scores()
    refused = radar_cli("panel", "set", "a", "b", "new")
    assert refused.code == 2
    assert "shares 0 items" in refused.err
    assert "`radar replay new --replaces c`" in refused.err

    workspace.write("models", models=[e for e in live.entries if e["name"] != "c"])
    planned = radar_cli("replay", "new", "--replaces", "c", "--dry-run", "--json").json
    assert (planned["calls"], len(live.requests)) == (160, 480)
    for options, calls in ((["--limit", 20], 20), ([], 140), ([], 0)):
        result = radar_cli("replay", "new", "--replaces", "c", "--json", *options).json
        assert result["calls"] == calls
        assert bool(result["go_live_shortfalls"]) == (calls == 20)
    assert result["pairs"] == 160
    assert scores() == pytest.approx(published, abs=1e-9)

    seated = radar_cli("panel", "set", "a", "b", "new", "--json").json
    assert (seated["judges"], seated["provisional"]) == (["a", "b", "new"], False)
    assert [len(snapshot["judges"]) for snapshot in seated["history"]] == [3, 3]
    assert scores() == pytest.approx(published, abs=1e-9)


def test_a_lenient_newcomer_moves_no_published_score(live):
    live.grade(range(40))
    published = scores()
    radar.replay("new")
    set_panel(["a", "b", "c", "new"])
    live.grade(range(40))
    assert len(live.requests) == 4 * 160  # its shadow replies were reused
    assert scores() == pytest.approx(published, abs=0.1)
    assert {cell["judged"] for cell in radar.bench().to_json()["cells"]} == {160}


def test_a_new_model_under_an_old_name_is_rehearsed_against_its_older_self(live, workspace):
    live.grade(range(35))
    workspace.write("models", models=[*live.entries[:2], live.entries[2] | {"model": "new"}])
    with pytest.raises(radar.RadarError, match="radar replay c"):
        set_panel(["a", "b", "c"])
    assert radar.replay("c").to_json()["mean_shift"] == pytest.approx(1.6, abs=0.2)
    set_panel(["a", "b", "c"])
    live.grade(range(35, 40))
    offsets = sorted(row["offset"] for row in radar.bench().to_json()["offsets"])
    assert offsets == pytest.approx(sorted(LENIENCE.values()), abs=0.15)


def test_a_file_of_the_candidate_alone_is_set_beside_the_store(live):
    live.grade(range(10))
    own = table(12).filter(judge="new")
    result = radar.replay("new", own, replaces="c", values={"task": "help"})
    assert (result.to_json()["pairs"], len(live.requests)) == (40, 120)


def test_a_replay_of_a_failing_candidate_is_u_and_opens_no_gate(live):
    live.grade(range(5))
    live.respond = lambda asked: error(500, "Down")
    result = radar.replay("new", replaces="c")
    assert (result.tally.undetermined, result.tasks["new_u_rate"].item()) == (20, 1)
    assert result.go_live_shortfalls


def test_dropping_a_judge_needs_no_measurement_and_no_change_adds_no_snapshot(live):
    live.grade(range(2))
    for _ in range(2):
        set_panel(["b", "a"])
    assert [s.reason for s in show_panel().history] == ["the first panel", "retired c"]
    with pytest.raises(radar.RadarError, match="dated earlier"):
        set_panel(["a"], date=DAY)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidate": "nwe"}, "Did you mean 'new'"),
        ({"replaces": "z"}, "No judge 'z'"),
        ({"replaces": "new"}, "cannot replace itself"),
        ({"task": "other"}, "No task 'other'"),
    ],
)
def test_a_wrong_name_is_refused(workspace, options, message):
    with pytest.raises(radar.RadarError, match=message):
        radar.replay(**{"candidate": "new", "table": table(2)} | options)


def test_the_report_opens_with_its_recommendation(radar_cli, workspace, visit):
    table(taste=2).write_csv("past.csv")
    assert radar_cli("replay", "new", "past.csv", "--replaces", "c", "--scale", "1-10").code == 0
    seen = visit(workspace.outputs / "shadow_replay-new-for-c.html", 390)
    assert "would move 1 published band" in seen.page.inner_text(".lead")
    assert (seen.charts, seen.errors, seen.requests, seen.overflows) == (3, [], [], False)


def test_a_candidate_that_scored_few_of_the_models_gets_no_recommendation(workspace):
    rows = [
        {"item": i, "model": model, "judge": judge, "score": 3 + i % 3 + len(model)}
        for i in range(60)
        for model in ("m", "mm", "mmm")
        for judge in ("old", "peer", "new")
        if judge != "new" or model == "m"
    ]
    result = radar.replay("new", rows, replaces="old", scale="1-10")
    assert (result.recommendation, "mm and mmm" in result.outcome.headline) == (
        "undetermined",
        True,
    )
