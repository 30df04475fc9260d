"""The rules that radar keeps, tested through its public functions against a judge on loopback."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pytest
import yaml

import radar

KEY = "selftest-key-that-opens-nothing"
QUOTE = "It improves agreement with people by 12%"
TEXT = f"We propose a fictional check for LLM judges. {QUOTE}. Code is at https://example.org/c."
GOOD = {"reason": "Fine.", "quote": QUOTE, "truth": "A", "q1": "core", "q2": True, "action": ""}


class Judge(HTTPServer):
    """Gives its `replies` in turn, and then repeats the last. A number is an HTTP error."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies: list[Any] = [GOOD]
        self.keys: list[str | None] = []  # One for each request

    def configure(self, **settings: object) -> None:
        entry = {"name": "judge", "base_url": f"http://127.0.0.1:{self.server_port}"}
        write("models", models=[entry | {"retries": 0, "concurrency": 1} | settings])


class Handler(BaseHTTPRequestHandler):
    server: Judge

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.server.keys.append(key := self.headers["authorization"])
        reply = self.server.replies[: len(self.server.keys)][-1]
        failed = isinstance(reply, int)
        answer = {"model": "served", "choices": [{"message": {"content": json.dumps(reply)}}]}
        self.send_response(reply if failed else 200)
        self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"message": key}} if failed else answer).encode())


@pytest.fixture(autouse=True)
def judge(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Judge]:
    """Each test runs in a new workspace, whose only source is a file with one paper."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("params").mkdir()
    write("profile", interests=["LLM judges"], limits={"gpu_memory_gb": 24, "gpus": 1})
    write("sources", sources=[{"name": "feed", "kind": "feed", "url": "feed.xml"}])
    publish(1)
    with Judge() as server:
        server.configure()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write(name: str, **values: object) -> None:
    Path(f"params/{name}.yaml").write_text(yaml.safe_dump(values))


def publish(papers: int, text: str = TEXT) -> None:
    entry = "<entry><title>Paper {0}</title><link href='https://arxiv.org/abs/0000.{0:05}'/>"
    entries = "".join(f"{entry.format(n)}<summary>{text}</summary></entry>" for n in range(papers))
    Path("feed.xml").write_text(f"<feed xmlns='http://www.w3.org/2005/Atom'>{entries}</feed>")


def daily(day: int = 1, **options: Any) -> radar.Digest:
    given: dict[str, Any] = {"date": f"2026-01-{day:02}", "mode": "llm"} | options
    return radar.run_daily(**given)


# The judge's reply, and the truth level, value level and decision that follow.
VERDICTS = {
    "a core paper with something to do": (GOOD, "A L3 digest"),
    "a core paper with nothing to do": (GOOD | {"q2": False}, "A L2 digest"),
    "an adjacent paper with something to do": (GOOD | {"q1": "adjacent"}, "A L2 digest"),
    "an adjacent paper with nothing": (GOOD | {"q1": "adjacent", "q2": False}, "A L1 archive"),
    "a paper off the topic": (GOOD | {"q1": "none"}, "A L0 reject"),
    "thin support and high value": (GOOD | {"truth": "C"}, "C L3 digest"),
    "thin support and middling value": (GOOD | {"truth": "C", "q2": False}, "C L2 archive"),
    "no support": (GOOD | {"truth": "D", "q1": "adjacent"}, "D L2 reject"),
    "an invented quote": (GOOD | {"quote": "Words that are not in the text"}, "D L3 archive"),
    "an empty quote": (GOOD | {"quote": ""}, "D L3 archive"),
    "a quote of three words": (GOOD | {"quote": "It improves agreement"}, "D L3 archive"),
    "a quote in capitals": (GOOD | {"quote": QUOTE.upper()}, "A L3 digest"),
    "a reply in prose": ("A fine paper.", "U U pending"),
    "a letter that was not offered": (GOOD | {"truth": "E"}, "U U pending"),
    "a missing answer": (GOOD | {"q2": None}, "U U pending"),
    "a failed call": (500, "U U pending"),
}


@pytest.mark.parametrize("case", VERDICTS)
def test_a_reply_gives_its_verdict_and_only_no_answer_is_u(judge: Judge, case: str) -> None:
    reply, expected = VERDICTS[case]
    judge.replies = [reply]
    (row,) = daily().verdicts.to_dicts()
    assert "{truth_level} {value_level} {decision}".format(**row) == expected
    assert bool(row["u_reason"]) == (row["truth_level"] == "U")


@pytest.mark.parametrize(
    ("cost", "value"),
    [
        ("It runs in 8 GB of GPU memory.", "L4"),
        ("Training needs 64 GPUs.", "L2"),
        ("It is 3x faster.", "L3"),
        ("We study $700 billion of holdings.", "L3"),
    ],
)
def test_only_a_stated_affordable_cost_gives_l4(cost: str, value: str) -> None:
    publish(1, f"{TEXT} {cost}")
    assert daily().verdicts["value_level"].to_list() == [value]


def test_a_judge_is_at_most_one_level_above_the_gates(judge: Judge) -> None:
    publish(1, hype := "This is the best idea that anyone has had.")
    judge.replies = [GOOD | {"quote": hype}]
    levels = [daily(mode=mode).verdicts["truth_level"].item() for mode in ("rules", "llm")]
    assert levels == ["D", "C"]


def test_each_gate_quotes_the_text() -> None:
    quotes = daily(mode="rules").verdicts["gates"].item().values()
    assert [quote in radar.export("signals")["snapshot"].item() for quote in quotes] == [True] * 4


def test_a_failed_call_costs_one_verdict_and_only_that_is_asked_again(judge: Judge) -> None:
    publish(3)
    judge.replies = [500, GOOD]
    digest = daily()
    assert (digest.judged, digest.undetermined, digest.outcome.exit_code) == (2, 1, 0)
    assert (daily().judged, len(judge.keys)) == (3, 4)


@pytest.mark.parametrize(("status", "calls", "code"), [(503, 3, 0), (401, 1, 2), (404, 1, 2)])
def test_retries_are_bounded(judge: Judge, status: int, calls: int, code: int) -> None:
    judge.configure(retries=2)
    judge.replies = [status]
    digest = daily()
    assert (digest.undetermined, len(judge.keys), digest.outcome.exit_code) == (1, calls, code)


def test_a_missing_key_is_an_error_and_rules_mode_invents_no_value(judge: Judge) -> None:
    judge.configure(api_key_env="RADAR_SELFTEST_UNSET")
    with pytest.raises(radar.RadarError, match="RADAR_SELFTEST_UNSET"):
        daily()
    assert radar.export("fetches").is_empty()
    digest = daily(mode="rules")
    assert (digest.judge_mode, digest.undetermined, judge.keys) == ("rules", 1, [])


def test_a_key_goes_to_its_own_address_and_into_no_file(judge: Judge) -> None:
    judge.replies = [401]  # The error repeats the key.
    daily()
    judge.configure(api_key_env="OPENAI_API_KEY")
    daily()
    assert judge.keys == [None, f"Bearer {KEY}"]
    assert not any(KEY.encode() in path.read_bytes() for path in Path("outputs").rglob("*.*"))


@pytest.mark.parametrize(
    ("reply", "labeller", "accuracy"),
    [(GOOD, "human", 1), (GOOD, "model", None), (500, "human", None)],
    ids=["a person's label", "a model's label", "a label on a U"],
)
def test_accuracy_needs_a_person_and_a_verdict(
    judge: Judge, reply: object, labeller: Any, accuracy: float | None
) -> None:
    judge.replies = [reply]
    assert daily().value_accuracy is None
    radar.label("0000.00000", "L3", "rater", labeller)
    assert daily().value_accuracy == accuracy


def test_a_failed_fetch_is_not_an_empty_one() -> None:
    publish(0)
    assert daily(1).verdicts.is_empty()
    Path("feed.xml").unlink()
    assert daily(2).outcome.attention
    assert radar.export("fetches")["fetch_status"].to_list() == ["empty", "failed"]


def test_a_rerun_gives_the_same_verdict_though_the_judge_wavers(judge: Judge) -> None:
    judge.replies = [GOOD, GOOD | {"truth": "D"}]
    assert daily().verdicts.equals(daily().verdicts)
    (call,) = radar.export("calls").to_dicts()
    assert QUOTE in call["request"] and QUOTE in call["reply"] and call["served_model"] == "served"


@pytest.mark.parametrize("change", [{"model": "new"}, {"request": {"temperature": 1}}], ids=str)
def test_a_changed_judge_writes_beside_the_old_rows(judge: Judge, change: dict[str, Any]) -> None:
    old = daily().judge_version
    judge.configure(**change)
    new = daily().judge_version
    assert radar.export("verdicts")["judge_version"].to_list() == [old, new] != [old, old]


def test_new_limits_are_a_new_version_that_reuses_the_stored_reply(judge: Judge) -> None:
    old = daily().judge_version
    write("profile", interests=["LLM judges"], limits={"gpus": 2})
    assert (daily().judge_version != old, len(judge.keys)) == (True, 1)


def test_a_simulated_judge_says_so(judge: Judge) -> None:
    judge.configure(simulated={})
    assert daily().outcome.simulated
    assert radar.export("verdicts")["judge_mode"].to_list() == ["simulated"]


def test_a_date_has_a_budget_and_what_waits_a_week_expires() -> None:
    publish(40)
    first, second = (set(daily(day, mode="rules").verdicts["signal"]) for day in (1, 2))
    assert (len(first), len(second - first), len(radar.export("signals"))) == (15, 15, 40)
    assert daily(10, mode="rules").verdicts.is_empty()


def test_a_score_off_the_scale_is_u_and_a_mean_leaves_u_out(judge: Judge) -> None:
    judge.replies = [{"reason": "", "score": 9}, 500, {"reason": "", "score": 4}]
    write("tasks", tasks={"quality": {"scale": [1, 5], "rubric": "Is it good?"}})
    radar.set_panel(["judge"])
    radar.grade([{"item": text, "model": "m", "input": "Hi.", "output": text} for text in "abcd"])
    assert radar.bench().cells["plain", "judged", "undetermined"].rows() == [(4, 2, 2)]


def test_each_notebook_opens_on_a_throwaway_demo() -> None:
    notebooks = [path for path in radar.init("new") if path.suffix == ".ipynb"]
    assert notebooks
    assert all('"workspace = None' in path.read_text(encoding="utf-8") for path in notebooks)
