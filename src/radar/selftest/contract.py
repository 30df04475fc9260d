"""The rules that every verdict keeps."""

import json
import re
from collections.abc import Callable

from radar.daily.judge import ask_afresh
from radar.daily.run import label
from radar.daily.settings import Profile
from radar.params import read_yaml
from radar.selftest import inspection
from radar.selftest.rig import QUOTE, Body, Checks, Reply, Rig, day, fails, says, verdict
from radar.workspace import shipped

FIRST, SECOND = "arxiv:0000.00000", "arxiv:0000.00001"


def _first_fails(request: Body) -> Reply:
    return fails(500) if "Paper 0" in str(request) else verdict()


def narrow_degradation(rig: Rig) -> Checks:
    rig.respond = _first_fails
    digest = rig.run()
    failed = digest.verdicts.row(0, named=True)
    yield (
        "a failed call makes that verdict U",
        failed["truth_level"] == failed["value_level"] == "U",
    )
    yield "the U has its reason", failed["u_reason"] == "server_error"
    yield "the other verdicts stand", (digest.judged, digest.undetermined) == (2, 1)
    yield "the run ends with exit code 0", digest.outcome.exit_code == 0
    yield "the digest is written", (rig.outputs / f"{digest.outcome.report}.md").exists()
    yield "the gates and Q3 are kept", all(failed["gates"].values()) and bool(failed["q3"])
    rig.respond = lambda _: verdict()
    rig.feed(9, f"LLM judges, LLM judges. {QUOTE}.")
    (settled,) = rig.run(1, budget=1).verdicts.to_dicts()
    yield (
        "the next run asks again, first",
        (settled["signal"], settled["u_reason"]) == (FIRST, None),
    )


def no_silent_degradation(rig: Rig) -> Checks:
    rig.judge(api_key_env="RADAR_SELFTEST_UNSET")
    no_key = rig.refusal()
    rig.write("models", models=[])
    no_model = rig.refusal()
    yield "no key is an error that names its variable", "RADAR_SELFTEST_UNSET" in no_key
    yield "no model is another error", "No model" in no_model
    yield "neither fetches or stores anything", not rig.store_path.exists()
    rig.judge()
    ruled = rig.run(mode="rules")
    yield "rules mode calls no model", not rig.requests and ruled.judge_mode == "rules"
    yield "rules mode makes up no value", ruled.undetermined == 3
    rig.respond = lambda _: fails(500)
    levels = rig.run().verdicts["truth_level"].to_list()
    yield "a judge that is down is not replaced by the rules", levels == ["U"] * 3


def u_is_not_d(rig: Rig) -> Checks:
    cases = {
        "an invented quote is D": (verdict(quote="Words that the text does not hold"), "D"),
        "an empty quote is D": (verdict(quote=""), "D"),
        "a quote of under five words is D": (verdict(quote="It improves agreement"), "D"),
        "a judge that finds no support gives D": (verdict(truth="D"), "D"),
        "case and spacing do not spoil a quote": (
            verdict(quote=QUOTE.upper().replace(" ", "  ")),
            "A",
        ),
        "a reply in prose is U": (says("A fine paper."), "U"),
        "a letter that was not offered is U": (verdict(truth="E"), "U"),
        "a missing answer is U, not a default": (verdict(q2=None), "U"),
    }
    replies = (reply for reply, _ in cases.values())
    rig.respond = lambda _: next(replies)
    rig.feed(len(cases))
    rows = rig.run().verdicts.to_dicts()
    for (name, (_, level)), row in zip(cases.items(), rows, strict=True):
        yield name, row["truth_level"] == level and (row["u_reason"] is None) == (level != "U")
    yield "a D says why", "not in the snapshot" in rows[0]["reason"]


def u_stays_out(rig: Rig) -> Checks:
    rig.respond = _first_fails
    digest = rig.run()
    yield "with no labels, accuracy is None", digest.value_accuracy is None
    yield "a source's weight leaves U out", digest.sources["weight"][0] == (2 + 1) / (2 + 2)
    label(FIRST, "L3", "rater", "human", rig.root)
    yield "with labels only on U, accuracy is None", rig.run().value_accuracy is None
    label(SECOND, "L3", "rater", "human", rig.root)
    digest = rig.run()
    yield "U is not in accuracy's denominator", digest.value_accuracy == 1
    yield "accuracy comes with its U count", digest.to_json()["labels"]["undetermined"] == 1
    failed = rig.table("verdicts")[0]
    yield (
        "the store refuses a U that counts",
        rig.forbids("verdicts", failed, counted_in_weight_stats=1),
    )
    ruled = failed | {"judge_mode": "rules", "call_id": None}
    yield "the store refuses a U with no reason", rig.forbids("verdicts", ruled, u_reason=None)


def facts_apart(rig: Rig) -> Checks:
    rig.run()
    facts = {"fetch_status", "error_code", "snapshot_hash"}
    conclusions = {"truth_level", "value_level", "decision"}
    columns = [set(rig.table(name)[0]) for name in ("fetches", "signals", "editions", "verdicts")]
    yield "no table holds both", not any(held & facts and held & conclusions for held in columns)
    rig.feed(0)
    empty = rig.run(1)
    (rig.root / "feed.xml").unlink()
    failed = rig.run(2)
    states = [fetch["fetch_status"] for fetch in rig.table("fetches")]
    yield "an empty feed and a failed one differ in the ledger", states == ["ok", "empty", "failed"]
    yield "a failed fetch is not 'no news'", failed.outcome.headline != empty.outcome.headline
    yield "a failed fetch asks for attention", bool(failed.outcome.attention)
    yield "a failed fetch gives no verdict", len(rig.table("verdicts")) == 3


def provenance(rig: Rig) -> Checks:
    rig.judge(price={"input": 1, "output": 10})
    rig.respond = _first_fails
    digest = rig.run()
    rows, calls = rig.table("verdicts"), {call["id"]: call for call in rig.table("calls")}
    who = {(row["judge_mode"], row["judge"], row["judge_version"]) for row in rows}
    yield (
        "a verdict has its mode, judge and version",
        who == {("llm", "judge", digest.judge_version)},
    )
    bad, good = (calls[row["call_id"]] for row in rows[:2])
    yield "a call keeps its request", "Paper 1" in good["request"]
    yield "a call keeps the raw reply", json.loads(good["reply"]) == verdict()[1]
    yield "a failed call keeps its error", "Down." in bad["error"]
    yield "a call names the model that was served", good["served_model"] == "served"
    used = (good["tokens_in"], good["tokens_out"], round(good["cost"], 6))
    yield (
        "a call has its tokens, cost and latency",
        used == (1000, 100, 0.002) and good["latency"] > 0,
    )
    yield (
        "the store refuses an llm verdict with no call",
        rig.forbids("verdicts", rows[1], call_id=None),
    )
    yield (
        "the store refuses a level from a failed call",
        rig.forbids("verdicts", rows[1], call_id=bad["id"]),
    )


def determinism(rig: Rig) -> Checks:
    letters = iter("ABCD" * 5)
    rig.respond = lambda _: verdict(truth=next(letters))
    first, second, third = (rig.run().to_json()["verdicts"] for _ in range(3))
    yield "three runs give identical verdicts, though the judge wavers", first == second == third
    yield "the later runs add nothing", len(rig.table("calls")) == len(rig.table("verdicts")) == 3
    rig.write("profile", interests=["LLM judges"], limits={"gpus": 2})
    yield "the same request reuses its stored reply", rig.run().judged == 3 and not rig.requests
    snapshot, profile = rig.run().verdicts["snapshot_hash"][0], Profile(interests=["LLM judges"])
    with rig.store() as store:
        asked = store, rig.model("judge"), profile, [snapshot]
        for _ in range(2):
            ask_afresh(*asked, lambda *_: None, date=day(0), purpose="selftest")
    yield "a probe bypasses reuse", len(rig.requests) == 2
    rig.judge(model="another")
    rig.respond = lambda _: says("No idea.")
    rig.run()
    rig.respond = lambda _: verdict()
    yield "U is never reused", rig.run().judged == len(rig.requests) == 3


def versions(rig: Rig) -> Checks:
    rig.feed(1)
    digests = [rig.run()]
    before = rig.table("verdicts")
    yield (
        "a version is a label and a hash",
        bool(re.fullmatch(r"judge-\w{8}", digests[0].judge_version)),
    )
    changes: dict[str, Callable[[], None]] = {
        "model": lambda: rig.judge(model="lab/judge"),
        "request settings": lambda: rig.judge(request={"temperature": 1}),
        "interests": lambda: rig.write("profile", interests=["pears"]),
        "limits": lambda: rig.write("profile", interests=["pears"], limits={"usd": 1}),
    }
    for name, change in changes.items():
        change()
        known = [digest.judge_version for digest in digests]
        digests.append(rig.run())
        yield f"a change of {name} is a new version", digests[-1].judge_version not in known
    after = rig.table("verdicts")
    yield "each version writes beside the old rows", after[:1] == before and len(after) == 5
    yield "their reports lie side by side", len(list(rig.outputs.glob("*/*.md"))) == 5
    with rig.store() as store:
        yield (
            "a verdict cannot be changed or deleted",
            not inspection.can_be_changed(store, "verdicts"),
        )


def modes(rig: Rig) -> Checks:
    real = rig.run()
    label(FIRST, "L3", "some-model", "model", rig.root)
    yield (
        "a model's label is model_labelled",
        rig.table("labels")[0]["judge_mode"] == "model_labelled",
    )
    yield "it does not count as a human label", rig.run().value_accuracy is None
    yield "a label needs a named rater", rig.forbids("labels", rig.table("labels")[0], rater="")
    rig.judge(simulated={})
    digest = rig.run()
    row = rig.table("verdicts")[-1]
    yield "a simulated judge's rows say so", row["judge_mode"] == "simulated"
    top = (rig.outputs / f"{digest.outcome.report}.md").read_text(encoding="utf-8")[:300]
    yield "its report says so at the top", "Simulated" in top and not real.outcome.simulated
    claimed = dict.fromkeys(("judge_mode", "q2_source", "value_source"), "llm")
    yield "a simulated call cannot back an llm verdict", rig.forbids("verdicts", row, **claimed)


def notebooks(_: Rig) -> Checks:
    paths = sorted(shipped("notebooks").glob("*.ipynb"))
    yield "the notebooks are installed", bool(paths)
    for path in paths:
        cells = json.loads(path.read_bytes())["cells"]
        tagged = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
        default = re.search(r"^workspace = None\b", "".join(next(tagged)["source"]), re.M)
        fictional = re.search(r"demo\.|simulated", str(cells))
        yield f"{path.stem} opens on a throwaway demo", bool(default and fictional)
    pointed = (read_yaml(shipped("params") / f"{path.stem}.yaml") for path in paths)
    yield (
        "their parameter files name the real workspace",
        all(p["workspace"] == "." for p in pointed),
    )
