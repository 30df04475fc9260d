"""From a provider's raw reply to one JSON object, or to the reason that there is none."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from radar.llm.faults import Error
from radar.secrets import scrub

MAX_OBJECTS = 20

_THOUGHT_ENDS = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_THOUGHT_STARTS = re.compile(r"\s*<(?:think|thinking|reasoning)>", re.IGNORECASE)
_OBJECT_STARTS = re.compile(r'\{\s*"')
_STRING_OR_LAST_COMMA = re.compile(r'"(?:[^"\\]|\\.)*+"?|,(?=\s*+[}\]])', re.DOTALL)
_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\')

# OpenAI's word, and Gemini's and Bedrock's, which their OpenAI layers may pass on as they are.
_FILTERED = re.compile(r"content.filter|safety|recitation|blocklist|prohibited|spii|guardrail")
_CUT_OFF = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}


class Unusable(Exception):
    """No usable answer. `u_reason` is a key of `u_reasons.MEANINGS`; the message is the detail."""

    def __init__(self, u_reason: str, detail: str, error: Error | None = None) -> None:
        super().__init__(scrub(clean(detail))[:500])
        self.u_reason, self.error = u_reason, error


def clean(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file or database can hold."""
    return text.encode(errors="replace").decode()


def completion(
    status: int, raw: str, headers: Mapping[str, str] | None = None, shown: str = ""
) -> dict[str, Any]:
    """The body of a reply that is a chat completion. `shown` is the text that was sent."""
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError):
        body = None
    if isinstance(body, list) and body:
        body = body[0]
    body = body if isinstance(body, dict) else {}
    choices = body.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    error = body.get("error") or (isinstance(choice, dict) and choice.get("error"))
    if status >= 300 or error:
        given = error if isinstance(error, dict) else {"message": error} | body
        # A page of HTML is a proxy's or a firewall's, and its words are no provider's message.
        plain = {} if body or raw.lstrip().startswith("<") else {"message": raw}
        said = Error.read(status, given | plain, headers or {}, shown)
        about = f" ({said.param})" if said.param else ""
        raise Unusable(said.u_reason, f"HTTP {said.status}{about}: {said.message or raw}", said)
    if isinstance(choice, dict) and (isinstance(choice.get("message"), dict) or _filtered(choice)):
        return body
    if re.search(r'"block_?[rR]eason"', raw):  # Gemini gives no choice for a blocked prompt.
        raise Unusable("content_filter", raw)
    raise Unusable("bad_response", f"not a chat completion: {raw}")


def _filtered(choice: dict[str, Any]) -> bool:
    finish = f"{choice.get('finish_reason')} {choice.get('native_finish_reason')}"
    return bool(_FILTERED.search(finish.lower()))


def content(body: dict[str, Any]) -> str:
    """What the model said in the end, without its reasoning."""
    choice = body["choices"][0]
    finish = str(choice.get("finish_reason")).lower()
    if _filtered(choice):
        raise Unusable("content_filter", f"finish_reason is {finish}")
    message = choice["message"]
    if message.get("refusal") or finish == "refusal":
        raise Unusable("refusal", str(message.get("refusal") or "finish_reason is refusal"))
    if finish in _CUT_OFF:
        raise Unusable("truncated", "the reply reached its token limit")
    said = message.get("content")
    if isinstance(said, list):
        parts = (p for p in said if isinstance(p, dict) and p.get("type") == "text")
        said = "".join(str(part.get("text") or "") for part in parts)
    text = clean(said).strip() if isinstance(said, str) else ""
    # A reply that opens with its object can only be quoting the tag.
    if not text.startswith(("{", "```")):
        text = _THOUGHT_ENDS.split(text)[-1].strip()
    if not text or _THOUGHT_STARTS.match(text):
        raise Unusable("empty_reply", "the model gave no answer outside its reasoning")
    return text


def verdict_object(text: str, keys: Sequence[str]) -> dict[str, Any]:
    """The one object in `text` that gives a verdict on `keys`. Two that differ give none."""
    objects = _objects(text)
    if not objects:
        raise Unusable("no_json", f"no JSON object in: {text}")
    verdicts = [found for found in objects if any(key in found for key in keys)]
    if not verdicts:
        raise Unusable("no_verdict", f"the reply has no '{keys[0]}'")
    if len({str([found.get(key) for key in keys]) for found in verdicts}) > 1:
        raise Unusable("ambiguous", f"the reply gives more than one '{keys[0]}'")
    return verdicts[-1]


def _objects(text: str) -> list[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_fields)
    found: list[dict[str, Any]] = []
    while start := _OBJECT_STARTS.search(text):
        if len(found) == MAX_OBJECTS:
            raise Unusable("ambiguous", f"the reply holds over {MAX_OBJECTS} objects")
        text = text[start.start() :]
        try:
            try:
                value, end = decoder.raw_decode(text)
            except ValueError:
                text = _STRING_OR_LAST_COMMA.sub(_mend, text)
                value, end = decoder.raw_decode(text)
        except (ValueError, RecursionError):
            # Searching on inside a broken object could find a verdict that the judge only quoted.
            raise Unusable("no_json", f"a malformed JSON object: {text}") from None
        found.append(value)
        text = text[end:]
    return found


def _mend(token: re.Match[str]) -> str:
    """Drop a comma before a closing bracket, and keep a backslash (LaTeX) that escapes nothing."""
    return "" if token[0] == "," else _ESCAPE.sub(lambda found: found[1] or r"\\", token[0])


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, given in pairs:
        value = clean(given) if isinstance(given, str) else given
        if repr(fields.setdefault(key.strip().lower(), value)) != repr(value):
            raise Unusable("ambiguous", f"the reply gives '{key}' twice")
    return fields
