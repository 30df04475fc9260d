import contextlib
import datetime as dt
import json
import random
import shutil
from pathlib import Path

import polars as pl
import pytest

import radar
from radar.evidence.tasks import Task
from radar.panel.seating import set_panel, show_panel
from radar.store import gradings
from radar.store.batches import retract
from radar.store.importing import import_tables
from radar.store.outputs import add_outputs
from radar.watch.anchors import grade_anchors
from tests.cells import run_cells
from tests.conftest import Folder
from tests.provider import Server, chat, error

LABS = {"a1": "a", "a2": "a", "b1": "b", "b2": "b", "c1": "c"}
SEATS = ["a1", "a2", "b1"]
TABLES = ("calls", "gradings", "alerts", "removals", "panels")


def day(n):
    return dt.date(2026, 1, 5) + dt.timedelta(n)


def history(nights, shifts=None, since=12, labs=LABS):
    """Dated gradings of 40 outputs a night. From night `since`, some judges shift."""
    rows = []
    for night in nights:
        chance = random.Random(night)
        for item in range(40):
            quality = chance.gauss(5.5, 1)
            for judge, lab in labs.items():
                shift = (shifts or {}).get(judge, 0) * (night >= since)
                score = min(max(round(quality + shift + chance.gauss(0, 0.7)), 1), 10)
                named = {"item": f"{night}-{item}", "judge": judge, "judge_lab": lab}
                rows.append(named | {"score": score, "date": str(day(night)), "task": "help"})
    return rows


def statuses(result):
    return {row["judge"]: row["status"] for row in result["judges"] if row["status"] != "ok"}


def watch(n, **options):
    return radar.watch(date=day(n), **options).to_json()


def seated():
    return show_panel().to_json()["judges"]


def changes(workspace):
    return workspace.evidence().changes.select("rater", "since").rows()


def seat(workspace, labs=LABS):
    workspace.write("models", models=[{"name": n, "lab": labs[n], "simulated": {}} for n in labs])
    set_panel(list(labs), date=day(0))


def store_as_graded(workspace, rows):
    """Seat the judges of these rows, and store the rows as the panel's own verdicts."""
    seat(workspace, {row["judge"]: row["judge_lab"] for row in rows})
    judges = {row["name"]: row["id"] for row in workspace.sql("SELECT * FROM judges")}
    with workspace.store() as store, store.transaction():
        task = gradings.task_id(store, "help", Task(scale="1-10"))
        ids = add_outputs(store, [row | {"model": "ours", "output": row["item"]} for row in rows])
        live = {"task_id": task, "judge_mode": "simulated", "route": "panel", "purpose": "live"}
        for row, output in zip(rows, ids, strict=True):
            verdict = {"output_id": output, "date": row["date"], "score": row["score"]}
            store.insert("gradings", judge_id=judges[row["judge"]], **verdict, **live)


def sizes(workspace):
    return [len(workspace.sql(f"SELECT * FROM {table}")) for table in TABLES]


def test_an_empty_workspace_is_calm_and_stays_empty(radar_cli, workspace):
    ran = radar_cli("watch", "--json")
    assert (ran.code, ran.json["judges"], ran.json["removed"]) == (0, [], [])
    assert not workspace.outputs.exists()


def test_imported_judges_warm_up_and_undated_rows_and_people_are_left_out(workspace):
    import_tables(history(range(3)))
    import_tables([{"item": "x", "judge": "undated", "score": 3, "task": "help"}])
    import_tables(history([2], labs={"Kit": None}), labelled_as="human")
    found = watch(2)
    assert statuses(found) == dict.fromkeys(LABS, "warming_up")
    assert ({row["warm_up"] for row in found["judges"]}, len(found["notes"])) == ({4}, 1)
    import_tables(history(range(3, 12)))
    assert (statuses(watch(11)), radar.watch(date=day(11)).outcome.exit_code) == ({}, 0)


def test_one_judge_leaves_a_night_a_labs_last_stays_and_a_rerun_changes_nothing(
    workspace, radar_cli
):
    labs = LABS | {"d1": "d", "d2": "d", "e1": "e", "e2": "e"}
    shifts = {"a1": -3, "a2": 2, "b1": 2.5}
    store_as_graded(workspace, history(range(16), shifts, labs=labs))
    ran = radar_cli("watch", "--date", day(15), "--json")
    assert (ran.code, statuses(ran.json)) == (3, dict.fromkeys(shifts, "severe"))
    assert (ran.json["removed"], ran.json["kept_as_last_of_lab"]) == (["a1"], ["a2"])
    before = sizes(workspace)
    assert radar_cli("watch", "--date", day(15), "--json") == ran
    assert sizes(workspace) == before
    later = watch(16)
    assert (later["removed"], later["kept_as_last_of_lab"]) == (["b1"], ["a2"])
    assert "a1" not in statuses(later)
    assert [(r["judge"], r["since"]) for r in later["removals"]] == [
        ("a1", str(day(12))),
        ("b1", str(day(12))),
    ]
    alerts = map(json.loads, radar_cli("export", "alerts").out.splitlines())
    assert [alert["judge"] for alert in alerts if alert["removed"]] == ["a1", "b1"]


def test_a_past_date_is_shown_but_only_the_latest_night_removes(workspace):
    store_as_graded(workspace, history(range(16), {"a1": 2}) + history(range(16, 21)))
    assert (statuses(watch(15)), watch(15)["removed"]) == ({"a1": "severe"}, [])
    assert statuses(watch(20)) == {}


def test_an_accepted_change_starts_a_new_baseline(workspace, radar_cli):
    import_tables(history(range(16), {"c1": 2}))
    assert statuses(watch(15)) == {"c1": "severe"}
    assert "c1" in radar_cli("watch", "--accept", "c2").err
    ran = radar_cli("watch", "--accept", "c1", "--date", day(15), "--json")
    assert (ran.code, statuses(ran.json)) == (0, {"c1": "warming_up"})
    import_tables(history(range(16, 26), {"c1": 2}))
    assert statuses(watch(25)) == {}
    import_tables(history(range(26, 29)))
    assert statuses(watch(28)) == {"c1": "severe"}
    assert changes(workspace) == [("c1", day(12)), ("c1", day(26))]


def test_a_change_is_withdrawn_when_its_alarm_clears_by_itself(workspace):
    import_tables(history(range(13), {"a1": 2}))
    assert (statuses(watch(12)), changes(workspace)) == ({"a1": "alert"}, [("a1", day(12))])
    import_tables(history(range(13, 17)))
    assert (statuses(watch(16)), changes(workspace)) == ({}, [])


@pytest.mark.parametrize(("lower_is_better", "word"), [(False, "more lenient"), (True, "stricter")])
def test_a_shift_is_told_in_the_tasks_direction(workspace, lower_is_better, word):
    workspace.write("tasks", tasks={"help": {"scale": [1, 10], "lower_is_better": lower_is_better}})
    import_tables(history(range(14), {"c1": 2}))
    assert word in watch(13)["judges"][0]["message"]


def test_a_retracted_file_raises_no_alarm(workspace):
    import_tables(history(range(12)))
    pl.DataFrame(history(range(12, 14), {"c1": 2})).write_csv("wrong.csv")
    import_tables("wrong.csv")
    assert statuses(watch(13)) == {"c1": "severe"}
    retract("wrong.csv")
    assert (statuses(watch(13)), changes(workspace)) == ({}, [])


def test_a_wrong_date_is_not_the_latest_night(workspace):
    store_as_graded(workspace, history(range(16), {"a1": 2}) + history([100]))
    found = watch(15)
    assert (found["removed"], str(day(100)) in found["notes"][0]) == (["a1"], True)


@pytest.mark.parametrize("panel", [False, True])
def test_imported_judges_raise_alarms_and_remove_no_one(workspace, panel):
    if panel:
        seat(workspace)
    import_tables(history(range(16), {"a1": 2}))
    found = radar.watch(date=day(15))
    assert (statuses(found.to_json()), found.outcome.exit_code) == ({"a1": "severe"}, 3)
    assert (found.removed, found.kept_as_last_of_lab, found.removals.height) == ([], [], 0)


def test_seating_a_removed_judge_again_accepts_its_change(workspace):
    store_as_graded(workspace, history(range(16), {"a1": 2}))
    assert (watch(15)["removed"], seated()) == (["a1"], ["a2", "b1", "b2", "c1"])
    set_panel(list(LABS), date=day(16))
    found = watch(16)
    assert (found["removed"], found["removals"], seated()) == ([], [], list(LABS))
    assert changes(workspace) == [("a1", day(12))]


def test_a_shift_keeps_its_date_long_after_it_began(workspace):
    import_tables(history(range(100), {"c1": 2}, 30, {"a1": "a", "b1": "b", "c1": "c"}))
    found = radar.watch(date=day(99))
    assert (found.judges["since"][0], changes(workspace)) == (day(30), [("c1", day(30))])
    assert found.nights["date"].n_unique() == 60


def test_a_new_version_of_a_judge_ends_the_old_ones_alarm(workspace):
    import_tables([row | {"judge_version": "1"} for row in history(range(16), {"a1": 2})])
    new = [row | {"judge_version": "2" if row["judge"] == "a1" else "1"} for row in history([16])]
    import_tables(new)
    assert statuses(watch(16)) == {"a1": "warming_up"}


def test_comparisons_count_toward_the_rate_of_no_score(workspace):
    rows = [
        {"item": f"{night}-{item}", "model_a": "x", "model_b": "y", "judge": "a1"}
        | {"date": str(day(night)), "winner": "U" if night == 9 and item < 20 else "a"}
        for night in range(10)
        for item in range(40)
    ]
    import_tables(rows)
    (judge,) = watch(9)["judges"]
    assert (judge["checks"], judge["undetermined"]) == ({"no_score": "alert"}, 20)


def test_thresholds_come_from_the_parameter_file(workspace, radar_cli):
    import_tables(history(range(16), {"a1": 2}))
    workspace.write("judge_watch", thresholds={"severe_shift": 3})
    assert statuses(radar_cli("watch", "--json").json) == {"a1": "alert"}
    workspace.write("judge_watch", thresholds={"sever": 3})
    assert "'severe'" in radar_cli("watch", "--json").err


class Team:
    """Three judges on loopback. `fault` changes their replies."""

    def __init__(self, home, server, n):
        self.fault, self.n, self.server = lambda asked, score: None, n, server
        server.respond = self.respond
        shared = {"base_url": server.url, "retries": 0, "concurrency": 1}
        home.write("models", models=[{"name": n, "lab": LABS[n]} | shared for n in SEATS])
        home.write("tasks", tasks={"help": {"scale": [1, 10], "rubric": "Helpful?"}})

    def respond(self, asked):
        text = asked.parts["output"]
        noise = random.Random(f"{text} {asked.model} {self.n}").gauss(0, 0.5)
        score = round(random.Random(text).uniform(4, 6) + noise)
        return self.fault(asked, score) or {"score": score}

    def night(self, watched=True, outputs=12):
        self.n += 1
        names = [f"{self.n}-{i}" for i in range(outputs)]
        pl.DataFrame({"item": names, "output": names}).write_csv(f"{self.n}.csv")
        radar.grade(f"{self.n}.csv", date=day(self.n))
        if watched:
            return watch(self.n, anchors=12)
        return grade_anchors(".", day(self.n), 12)


@pytest.fixture(scope="module")
def quiet_nights(tmp_path_factory):
    server, root = Server(None), tmp_path_factory.mktemp("quiet")
    with contextlib.chdir(root):
        team = Team(Folder(root), server, -1)
        set_panel(SEATS, date=day(0))
        for _ in range(8):
            team.night(watched=False)
    yield root, server
    server.close()


@pytest.fixture
def team(workspace, quiet_nights):
    """A team that has had eight quiet nights."""
    root, server = quiet_nights
    shutil.copytree(root, workspace.root, dirs_exist_ok=True)
    return Team(workspace, server, 7)


def test_a_drifting_judge_leaves_and_its_verdicts_stay_pooled(team, workspace, radar_cli, visit):
    def drift(asked, score):
        return asked.model == "a2" and chat({"score": score + 3}, "<b>a2-next")

    team.fault = drift
    assert statuses(team.night()) == {"a2": "alert"}
    assert (team.night()["removed"], seated()) == (["a2"], ["a1", "b1"])
    before, cells = sizes(workspace), radar.bench().cells
    assert radar_cli("watch", "--date", day(team.n)).code == 3
    assert (sizes(workspace), cells["judged"].item()) == (before, 10 * 12 * 3)
    seen = visit(workspace.outputs / str(day(team.n)) / "judge_watch.html", 390)
    assert ("a2" in seen.page.inner_text(".lead"), "<b>a2-next" in seen.text) == (True, True)
    assert (seen.charts > 1, seen.errors, seen.requests, seen.overflows) == (True, [], [], False)
    (removal,) = watch(team.n)["removals"]
    assert (statuses(team.night()), changes(workspace)) == ({}, [("a2", day(8))])
    after = radar.watch(date=day(team.n))
    assert (after.outcome.exit_code, after.to_json()["removals"]) == (0, [removal])
    assert (removal["date"], removal["since"]) == (str(day(9)), str(day(8)))
    assert [panel.by_watch for panel in show_panel().history] == [False, True]


def test_a_rubric_edit_is_an_alert_once_and_an_alarm_stands_until_it_is_accepted(team, workspace):
    team.fault = lambda asked, score: asked.model == "b1" and {"score": score + 3}
    assert statuses([team.night() for _ in range(2)][-1]) == {"b1": "severe"}
    workspace.write("tasks", tasks={"help": {"scale": [1, 10], "rubric": "Helpful??"}})
    first, again, second = team.night(), watch(team.n, anchors=12), team.night()
    assert [len(found["rubric_changes"]) for found in (first, again, second)] == [1, 1, 0]
    assert statuses(second) == {"b1": "severe", "a1": "warming_up", "a2": "warming_up"}
    workspace.write("tasks", tasks={"help": {"scale": [1, 10], "rubric": "Helpful???"}})
    assert statuses(team.night())["b1"] == "severe"
    radar.accept(["b1"])
    assert statuses(team.night())["b1"] == "warming_up"


def test_anchors_of_a_retracted_file_are_drawn_again(team, workspace):
    anchors = {row["output_id"] for row in workspace.sql("SELECT * FROM anchors")}
    retract("0.csv")
    team.server.requests.clear()
    assert (len(anchors), watch(8, anchors=12)["calls"]) == (12, 36)
    assert not any(asked.parts["output"].startswith("0-") for asked in team.server.requests)


def test_anchors_brought_back_displace_their_stand_ins(team):
    retract("0.csv")
    watch(8, anchors=12)
    retract("0.csv", undo=True)
    team.server.requests.clear()
    assert watch(9, anchors=12)["calls"] == 36
    assert all(asked.parts["output"].startswith("0-") for asked in team.server.requests)


def test_accepting_calls_no_model_and_a_night_without_anchors_is_told(team, radar_cli):
    assert radar_cli("watch", "--accept", "a1", "--date", day(12), "--json").json["calls"] == 0
    assert watch(10, anchors=12)["calls"] == 36
    assert str(day(10)) in radar.watch(date=day(9)).outcome.attention[0]


def test_a_whole_panel_shift_is_caught_by_anchors_which_change_no_score(team):
    cells = radar.bench().cells
    team.fault = lambda asked, score: {"score": score + 2}
    for n in range(8, 12):
        found = watch(n)
    assert (statuses(found), found["removed"]) == (dict.fromkeys(seated(), "alert"), [])
    assert all(row["checks"]["anchors"] == "alert" for row in found["judges"])
    assert radar.bench().cells.equals(cells)


def test_an_outage_removes_a_judge_only_on_its_third_night_and_never_when_it_hits_all(team):
    team.fault = lambda asked, score: error(503, "Down")
    for _ in range(4):
        assert statuses(team.night()) == dict.fromkeys(["a1", "a2", "b1"], "alert")
    team.fault = lambda asked, score: asked.model == "a1" and error(503, "Down")
    assert [team.night()["removed"] for _ in range(3)] == [[], [], ["a1"]]


def test_one_bad_night_alerts_at_once_and_clears_after_three_quiet_ones(team):
    team.fault = lambda asked, score: asked.model == "a1" and "No idea."
    assert statuses(team.night()) == {"a1": "alert"}
    team.fault = lambda asked, score: None
    assert [statuses(team.night()) for _ in range(3)] == [{"a1": "alert"}] * 2 + [{}]


def test_asking_again_about_texts_that_a_judge_cannot_handle_is_no_new_failure(team):
    team.fault = lambda asked, score: asked.model == "a1" and "Long" in asked.user and "Too long."
    texts = [f"{'Long' * (i < 4)} {i}" for i in range(150)]
    for n in range(8, 12):
        radar.grade(pl.DataFrame({"item": texts, "output": texts}), date=day(n))
        assert statuses(watch(n, anchors=0)) == {}


def test_a_judge_that_cannot_be_called_is_skipped_and_named(team, workspace):
    models = [model.model_dump() for model in workspace.models().values()]
    workspace.write("models", models=[models[0] | {"api_key_env": "RADAR_UNSET"}, *models[1:]])
    found = radar.watch(date=day(8))
    assert (found.tally.calls, "RADAR_UNSET" in found.outcome.attention[0]) == (24, True)


def test_accepting_without_a_date_clears_the_alarm_of_nights_filled_in_later(workspace, radar_cli):
    import_tables(history(range(16), {"c1": 2}))
    assert statuses(watch(15)) == {"c1": "severe"}
    radar_cli("watch", "--accept", "c1", "--json")
    import_tables(history([16], {"c1": 2}))
    assert statuses(watch(16)) == {"c1": "warming_up"}


def test_the_notebook_runs_with_nothing_to_watch(workspace):
    assert run_cells("judge_watch", workspace=str(workspace.root))["result"].focus is None


def test_a_format_1_store_keeps_the_change_behind_a_removal(workspace):
    workspace.outputs.mkdir()
    shutil.copy(Path(__file__).parents[1] / "store" / "format-1.sqlite", workspace.store_path)
    assert changes(workspace) == [("sim-0", dt.date(2026, 3, 16))]


def test_a_date_decades_ahead_is_a_slip(radar_cli):
    ran = radar_cli("watch", "--json", "--date", f"{dt.date.today().year + 36}-04-11")
    assert ran.code == 2
