"""What a grading judge is asked, and what counts as its verdict."""

import json
import math
import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from radar.errors import RadarError, nearest
from radar.evidence.columns import EXTRA, TEXT_FIELDS
from radar.evidence.tasks import Scale, Task
from radar.hashing import digest, version
from radar.llm import ReplyFormat, Unusable, fence
from radar.llm.faults import clean
from radar.models import Model

_MATERIAL = (
    "`input` is the request. Where they are given, `context` is what the writer had to work from "
    "and `reference` is a good answer. Judge by the rubric alone"
)
_GRADE = (
    f"Grade `output` against this rubric.\n\n{{rubric}}\n\n{_MATERIAL}, not by length or style "
    "unless it asks."
)
_COMPARE = (
    f"Compare `output_a` with `output_b` against this rubric.\n\n{{rubric}}\n\n{_MATERIAL}, not by "
    "order, length or style unless it asks."
)
_OWN = "Judge as the user's message asks. Where it asks for another form of reply, use this one."
# A short label in a column of the team's own, such as a language, may stand inside a sentence.
_PLAIN = re.compile(r"[\w .,-]{0,40}")
_REASON = {"type": "string", "description": "one or two sentences, written before the verdict"}
_WORDS = {"pass": 1, "yes": 1, "true": 1, "fail": 0, "no": 0, "false": 0}
_SHOWN = ("role", "content", "tool_calls")
_MAY_BE_A_CHAT = re.compile(r"\s*\[\s*\{")
# These name a part of a message wherever they stand. The others are also ordinary words.
_MEDIA_ANYWHERE = {"image_url", "input_image", "input_audio", "input_file", "video_url"}
_MEDIA = {"omitted", "image", "audio", "video", "file", "document", *_MEDIA_ANYWHERE}

PAIRWISE = ReplyFormat(
    "pairwise",
    {
        "reason": _REASON,
        "winner": {"type": "string", "enum": ["a", "b", "tie"], "description": "the better output"},
    },
    verdict=("winner",),
)


def judge_version(judge: Model) -> str:
    """Changes with the model, its request settings or these prompts. A rubric is the task's."""
    formats = (PAIRWISE, score_format(Scale(1, 5)), score_format(Scale(0, 1, binary=True)))
    prompts = (_GRADE, _COMPARE, *(reply.instructions() for reply in formats))
    return version(judge.id.rsplit("/", 1)[-1], *judge.identity, *prompts)


def score_format(scale: Scale, *, higher_is_better: bool = True) -> ReplyFormat:
    ends = f"from {scale.low:g} (worst) to {scale.high:g} (best)"
    passing = "1 for a pass, 0 for a fail"
    if not higher_is_better:
        ends = f"from {scale.low:g} to {scale.high:g}, as the instructions define them"
        passing = "1 for yes, true or pass; 0 for no, false or fail"
    score: dict[str, Any] = {"type": "number", "description": ends}
    if scale.binary:
        score = {"type": "integer", "enum": [0, 1], "description": passing}
    return ReplyFormat("grading", {"reason": _REASON, "score": score}, verdict=("score",))


def reply_format(task: Task) -> ReplyFormat:
    """radar calls the top of a scale "best" only where nothing may say otherwise."""
    return score_format(task.scale, higher_is_better=not (task.lower_is_better or task.columns))


def grading(task: Task, text: Mapping[str, Any]) -> tuple[str, str]:
    """The system and user message. Neither names the model that wrote the output."""
    if task.columns:
        return _OWN, task.fill(lambda name: _shown(name, text))
    user = fence(**_given(text), output=readable(text["output"]))
    return _GRADE.format(rubric=task.rubric.strip()), user


def comparison(task: Task, a: Mapping[str, Any], b: Mapping[str, Any]) -> tuple[str, str]:
    if task.columns:
        return _OWN, task.fill(lambda name: _shown_of_pair(name, a, b))
    given, second = _given(a), _given(b)
    for name, first in list(given.items()):
        if a[name] != b[name]:
            given |= {name: None, f"{name}_a": first, f"{name}_b": second[name]}
    user = fence(**given, output_a=readable(a["output"]), output_b=readable(b["output"]))
    return _COMPARE.format(rubric=task.rubric.strip()), user


def read_score(scale: Scale, reply: Mapping[str, Any]) -> tuple[float, str | None]:
    """The score and its reason. A score off the scale is U: it is never clipped or rescaled."""
    given = reply.get("score")
    if scale.binary:
        given = _WORDS.get(str(given).strip().lower(), given)
    try:
        score = math.nan if isinstance(given, bool) else float(given)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        score = math.nan
    if not math.isfinite(score):
        raise Unusable("no_verdict", f"the score is not a number: {given!r}")
    if not scale.low <= score <= scale.high or (scale.binary and score not in (0, 1)):
        raise Unusable("out_of_scale", f"the score {score:g} is not on the scale {scale}")
    return score, _reason(reply)


def read_winner(reply: Mapping[str, Any]) -> tuple[str, str | None]:
    winner = str(reply.get("winner")).strip().lower().removeprefix("output_")
    if winner not in ("a", "b", "tie"):
        raise Unusable("no_verdict", f"the winner is not a, b or tie: {reply.get('winner')!r}")
    return winner, _reason(reply)


def require_columns(name: str, task: Task, columns: Collection[str]) -> None:
    """Refuse a prompt that names a column which is not among these, or is not stored."""
    stored = (*TEXT_FIELDS, "task", "item", "model", "cluster")
    offered = [c.removeprefix(EXTRA) for c in columns if c in stored or c.startswith(EXTRA)]
    for wanted in task.columns:
        if not _column(wanted, offered):
            raise RadarError(
                f"The prompt of the task '{name}' has {{{wanted}}}, and the outputs have no such "
                f"column. {nearest(wanted, offered)} A column that was read as the input is "
                f"{{input}}, whatever its heading. For plain braces, write \\{{{wanted}}}."
            )


def _column(wanted: str, columns: Collection[str]) -> str | None:
    """The column that a placeholder names, in any case or spacing. `{output_a}` names `output`."""
    spelled = {_label(column.removeprefix(EXTRA)): column for column in columns}
    return spelled.get(_label(wanted)) or spelled.get(re.sub("_[ab]$", "", _label(wanted)))


@cache
def _label(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def _shown(name: str, text: Mapping[str, Any], label: str | None = None) -> str:
    column = _column(name, text) or EXTRA
    value = "" if text.get(column) is None else readable(str(text[column]))
    if column not in TEXT_FIELDS and _PLAIN.fullmatch(value):
        return value
    return "\n" + fence(**{_label(label or name): value}) + "\n"


def _shown_of_pair(name: str, a: Mapping[str, Any], b: Mapping[str, Any]) -> str:
    if name.lower().endswith(("_a", "_b")):
        return _shown(name, a if name[-1] in "aA" else b)
    if (shared := _shown(name, a)) == _shown(name, b):
        return shared
    return f"{_shown(name, a, f'{name}_a')} / {_shown(name, b, f'{name}_b')}"


def _given(text: Mapping[str, Any]) -> dict[str, str | None]:
    return {name: readable(text[name] or "") or None for name in ("input", "context", "reference")}


def _reason(reply: Mapping[str, Any]) -> str | None:
    return None if reply.get("reason") is None else str(reply["reason"])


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
