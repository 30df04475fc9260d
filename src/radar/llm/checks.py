"""Whether a well-formed verdict is the judge's own, and of the whole work."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

from radar.llm.prompts import unfence
from radar.llm.replies import Unusable

MAX_ESCAPINGS = 8
_JSON_ESCAPE = re.compile(r"(?<!\\)\\++(?:u([0-9a-f]{4})|[bfnrt])")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_ONE_OBJECT = re.compile(r"(```\w*\s*)?\{[^{}]*\}(\s*```)?")

# No tokenizer in use makes one token of two words, or on average of three CJK characters.
_CJK = "\u3040-\u30ff\u3400-\u9fff"
_AT_LEAST_A_TOKEN = re.compile(rf"[{_CJK}]{{1,2}}|[^\s!-/:-@\[-`{{-~{_CJK}]+")
# Ollama keeps half its context and two tokens (ollama/ollama#17427), or in older releases all of
# it (#10368). Under half its smallest default, a low count is more likely an unreported cache.
SMALLEST_CUT = 1024
CONTEXT_STEP = 256
MARGIN = 0.75  # for a count that no context size explains


def require_own_verdict(reply: str, fields: dict[str, Any], keys: Sequence[str], user: str) -> None:
    """Refuse a verdict that the fenced texts also give, unless the judge shows it to be its own.

    That takes words of its own beside the verdict. Where the text gives the verdict as JSON, the
    object must also be the whole reply: amid prose it may be a loose quotation.
    """
    if "\\u" not in user and not any(key in user.casefold() for key in keys):
        return
    text = _unescaped("\n".join(unfence(user).values()))
    as_json = False
    for key in keys:
        stated = re.findall(rf"{re.escape(key)}(?=([^\w.]++)([\w.+-]+))", text)
        marks = [mark for mark, value in stated if _plain(value) == _plain(fields.get(key))]
        if not marks:
            return
        as_json |= any(re.search("[\"'“”]", mark) for mark in marks)
    words = (_letters(v) for k, v in fields.items() if k not in keys and isinstance(v, str))
    letters = _letters(text)
    own = any(said not in letters for said in words)
    if not own or (as_json and not _ONE_OBJECT.fullmatch(_STRING.sub("", reply))):
        raise Unusable("echoed", f"the graded text holds the same '{keys[0]}': {reply}")


def require_whole_prompt(prompt: str, counted: int, cached: int) -> None:
    """Refuse a reply whose token count shows that the server cut the prompt without saying so."""
    at_a_limit = counted >= CONTEXT_STEP and counted % CONTEXT_STEP in (0, 2)
    if not at_a_limit and counted < SMALLEST_CUT:
        return
    # Some servers count cached tokens apart, so the judge is given the benefit of both.
    seen = (counted + cached) / (1 if at_a_limit else MARGIN)
    if seen < len(prompt.encode()) / 4 and seen < (least := len(_AT_LEAST_A_TOKEN.findall(prompt))):
        raise Unusable(
            "too_long",
            f"the server read {counted:,} tokens of a prompt of at least {least:,}, so it cut the "
            "prompt. Give it a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH).",
        )


def _plain(value: object) -> object:
    with contextlib.suppress(ValueError):
        return abs(float(str(value)))
    return _letters(str(value))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", _unescaped(text))


def _unescaped(text: str) -> str:
    """In lower case, and with JSON's escapes undone however often they were made."""
    text = text.casefold()
    for _ in range(MAX_ESCAPINGS):
        plain = _JSON_ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), text)
        if plain == text:
            break
        text = plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace").casefold()
    return text
