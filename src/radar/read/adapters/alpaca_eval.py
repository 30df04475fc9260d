"""AlpacaEval's `annotations.json`. Its judge sees the two outputs in a shuffled order."""

from collections.abc import Iterable, Iterator
from typing import Any

from radar.read.adapters import Json, Sample, item_of, own_columns

TOOL = "AlpacaEval"
_COLUMNS = {
    "instruction": "input",
    "annotator": "judge",
    "generator_1": "model_a",
    "generator_2": "model_b",
    "output_1": "output_a",
    "output_2": "output_b",
}


def matches(record: Json) -> bool:
    return {"instruction", "output_1", "output_2", "preference"} <= record.keys()


def samples(records: Iterable[Json]) -> Iterator[Sample]:
    for record in records:
        row = {name: record[field] for field, name in _COLUMNS.items() if field in record}
        if record.get("input"):
            row["input"] += f"\n\n{record['input']}"
        row |= own_columns(record, *_COLUMNS, "input", "preference", "raw_completion")
        reply = record.get("raw_completion")
        verdict = {
            "share_a": _share(record.get("preference")),
            "ordered": False,
            "reason": reply if isinstance(reply, str) else None,
        }
        yield row | {"item": item_of(row["input"])}, [verdict]


def _share(preference: Any) -> float | None:
    """1 prefers the first output and 2 the second, with probabilities between. 0 is a draw."""
    value = -1.0 if preference is None else float(preference)
    if value == 0:
        return 0.5
    return 2 - value if 1 <= value <= 2 else None
