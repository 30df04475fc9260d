"""A simulated grading judge.

A fictional output carries a mark, from `mark()`, with its true quality (0 to 1) and its writer.
Traits, in points of a 1-10 scale but for `slope`: `lenience`, `noise` (sd), `slope`, `favours`
(a bonus by writer), and `night`, any value whose change gives fresh noise on the same text.
"""

import re
from statistics import NormalDist
from typing import Any

from radar.hashing import draw
from radar.llm.prompts import unfence
from radar.llm.simulated import Request

_REASONS = (
    "It misses the request and states things that it does not support.",
    "It touches on the request but leaves out what matters most.",
    "It answers the request in part, with some vague steps.",
    "It answers the request well, with one small gap.",
    "It answers the request fully and plainly.",
)


def mark(quality: float, writer: str) -> str:
    return f"[simulated: quality {quality:.3f}, by {writer}]"


def opinion(traits: dict[str, Any], request: Request, text: str) -> float:
    """This judge's view of `text`, from 0 to about 9."""
    marked = re.search(r"\[simulated: quality (-?[\d.]+), by ([^\]]*)\]", text)
    quality, writer = (float(marked[1]), marked[2]) if marked else (draw(text), "")
    chance = draw(request.judge, traits.get("night"), request.system, request.user, text)
    noise = NormalDist().inv_cdf(max(chance, 1e-9)) * traits.get("noise", 0.75)
    level = 9 * (0.5 + (quality - 0.5) * traits.get("slope", 1))
    return float(
        level + traits.get("lenience", 0) + traits.get("favours", {}).get(writer, 0) + noise
    )


def reply(traits: dict[str, Any], request: Request) -> dict[str, Any]:
    ends = re.match(r"from (\S+).* to ([^\s,]+)", str(request.fields["score"]["description"]))
    low, high = (float(ends[1]), float(ends[2])) if ends else (0.0, 1.0)
    view = opinion(traits, request, unfence(request.user)["output"]) * (high - low) / 9
    score = min(max(round(low + view), low), high)
    reason = _REASONS[round(4 * (score - low) / (high - low))]
    return {"reason": f"(Simulated) {reason}", "score": score}
