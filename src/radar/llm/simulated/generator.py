"""A simulated generator. It adds the first of its `ideas` (line: reason) not yet tried."""

from typing import Any

from radar.llm.prompts import unfence
from radar.llm.simulated import Request


def reply(traits: dict[str, Any], request: Request) -> dict[str, Any]:
    prompt = unfence(request.user)["prompt"]
    for line, reason in traits.get("ideas", {}).items():
        if line not in request.user:
            return {"reason": f"(Simulated) {reason}", "prompt": f"{prompt.rstrip()}\n{line}\n"}
    return {"reason": "(Simulated) Nothing is left to try.", "prompt": prompt}
