"""A simulated comparing judge: a grading judge on ten points, plus `first` for position."""

from typing import Any

from radar.llm.prompts import unfence
from radar.llm.simulated import Request
from radar.llm.simulated.grading import opinion


def reply(traits: dict[str, Any], request: Request) -> dict[str, Any]:
    shown = unfence(request.user)
    a, b = (opinion(traits, request, shown[side]) for side in ("output_a", "output_b"))
    lead = a - b + traits.get("first", 0)
    winner = "tie" if abs(lead) < 0.3 else "a" if lead > 0 else "b"
    return {"reason": "(Simulated) Compared on how fully each meets the request.", "winner": winner}
