"""Changing a request that a provider refuses for its form, without ever losing a token limit."""

import re
from collections.abc import Mapping
from typing import Any

from radar.llm.faults import NO_SYSTEM_ROLE, Error
from radar.llm.replies import Unusable

#: By what was refused, what is sent in its place; None leaves it out.
Changes = Mapping[str, str | None]

SYSTEM = "system role"
RENAMED = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

_LIMIT = re.compile("token|budget|predict")
_UNKNOWN = (
    r"unsupported|(not|n't) (currently |yet )?(be )?(support|allow|permit|accept|available|enabled)"
    r"|unknown|unrecogni[sz]ed|unexpected|unavailable|deprecated|extra (input|field|forbidden)"
)


def in_force(stored: Changes) -> dict[str, str | None]:
    """The stored changes, less any that would drop a limit."""
    return {name: new for name, new in stored.items() if new or not _LIMIT.search(name)}


def apply(changes: Changes, request: dict[str, Any]) -> dict[str, Any]:
    changed = {new: value for name, value in request.items() if (new := changes.get(name, name))}
    if SYSTEM in changes:
        joined = "\n\n".join(message["content"] for message in request["messages"])
        changed["messages"] = [{"role": "user", "content": joined}]
    return changed


def answer_to(error: Error, sent: dict[str, Any], made: Changes) -> Changes:
    """The changes that this refusal asks for, if any. A limit that must go is `Unusable`."""
    if SYSTEM not in made and error.says(NO_SYSTEM_ROLE):
        return {SYSTEM: "user"}
    wanted: dict[str, str | None] = {}
    for name in sent.keys() - {"model", "messages"}:
        spelled = re.escape(name.lower()).replace("_", " ")
        if name == "response_format":
            spelled += "|json (schema|mode)|structured output"
        named = error.param.split(".")[0] == name or error.says(rf"\b({spelled})\b")
        # radar's own two may go for any objection. What an entry asks for goes only if unknown.
        if not named or not (name in ("temperature", "response_format") or error.says(_UNKNOWN)):
            continue
        if _LIMIT.search(name) and (name not in RENAMED or name in made.values()):
            raise Unusable("bad_setting", f"{name} is refused, and is a limit: {error.message}")
        wanted[name] = RENAMED.get(name)
    return wanted


def describe(judge: str, name: str, replacement: str | None) -> str:
    if name == SYSTEM:
        return f"{judge} takes no system message, so its instructions go in the user's message."
    instead = f"{replacement} in its place" if replacement else "requests without it"
    return f"{judge} refuses {name}, so it is sent {instead}."
