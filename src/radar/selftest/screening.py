"""The daily radar's own rules: gates, value, decisions and selection."""

from radar.daily import gates
from radar.daily.judge import checked_truth, decide, value
from radar.daily.settings import Limits
from radar.selftest.rig import TEXT, Checks, Rig


def levels(_: Rig) -> Checks:
    snapshot = f"Title: A check\nAuthors: Fictional Lab\n\n{TEXT}"
    passed = gates.check(snapshot, "post")
    yield "four gates give A", gates.level(passed) == "A"
    yield "each gate quotes the snapshot", all(q and q in snapshot for q in passed.values())
    hype = gates.check("Title: Wow\n\nThis is the best idea that anyone has had.", "post")
    yield "no quote, no pass", not any(hype.values()) and gates.level(hype) == "D"
    yield "a judge is at most one level above the gates", checked_truth("A", "found", "D")[0] == "C"
    branches = {
        "It runs in 8 GB of GPU memory.": "affordable",
        "Training needs 64 GPUs.": "too_costly",
        "It is 3x faster.": "relative_only",
        "We study $700 billion of holdings.": "no_cost_data",
    }
    for text, branch in branches.items():
        found, _quote = gates.cost(f"Title: T\n\n{text}", Limits(gpu_memory_gb=24, gpus=1, usd=9))
        yield f"“{text}” is {branch}", found == branch
    values = [
        value(q1, q2, "affordable") for q1 in ("none", "adjacent", "core") for q2 in (False, True)
    ]
    yield "value follows Q1 and Q2", values == ["L0", "L0", "L1", "L2", "L2", "L4"]
    by_cost = [value("core", True, branch) for branch in branches.values()]
    yield "only a stated, affordable cost gives L4", by_cost == ["L4", "L2", "L3", "L3"]
    yield "any U is pending", decide("A", "U", None) == decide("U", "U", None) == "pending"
    yield "L0 is rejected", decide("A", "L0", "none") == "reject"
    unsupported = (decide("D", "L2", "adjacent"), decide("D", "L4", "core"))
    yield "D is rejected, unless it is on the reader's topics", unsupported == ("reject", "archive")
    picks = [
        decide(truth, level, "core") for truth, level in (("C", "L3"), ("B", "L2"), ("C", "L2"))
    ]
    yield (
        "the less it is worth, the more support a pick needs",
        picks == ["digest", "digest", "archive"],
    )


def selection(rig: Rig) -> Checks:
    rig.feed(40)
    first, second = (rig.run(n, "rules") for n in range(2))
    yield "a date's budget is 15 signals", len(first.verdicts) == 15
    yield "a signal that comes again is stored once", len(rig.table("signals")) == 40
    yield (
        "rules mode shows no signal twice",
        len({*first.verdicts["signal"], *second.verdicts["signal"]}) == 30,
    )
    yield "what waits over a week expires, counted", rig.run(9, "rules").expired == 10
    rig.feed(1, comment="This paper has been withdrawn by its authors.")
    rig.run(10)
    last = rig.table("verdicts")[-1]
    yield (
        "a withdrawal reopens the decision",
        (last["truth_level"], last["decision"]) == ("D", "reject"),
    )
