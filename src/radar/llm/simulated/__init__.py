"""Models that exist only in this process, for the demo and the self-test.

An entry of `models.yaml` with a `simulated` block is answered here, behind the real client, and
all its rows have `judge_mode` `simulated`. The module named after the request's reply format
answers it (`target`, where there is none) through `reply(traits, request)`.
"""

import json
from dataclasses import dataclass
from importlib import import_module

import httpx2

from radar.hashing import draw
from radar.models import Model


@dataclass(frozen=True)
class Request:
    judge: str
    system: str
    user: str
    fields: dict[str, dict[str, object]]


def transport(model: Model) -> httpx2.MockTransport:
    """Traits that any simulated model has: `fails`, a share of its calls, and `fingerprint`."""
    traits = model.simulated or {}

    def answer(sent: httpx2.Request) -> httpx2.Response:
        body = json.loads(sent.content)
        system, user = (message["content"] for message in body["messages"])
        if draw("fails", model.name, traits, system, user) < traits.get("fails", 0):
            return httpx2.Response(503, json={"error": {"message": "A simulated outage."}})
        asked = body.get("response_format", {}).get("json_schema", {})
        request = Request(model.name, system, user, asked.get("schema", {}).get("properties", {}))
        said = import_module(f"{__name__}.{asked.get('name', 'target')}").reply(traits, request)
        text = said if isinstance(said, str) else json.dumps(said)
        completion = {
            "model": model.id,
            "system_fingerprint": traits.get("fingerprint"),
            "choices": [{"finish_reason": "stop", "message": {"content": text}}],
            "usage": {
                "prompt_tokens": len(system + user) // 4,
                "completion_tokens": len(text) // 4,
            },
        }
        return httpx2.Response(200, json=completion)

    return httpx2.MockTransport(answer)
