"""Changing a request that a provider refuses for its form, without dropping a user's setting."""

import re
from collections.abc import Container, Mapping
from typing import Any

from radar.llm.faults import NO_SYSTEM_ROLE, Error
from radar.llm.replies import Unusable

#: By what was refused, what is sent in its place; None leaves it out.
Changes = Mapping[str, str | None]

SYSTEM = "system role"
RENAMED = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
#: The parameters that radar adds to a request, unless the entry sets them.
ADDED = ("temperature", "response_format")

_UNKNOWN = (
    r"unsupported|(not|n't) (currently |yet )?(be )?(support|allow|permit|accept|available|enabled)"
    r"|unknown|unrecogni[sz]ed|unexpected|unavailable|deprecated|extra (input|field|forbidden)"
)


def in_force(stored: Changes, own: Container[str]) -> dict[str, str | None]:
    """The stored changes, less any that would drop one of the entry's `own` settings."""
    return {name: new for name, new in stored.items() if new or _added(name, own)}


def apply(changes: Changes, request: dict[str, Any]) -> dict[str, Any]:
    changed = {new: value for name, value in request.items() if (new := changes.get(name, name))}
    if SYSTEM in changes:
        joined = "\n\n".join(message["content"] for message in request["messages"])
        changed["messages"] = [{"role": "user", "content": joined}]
    return changed


def answer_to(error: Error, sent: dict[str, Any], made: Changes, own: Container[str]) -> Changes:
    """The changes that this refusal asks for, if any. `own` names the entry's own settings.

    Only what radar added may be dropped. A refusal of one of the entry's is `Unusable`.
    """
    if SYSTEM not in made and error.says(NO_SYSTEM_ROLE):
        return {SYSTEM: "user"}
    named = [name for name in sorted(sent.keys() - {"model", "messages"}) if _names(error, name)]
    wanted: dict[str, str | None] = {name: None for name in named if _added(name, own)}
    unknown = [name for name in named if name not in wanted and error.says(_UNKNOWN)]
    wanted |= {
        name: RENAMED[name] for name in unknown if name in RENAMED and name not in made.values()
    }
    refused = unknown or [name for name in named if name in ADDED]
    if refused and not wanted:
        raise Unusable("bad_setting", f"{refused[0]} is refused: {error.message}")
    return wanted


def _added(name: str, own: Container[str]) -> bool:
    return name in ADDED and name not in own


def _names(error: Error, name: str) -> bool:
    spelled = re.escape(name.lower()).replace("_", " ")
    if name == "response_format":
        spelled += "|json (schema|mode)|structured output"
    return error.param.split(".")[0] == name or error.says(rf"\b({spelled})\b")


def describe(judge: str, name: str, replacement: str | None) -> str:
    if name == SYSTEM:
        return f"{judge} takes no system message, so its instructions go in the user's message."
    instead = f"{replacement} in its place" if replacement else "requests without it"
    return f"{judge} refuses {name}, so it is sent {instead}."
