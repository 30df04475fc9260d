"""A simulated daily judge, which goes by shared words. `invents` is its share of made-up quotes."""

import re
from typing import Any

from radar.hashing import draw
from radar.llm.prompts import unfence
from radar.llm.simulated import Request


def reply(traits: dict[str, Any], request: Request) -> dict[str, Any]:
    snapshot = unfence(request.user)["snapshot"]
    header, _, body = snapshot.partition("\n\n")
    title, sentences = header.partition("\n")[0], re.split(r"(?<=\.) |\n", body)
    result = max((s for s in sentences if re.search(r"\d", s)), key=len, default=None)
    checkable = "http" in body or "Release" in header
    interests = request.system.partition("interests: ")[2].partition("\n")[0].split("; ")
    shares = {topic: _share(topic, f"{title} {body}") for topic in interests}
    topic = max(shares, key=shares.__getitem__)
    q1 = "core" if shares[topic] > 0.6 else "adjacent" if shares[topic] else "none"
    useful = bool(checkable and result) and q1 != "none"
    quote = result or sentences[0] or title
    if draw("invents", request.judge, snapshot) < traits.get("invents", 0):
        quote = "Independent teams have confirmed every one of these results."
    about = {"core": f"It is about {topic}", "adjacent": f"It touches on {topic}"}
    support = "gives a result" if result else "measures nothing"
    return {
        "reason": f"(Simulated) {about.get(q1, 'It is off your topics')}, and {support}.",
        "quote": quote,
        "truth": "DCBA"[("We " in body or checkable) + bool(result) + checkable],
        "q1": q1,
        "q2": useful,
        "action": f"Try it on a sample of your own work on {topic}." if useful else "",
    }


def _share(topic: str, text: str) -> float:
    stems = [word[:5] for word in re.findall(r"\w{3,}", topic.lower())]
    return sum(stem in text.lower() for stem in stems) / max(len(stems), 1)
