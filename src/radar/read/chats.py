"""Chats and tool calls as one kind of text: the JSON of a list of OpenAI-style messages."""

import json
import re
from collections.abc import Mapping
from typing import Any

from radar.hashing import digest

_MEDIA = re.compile("image|audio|video|file|document")
_THINKING = ("reasoning", "thinking", "redacted_thinking")


def text(value: Any) -> str | None:
    """A chat, a message or a list of its parts in that form. Any other value is its JSON."""
    if value is None or isinstance(value, str):
        return value
    entries = value if isinstance(value, list) else [value]
    if entries and all(isinstance(entry, Mapping) for entry in entries):
        if all(_is_message(entry) for entry in entries):
            value = [_message(entry) for entry in entries]
        elif any(_is_media(entry) for entry in entries):
            value = [_message({"role": "user", "content": entries})]
    return _json(value)


def plain_or_chat(value: Any) -> str | None:
    """As `text`, but a lone message that holds only words is those words."""
    if isinstance(value, list) and len(value) == 1 and _is_message(value[0]):
        message = _message(value[0])
        if isinstance(message["content"], str) and "tool_calls" not in message:
            return message["content"]
    return text(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _is_message(entry: Any) -> bool:
    return isinstance(entry, Mapping) and bool(
        entry.get("role") and ("content" in entry or entry.get("tool_calls"))
    )


def _is_media(part: Mapping[str, Any]) -> bool:
    """Whether a part holds its medium, as `{"type": "image_url", "image_url": …}` does."""
    kind = str(part.get("type"))
    held = any(part.get(key) for key in (kind, "source", "image_url", "file_data", "file_id"))
    return held and bool(_MEDIA.search(kind))


def _message(given: Mapping[str, Any]) -> dict[str, Any]:
    content = given.get("content")
    listed = content if isinstance(content, list) else [] if content is None else [content]
    parts = [part for part in map(_part, listed) if part]
    words = [part["text"] for part in parts if part["type"] == "text"]
    calls = given.get("tool_calls") or given.get("function_call") or []
    optional = {
        "tool_calls": [_call(call) for call in (calls if isinstance(calls, list) else [calls])],
        "tool_call_id": given.get("tool_call_id"),
        "name": given.get("name") or given.get("function"),
    }
    return {
        "role": given["role"],
        "content": "\n\n".join(words) if len(words) == len(parts) else parts,
    } | {key: value for key, value in optional.items() if value}


def _part(part: Any) -> dict[str, str] | None:
    """A model's thinking is no part of its answer. A medium is marked, and known by its hash."""
    if isinstance(part, Mapping):
        kind = str(part.get("type"))
        if kind in _THINKING:
            return None
        if medium := _MEDIA.search(kind):
            return {"type": "omitted", "kind": medium[0], "sha256": digest(part)[:12]}
        part = part if part.get("text") is None else part["text"]
    return {"type": "text", "text": part if isinstance(part, str) else _json(part)}


def _call(call: Any) -> Any:
    """OpenAI nests the name and the arguments under `function`; Inspect and others do not."""
    if not isinstance(call, Mapping):
        return call
    function = call["function"] if isinstance(call.get("function"), Mapping) else call
    arguments = function.get("arguments", function.get("args", {}))
    return {
        "id": call.get("id"),
        "type": "function",
        "function": {
            "name": function.get("name") or function.get("function"),
            "arguments": arguments if isinstance(arguments, str) else _json(arguments),
        },
    }
