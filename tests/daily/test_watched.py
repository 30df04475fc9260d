import radar
from tests.provider import error

QUOTE = "We show that this fictional judge works."
GOOD = {"reason": "Fine.", "quote": QUOTE, "truth": "C", "q1": "core", "q2": True}


FAULTS = {
    "no_score": error(500, "Down"),
    "invented": GOOD | {"quote": "Words that no snapshot ever held."},
    "flips": GOOD | {"q1": "none"},
}


def test_the_daily_judge_is_watched_and_never_removed(daily, workspace):
    daily.feeds(blog=[])
    server = daily.judge(lambda _: GOOD)

    def night(n):
        daily.feeds(blog=[daily.entry(f"Judges {n} {i}", text=QUOTE) for i in range(10)])
        return radar.watch(date=daily.run(n, "llm").date)

    for n in range(1, 11):
        calm = night(n)
    assert (calm.judges["status"].item(), calm.tally.calls) == ("ok", 10)
    assert radar.watch(date=calm.date).tally.calls == 0
    before = workspace.store_path.read_bytes()
    for check, reply in FAULTS.items():
        workspace.store_path.write_bytes(before)
        server.respond = lambda _, reply=reply: reply
        alarmed = [night(n).to_json() for n in range(11, 14)]
        levels = [found["judges"][0]["checks"][check] for found in alarmed]
        assert levels[::2] == ["alert", "severe"], check
        assert not any(found["removed"] for found in alarmed)
    radar.accept([alarmed[0]["judges"][0]["judge"]], date=alarmed[-1]["date"])
    assert radar.watch(date=alarmed[-1]["date"]).judges["status"].item() == "warming_up"
