"""Other tools' files as radar's rows, and what the adapters for them share.

An adapter is a module with the name of its `TOOL`, `matches(first_record)` and `samples(records)`.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from radar.evidence.columns import EXTRA
from radar.hashing import digest

Json = dict[str, Any]
#: An output's columns, and those of each verdict on it.
Sample = tuple[Json, list[Json]]


def own_columns(fields: Mapping[str, Any] | None, *used: str) -> Json:
    """A record's other fields, marked so that none is taken for one of radar's columns."""
    return {EXTRA + key: value for key, value in (fields or {}).items() if key not in used}


def item_of(text: str) -> str:
    """An id for a question that has none: the same in every file, whatever its order."""
    words = " ".join(unicodedata.normalize("NFC", text).split())
    return f"{words[:30].strip()} #{digest(words)[:8]}".strip()


def spelled(settings: Mapping[str, Any]) -> str:
    """Settings as they stand in a model's name. A long value is known by its hash."""
    short = {k: v if len(str(v)) <= 24 else digest(v)[:6] for k, v in sorted(settings.items())}
    return ", ".join(f"{key}={whole(value)}" for key, value in short.items())


def whole(value: Any) -> Any:
    """7.0 as 7, as one writer of JSON gives it and another does not."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def numbered(names: Iterable[str]) -> list[str]:
    """The second `x` is `x #2`."""
    seen, result = Counter[str](), []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return result
