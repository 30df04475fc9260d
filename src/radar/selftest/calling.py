"""How judges are called, and what becomes of a call that fails."""

import json

import polars as pl

import radar
from radar.llm.questions import unfence
from radar.panel.seating import set_panel
from radar.selftest.rig import (
    KEY,
    QUOTE,
    VERDICT,
    Body,
    Checks,
    Reply,
    Rig,
    day,
    fails,
    says,
    verdict,
)


def requests(rig: Rig) -> Checks:
    rig.feed(1)
    rig.respond = lambda _: says(f"<think>Hm.</think>\n```json\n{json.dumps(VERDICT)}\n```")
    yield "a verdict is found behind reasoning and a code fence", rig.run().judged == 1
    (request,) = rig.requests
    system, user = (message["content"] for message in request["messages"])
    schema = request["response_format"]["json_schema"]["schema"]
    yield "the reply's schema is asked for", set(schema["required"]) == set(VERDICT)
    yield "the prompt describes it too", all(f'"{key}"' in system for key in VERDICT)
    yield "the text is fenced as data", QUOTE in unfence(user)["snapshot"]
    yield "OpenAI's key does not go to another address", request["authorization"] is None

    rig.judge(model="keyed", api_key_env="RADAR_SELFTEST_KEY")
    rig.respond = lambda _: fails(401, f"Wrong key {KEY}.")
    digest = rig.run()
    yield "an entry's own key goes to its address", KEY in rig.requests[0]["authorization"]
    yield (
        "a rejected key gives U and exit code 2",
        (digest.undetermined, digest.outcome.exit_code) == (1, 2),
    )
    written = b"".join(path.read_bytes() for path in rig.outputs.rglob("*") if path.is_file())
    yield "a key is in no row or report, even if echoed", KEY.encode() not in written

    rig.judge(model="reasoner")
    rig.feed(3)
    refusal = fails(400, "Unsupported parameter: temperature")
    rig.respond = lambda body: refusal if "temperature" in body else verdict()
    yield "a rejected parameter is dropped, once", (rig.run().judged, len(rig.requests)) == (3, 4)
    yield "and that is recorded", rig.table("dropped_parameters")[0]["parameter"] == "temperature"


def failures(rig: Rig) -> Checks:
    rig.feed(1)
    rig.judge(retries=2)
    cases = {
        "retries are bounded": (fails(503), 3),
        "a long Retry-After is not cut short": (fails(429, retry_after=3600), 1),
        "an exhausted quota is not retried": (fails(429, "insufficient_quota"), 1),
    }
    for name, (reply, calls) in cases.items():
        rig.respond = lambda _, reply=reply: reply  # type: ignore[misc]
        yield name, (rig.run().undetermined, len(rig.requests)) == (1, calls)
    rig.respond = lambda _: fails(404, "model_not_found")
    yield "an unknown model gives a report, then exit code 2", rig.run().outcome.exit_code == 2
    rig.judge()
    rig.feed(23)
    rig.respond = lambda _: fails(503)
    digest = rig.run(budget=23)
    yield "after 20 failures in a row no more is sent", len(rig.requests) == 20
    yield (
        "the rest are U, with a record of why",
        digest.undetermined == 23 and rig.table("calls")[-1]["attempts"] == 0,
    )


def panel(rig: Rig) -> Checks:
    def respond(body: Body) -> Reply:
        if body["model"] == "down":
            return fails(500)
        return says(json.dumps({"reason": "", "score": 9 if "Odd" in str(body) else 4}))

    rig.respond = respond
    rig.write("models", models=[rig.entry("up"), rig.entry("down")])
    rig.write("tasks", tasks={"quality": {"scale": [1, 5], "rubric": "Is it good?"}})
    set_panel(["up", "down"], date=day(0), workspace=rig.root)
    outputs = {"item": list("abc"), "model": "m", "input": "Hi.", "output": ["Yes", "No", "Odd"]}
    graded = radar.grade(pl.DataFrame(outputs), date=day(0), workspace=rig.root).to_json()
    yield "one judge's failure costs no other's verdict", graded["judged"] == 2
    scores = [row["score"] for row in rig.table("gradings")]
    yield "a score off the scale is U, never clipped", set(scores) == {4, None}
    (cell,) = radar.bench(workspace=rig.root).to_json()["cells"]
    yield "a mean leaves U out", cell["plain"] == 4
    yield (
        "a mean comes with its judged and U counts",
        (cell["judged"], cell["undetermined"]) == (2, 4),
    )
    scored = next(row for row in rig.table("gradings") if row["score"])
    yield (
        "the store refuses an llm score with no call",
        rig.forbids("gradings", scored, call_id=None),
    )
