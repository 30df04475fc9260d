"""Showing a judge a chat or a tool trace as a transcript."""

import json
import re
from typing import Any

from radar.hashing import digest
from radar.llm import Unusable
from radar.llm.faults import clean

_SHOWN = ("role", "content", "tool_calls")
_MAY_BE_A_CHAT = re.compile(r"\s*\[\s*\{")
# These name a part of a message wherever they stand. The others are also ordinary words.
_MEDIA_ANYWHERE = {"image_url", "input_image", "input_audio", "input_file", "video_url"}
_MEDIA = {"omitted", "image", "audio", "video", "file", "document", *_MEDIA_ANYWHERE}


def readable(text: str) -> str:
    """A JSON list of messages as a transcript, and any other text as it is.

    Each turn's heading carries a hash of the whole chat, so that no message can forge a turn.
    A part that is not text is `Unusable`: a judge would grade work that it has not seen.
    """
    if not _MAY_BE_A_CHAT.match(text):
        return text
    try:
        items = json.loads(text)
        if not all(isinstance(item, dict) for item in items):
            return text
        if all("role" in item and item.keys() & {"content", "tool_calls"} for item in items):
            code = digest(text)[:6]
            return clean("\n\n".join(turn for message in items for turn in _turns(message, code)))
    except (ValueError, RecursionError):
        return text
    if any(str(item.get("type")) in _MEDIA_ANYWHERE for item in items):
        _content(items)
    return text


def _turns(message: dict[str, Any], code: str) -> list[str]:
    role, calls = message["role"], message.get("tool_calls") or []
    labels = [f"{key} {value}" for key, value in message.items() if value and key not in _SHOWN]
    heading = f"{role} ({', '.join(labels)})" if labels else role
    said = _content(message.get("content"))
    turns = [f"[{code} {heading}]\n{said}"] if said or labels or not calls else []
    for call in calls if isinstance(calls, list) else [calls]:
        function = call.get("function") if isinstance(call, dict) else None
        if isinstance(function, dict):
            name = f"{function.get('name')}" + (f" (id {call['id']})" if call.get("id") else "")
            turns.append(f"[{code} {role} calls {name}]\n{_json(function.get('arguments', ''))}")
        else:
            turns.append(f"[{code} {role} calls a tool]\n{_json(call)}")
    return turns


def _content(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(map(_content, content))
    if not isinstance(content, dict):
        return "" if content is None else _json(content)
    if str(content.get("type")) in _MEDIA:
        kind = content.get("kind", content["type"])
        raise Unusable("not_text", f"not sent: a part of the work is not text ({kind})")
    _content(content.get("content"))  # A tool's result may hold a picture too.
    return _json(content.get("text", content))


def _json(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
