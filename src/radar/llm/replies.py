"""From a provider's raw reply to one JSON object, or to the reason that there is none."""

import json
import re
from collections.abc import Sequence
from typing import Any

MAX_OBJECTS = 20

_THOUGHT_ENDS = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_THOUGHT_STARTS = re.compile(r"\s*<(?:think|thinking|reasoning)>", re.IGNORECASE)
_OBJECT_STARTS = re.compile(r'\{\s*"')
_STRING_OR_LAST_COMMA = re.compile(r'"(?:[^"\\]|\\.)*+"?|,(?=\s*+[}\]])', re.DOTALL)
_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\')

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|too long|exceeds the maximum number of tokens"
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_hard_limit")
_BAD_KEY = re.compile(r"api[ _-]?key")
_NO_MODEL = re.compile(r"model_not_found|not a valid model|invalid model|unknown model")
_FILTERED = re.compile(r"content[ _](filter|policy|management)|moderation|flagged")


class Unusable(Exception):
    """No usable answer. `u_reason` is a key of `u_reasons.MEANINGS`; the message is the detail."""

    def __init__(self, u_reason: str, detail: str) -> None:
        super().__init__(clean(detail)[:500])
        self.u_reason = u_reason


def clean(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file or database can hold."""
    return text.encode(errors="replace").decode()


def completion(status: int, raw: str) -> dict[str, Any]:
    """The body of a reply that is a chat completion."""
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
        details: dict[str, Any] = error if isinstance(error, dict) else {"message": error}
        if status < 300:  # An error inside a 200 brings its own status.
            status = details["code"] if isinstance(details.get("code"), int) else 500
        message = details.get("message") or body.get("message") or raw
        about = f" ({details['param']})" if details.get("param") else ""
        raise Unusable(_classify(status, raw.lower()), f"HTTP {status}{about}: {message}")
    if not isinstance(choice, dict) or not isinstance(choice.get("message"), dict):
        raise Unusable("bad_response", f"not a chat completion: {raw}")
    return body


def _classify(status: int, body: str) -> str:
    if status == 402 or _NO_CREDIT.search(body):
        return "quota"
    if status in (408, 429):
        return "timeout" if status == 408 else "rate_limited"
    if status >= 500 or status == 409:
        return "server_error"
    if status < 400:
        return "bad_response"
    if status == 413 or _TOO_LONG.search(body):
        return "too_long"
    if status != 401 and _FILTERED.search(body):
        return "content_filter"
    if status == 404 or _NO_MODEL.search(body):
        return "unknown_model"
    return "key_rejected" if status in (401, 403) or _BAD_KEY.search(body) else "bad_request"


def content(body: dict[str, Any]) -> str:
    """What the model said in the end, without its reasoning."""
    choice = body["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    if finish == "content_filter":
        raise Unusable("content_filter", "finish_reason is content_filter")
    if message.get("refusal") or finish == "refusal":
        raise Unusable("refusal", str(message.get("refusal") or "finish_reason is refusal"))
    if finish == "length":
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
