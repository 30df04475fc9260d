import datetime as dt
import json
import threading

import pytest

from radar.jobs.nightly import run
from radar.jobs.seating import set_panel
from tests.provider import Reply, error

JUDGES = ("a", "b", "c")


def day(n):
    return dt.date(2026, 1, 5) + dt.timedelta(n)


def feed(n):
    entries = "".join(
        f"<item><title>Judges, part {i} &lt;!channel&gt;</title><link>https://example.org/{i}</link>"
        f"<description>We show that judge {i} is right on 80% of items.</description></item>"
        for i in range(n + 1)
    )
    return Reply(f"<rss version='2.0'><channel><title>Fictional</title>{entries}</channel></rss>")


@pytest.fixture
def team(workspace, serve):
    """A workspace with a feed and a panel, each on its own server."""
    workspace.init()
    workspace.feed = serve(lambda asked: feed(0))
    workspace.provider = serve(lambda asked: {"score": 7})
    source = {"name": "blog", "kind": "feed", "url": f"{workspace.feed.url}/feed"}
    workspace.write("sources", sources=[source])
    shared = {"base_url": workspace.provider.url, "retries": 0, "concurrency": 2}
    workspace.write("models", models=[{"name": name, "lab": name} | shared for name in JUDGES])
    workspace.write("tasks", tasks={"help": {"scale": [1, 10], "rubric": "Is it helpful?"}})
    workspace.write("judge_watch", anchors=0)
    set_panel(JUDGES, date=day(0))
    return workspace


def drop(workspace, n):
    rows = [
        {"item": f"{n}-{i}", "model": "m", "input": "?", "output": f"{n} {i}"} for i in range(6)
    ]
    (workspace.root / "to_grade").mkdir(exist_ok=True)
    (workspace.root / "to_grade" / f"{n}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def steps(ran):
    return {step["title"]: step for step in ran.json["steps"]}


def test_nights_through_a_dead_source_an_outage_and_a_kill_lose_and_repeat_nothing(team, radar_cli):
    def night(n):
        drop(team, n)
        return radar_cli("nightly", "--date", day(n), "--json")

    assert night(0).code == 0

    team.feed.respond = lambda asked: Reply(b"", 500)
    dead = steps(night(1))
    assert "blog" in dead["Daily radar"]["attention"][-1]
    assert "18 verdicts judged" in dead["Grading"]["headline"]

    team.feed.respond = lambda asked: feed(2)
    team.provider.respond = lambda asked: error(503, "Down")
    outage = night(2)
    assert (outage.code, "18 U" in steps(outage)["Grading"]["headline"]) == (3, True)

    # Killed with last night's 18 U rows settled, 5 new verdicts stored, and 6 calls in flight.
    team.provider.requests.clear()
    stalled, answers = threading.Semaphore(0), threading.Semaphore(18 + 5)

    def respond(asked):
        if not answers.acquire(blocking=False):
            stalled.release()
            team.provider.closing.wait()
        return {"score": 7}

    team.provider.respond = respond
    drop(team, 3)
    process = team.start("nightly", "--date", day(3), "--json")
    assert all(stalled.acquire(timeout=90) for _ in range(5))
    second = radar_cli("nightly", "--json")
    assert (second.code, "Another `radar nightly` is running" in second.err) == (2, True)
    process.kill()
    process.communicate()

    team.provider.respond = lambda asked: {"score": 7}
    night(3)
    assert 36 + 5 <= len(team.provider.requests) <= 36 + 6
    rows = {
        table: len(team.sql(f"SELECT * FROM {table}")) for table in ("calls", "alerts", "panels")
    }
    night(3)
    assert rows == {table: len(team.sql(f"SELECT * FROM {table}")) for table in rows}
    assert rows["panels"] == 1
    (cell,) = radar_cli("bench", "--json").json["cells"]
    assert (cell["items"], cell["judged"], cell["undetermined"]) == (24, 72, 0)
    assert len(team.sql("SELECT * FROM gradings WHERE score IS NOT NULL")) == 72
    assert len(team.sql("SELECT * FROM signals")) == len(team.sql("SELECT * FROM verdicts")) == 3


def test_a_failed_step_is_shown_first_and_stops_no_other(team, radar_cli, visit):
    (team.params / "profile.yaml").write_text("intrests: [judges]")
    drop(team, 0)
    (team.root / "to_grade" / "<b>notes.csv").write_text("just,some\nwords,here\n")
    assert radar_cli("nightly", "--date", day(0)).code == 2
    seen = visit(team.outputs / "index.html", 390)
    assert seen.page.inner_text(".lead") == "2 things need attention on 2026-01-05."
    attention = seen.page.inner_text(".attention")
    assert "intrests" in attention
    assert "<b>notes.csv was not graded" in attention
    assert (seen.errors, seen.requests, seen.overflows) == ([], [], False)
    seen.page.unroute_all()
    seen.page.get_by_role("link", name="Bench", exact=True).click()
    assert seen.page.url.endswith("/2026-01-05/bench.html")


def test_a_stray_u_is_counted_and_calls_no_operator(team, radar_cli):
    replies = iter([error(500, "oops")])
    team.provider.respond = lambda asked: next(replies, {"score": 7})
    drop(team, 0)
    drop(team, 1)
    grading = steps(radar_cli("nightly", "--json"))["Grading"]
    assert ("35 verdicts judged and 1 U" in grading["headline"], grading["attention"]) == (True, [])


def test_a_bug_in_one_step_exits_with_1_after_the_others(team, radar_cli, monkeypatch):
    monkeypatch.setattr(run, "ask_again", lambda *_: 1 / 0)
    ran = radar_cli("nightly", "--json")
    assert (ran.code, "ZeroDivisionError" in ran.err) == (1, True)
    assert [step["exit_code"] for step in steps(ran).values()] == [0, 1, 0, 0]


def test_a_file_stopped_at_the_cost_cap_is_finished_the_next_night(team, radar_cli):
    priced = {"price": {"input": 1000, "output": 5000}}
    team.write("models", models=[m.model_dump() | priced for m in team.models().values()])
    team.write("nightly", max_cost=2.5)
    drop(team, 0)
    assert (
        "cost cap"
        in steps(radar_cli("nightly", "--date", day(0), "--json"))["Grading"]["attention"][0]
    )
    radar_cli("nightly", "--date", day(1), "--json")
    assert len(team.provider.requests) == len(team.evidence().gradings) == 18


def test_the_webhook_gets_each_line_once_as_text_and_its_address_stays_secret(
    team, radar_cli, serve, monkeypatch
):
    hook = serve(lambda asked: Reply(b"no", 500))
    monkeypatch.setenv("RADAR_WEBHOOK_URL", f"{hook.url}/secret")
    refused = radar_cli("nightly", "--json")
    assert (refused.code, "HTTP 500" in refused.err) == (2, True)
    assert "secret" not in refused.out + refused.err + (team.outputs / "index.html").read_text()
    hook.respond = lambda asked: Reply(b"ok")
    assert [radar_cli("nightly", "--json").code for _ in range(2)] == [0, 0]
    assert len(hook.requests) == 2
    assert "Judges, part 0" in hook.requests[1].body["text"]
    assert "<" not in hook.requests[1].body["text"]


def test_outside_a_workspace_it_says_how_to_make_one(radar_cli):
    ran = radar_cli("nightly")
    assert (ran.code, "radar init" in ran.err) == (2, True)


def test_u_verdicts_that_are_given_up_are_counted(team, radar_cli):
    team.provider.respond = lambda asked: error(500, "down")
    drop(team, 0)
    said = [steps(radar_cli("nightly", "--date", day(n), "--json"))["Grading"] for n in range(5)]
    assert ["Given up on 18" in night["headline"] for night in said] == [False] * 3 + [True] * 2


def test_a_folder_that_is_not_there_is_a_failed_step(team, radar_cli):
    team.write("nightly", folder="to_grde")
    ran = radar_cli("nightly", "--json")
    assert (ran.code, "to_grde, which does not exist" in ran.err) == (2, True)
