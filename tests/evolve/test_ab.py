import random
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import stats

import radar
from radar.jobs.evolve import ab_views, views
from radar.report import Blocks, Html
from radar.report.page import page

ARMS = {"incumbent": "old", "candidate": "new"}
HOSTILE = "</script><img src=x onerror=alert(1)>"


def gradings(gain=2.0, items=30, judges=("j1", "j2"), task="help", **columns):
    chance = random.Random(f"{judges}{task}")
    rows = [
        {"task": task, "item": f"i{n}", "model": arm, "judge": judge, **columns}
        | {"score": round(3 + n % 3 + gain * (arm == "new") + chance.uniform(-1, 1), 2)}
        for n in range(items)
        for arm in ("old", "new")
        for judge in judges
    ]
    return pl.DataFrame(rows)


def parts(block):
    if isinstance(block, Blocks):
        return [part for inner in block.blocks for part in parts(inner)]
    return [getattr(block, "spec", None) or getattr(block, "html", block)]


def words(block):
    return " ".join(part.striptags() for part in parts(block) if isinstance(part, Html))


def test_the_figures_equal_scipys_on_summeval(reference_data, workspace):
    path = reference_data / "gradings" / "summeval" / "gradings.csv"
    evidence = radar.read(path)
    judged = pl.read_csv(path).filter(judge_kind="llm")
    means = judged.group_by("task", "model", "item").agg(pl.mean("score")).sort("item")
    tasks = sorted(set(means["task"]))
    for n, (old, new) in enumerate(list(combinations(sorted(set(means["model"])), 2))[::7]):
        task = tasks[n % 4]
        a, b = (means.filter(task=task, model=arm)["score"].to_numpy() for arm in (old, new))
        found = radar.ab(evidence, incumbent=old, candidate=new, task=task).to_json()
        welch = stats.ttest_ind(b, a, equal_var=False)
        assert found["welch_p"] == pytest.approx(welch.pvalue, rel=1e-9, abs=0)
        assert found["paired_p"] == pytest.approx(stats.ttest_rel(b, a).pvalue, rel=1e-9, abs=0)
        assert (found["low"], found["high"]) == pytest.approx(tuple(welch.confidence_interval()))
        d = (b.mean() - a.mean()) / np.sqrt((a.var(ddof=1) + b.var(ddof=1)) / 2)
        assert (found["effect_size"], found["scenarios"]) == (pytest.approx(d), 100)


def test_a_file_and_the_store_give_one_answer(radar_cli, workspace):
    pl.concat([gradings(), gradings(-1, task="safe")]).write_csv("ab.csv")
    options = ("--incumbent", "old", "--candidate", "new", "--json")
    assert "--task" in radar_cli("ab", "ab.csv", *options).err
    from_file = radar_cli("ab", "ab.csv", *options, "--task", "help").json
    assert (from_file["decision"], from_file["guards"][0]["loses"]) == ("worse", True)
    assert not workspace.outputs.exists()
    radar_cli("import", "ab.csv")
    stored = radar_cli("ab", *options, "--task", "help").json
    assert (stored["reason"], stored["welch_p"]) == (from_file["reason"], from_file["welch_p"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "--incumbent and --candidate, from new and old"),
        ({"incumbent": "old", "candidate": "old"}, "two different arms"),
        ({"incumbent": "old", "candidate": "nwe"}, "Did you mean 'new'"),
        (ARMS | {"task": "halp"}, "Did you mean 'help'"),
        (ARMS | {"gate": "bayes"}, "'welch' or 'paired'"),
        (ARMS | {"table": None}, "the store holds none"),
    ],
)
def test_a_bad_question_gets_a_clear_refusal(workspace, arguments, message):
    with pytest.raises(radar.RadarError, match=message):
        radar.ab(**{"table": gradings()} | arguments)


def test_only_impartial_judges_who_met_both_arms_count(workspace):
    frames = [
        gradings(0),
        gradings(4, judges=["new"]),
        gradings(4, judges=["late"]).filter(model="new"),
        gradings(4, judges=["ana"], judge_kind="human"),
    ]
    test = radar.ab(pl.concat(frames, how="diagonal"), **ARMS)
    assert (test.decision, test.to_json()["judges"]) == ("no_significant_difference", ["j1", "j2"])
    assert [note.split(";")[0] for note in test.notes] == [
        f"Not counted: {name}" for name in ("ana", "new", "late")
    ]
    assert "scenarios would settle" in words(ab_views.opening(test))
    assert radar.ab(frames[3], **ARMS).decision == "deploy"


def test_a_win_that_one_judge_carries_or_people_deny_says_so_at_the_top(workspace):
    frames = [
        gradings(0),
        gradings(4, judges=["fan"]),
        gradings(-1, judges=["ana"], judge_kind="human"),
    ]
    top = words(ab_views.opening(radar.ab(pl.concat(frames, how="diagonal"), **ARMS)))
    assert "Deploy new." in top
    assert "would change without fan." in top
    assert "scored the candidate significantly lower" in top


new, score = pl.col("model") == "new", pl.col("score")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (pl.when(~new).then(score), "Every verdict on the candidate is U"),
        (pl.when(score > 99).then(score), "Every verdict on the incumbent and"),
        (pl.when(~new | (score > 5.5)).then(score), "Scenarios with no score"),
        (score * 0 + 3, "Zero variance"),
        ((score > 4.5).cast(int), "Exact sign test"),
        (pl.format("{}{}", "item", "model").alias("item"), "separate groups"),
        (pl.lit("one").alias("item"), "1 scenario scored"),
        (pl.col("item").str.slice(-1).alias("cluster"), "10 clusters"),
    ],
)
def test_every_section_copes_with_odd_data(workspace, change, said):
    frame = gradings(output="some words").with_columns(change)
    assert said in words(ab_views.everything(radar.ab(frame, **ARMS)))


def test_the_reports_keep_text_as_text_and_fit_a_phone(desk, radar_cli, visit):
    output = pl.format("{} {}", pl.lit(HOSTILE), "model")
    frame = gradings(0.1, reason=HOSTILE).with_columns(
        pl.col("item", "judge") + HOSTILE, output=output
    )
    frame.write_csv("ours.csv")
    ran = radar_cli("ab", "ours.csv", "--incumbent", "old", "--candidate", "new")
    assert ran.out.startswith("Keep old.")
    shown = visit(desk.workspace.outputs / "ab_analysis-ours.html", 390)
    assert (shown.charts, shown.errors, shown.requests, shown.overflows) == (4, [], [], False)
    assert f"{HOSTILE} new" in shown.text

    desk.ideas = [f"Answer {HOSTILE} +3"]
    path = desk.workspace.outputs / "evolution.html"
    path.write_text(page("", parts(views.everything(radar.run_evolution(rounds=2)))))
    shown = visit(path, 390)
    assert (shown.charts, shown.errors, shown.overflows) == (1, [], False)
    assert "Round 1's prompt is now live" in shown.text
    assert shown.page.inner_text("ins").strip() == f"{HOSTILE} +3"
    assert shown.page.inner_text("del").strip() == "the customer."
