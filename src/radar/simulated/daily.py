"""A simulated daily judge, which goes by shared words. `invents` is its share of made-up quotes."""

import re
from typing import Any

from radar.daily import gates
from radar.daily.snapshot import parts
from radar.hashing import draw
from radar.judging.prompts import unfence
from radar.simulated import Request


def reply(traits: dict[str, Any], request: Request) -> dict[str, Any]:
    snapshot = unfence(request.user)["snapshot"]
    header, body = parts(snapshot)
    kind = "release" if "Release" in header else "benchmark" if "Leaderboard" in header else "post"
    passed = gates.check(snapshot, kind)
    interests = request.system.partition("interests: ")[2].partition("\n")[0].split("; ")
    shares = {topic: _share(topic, f"{header['Title']} {body}") for topic in interests}
    topic = max(shares, key=shares.__getitem__)
    q1 = "core" if shares[topic] > 0.6 else "adjacent" if shares[topic] else "none"
    useful = bool(passed["checkable"] and passed["evidence"]) and q1 != "none"
    quote = passed["evidence"] or passed["claim"] or body.partition("\n")[0] or header["Title"]
    if draw("invents", request.judge, snapshot) < traits.get("invents", 0):
        quote = "Independent teams have confirmed every one of these results."
    about = {"core": f"It is about {topic}", "adjacent": f"It touches on {topic}"}
    support = "gives a result" if passed["evidence"] else "measures nothing"
    return {
        "reason": f"(Simulated) {about.get(q1, 'It is off your topics')}, and {support}.",
        "quote": quote,
        "truth": gates.level(passed),
        "q1": q1,
        "q2": useful,
        "action": f"Try it on a sample of your own work on {topic}." if useful else "",
    }


def _share(topic: str, text: str) -> float:
    stems = [word[:5] for word in re.findall(r"\w{3,}", topic.lower())]
    return sum(stem in text.lower() for stem in stems) / max(len(stems), 1)
