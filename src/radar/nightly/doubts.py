"""Why a file should not be graded with no one watching."""

import re
from collections.abc import Iterator, Mapping, Set
from pathlib import Path

import polars as pl

from radar.evidence.columns import EXTRA
from radar.evidence.tasks import Task
from radar.outcome import Doubt, count, listing
from radar.read.reading import read_outputs

_QUESTION = re.compile(r"(user_?)?(prompt|question|query|instruction)s?", re.IGNORECASE)
# Such a column is filled just where a model gave nothing, and that is a result to grade.
_FAILURE = re.compile(r"error|exception|fail|status|reason|refus", re.IGNORECASE)


def doubts(path: Path, tasks: Mapping[str, Task], asked: Set[str]) -> list[str]:
    """A sentence for each. `asked` are the tasks whose latest outputs came with an input."""
    rows, notes = read_outputs(path)
    found = [*(note for note in notes if isinstance(note, Doubt)), *_missing(rows, tasks, asked)]
    if path.suffix.lower() in (".csv", ".tsv") and not _ends_whole(path):
        found.append("Its last line has no line break, so it may have been cut short.")
    return found


def _missing(rows: pl.DataFrame, tasks: Mapping[str, Task], asked: Set[str]) -> Iterator[str]:
    """Texts that a judge should see, and that are absent or under another name."""
    named = set(tasks) if rows["task"].has_nulls() else set(rows["task"]) & set(tasks)
    shown = {column.lower() for name in named for column in tasks[name].columns}
    extras = [c.removeprefix(EXTRA) for c in rows.columns if c.startswith(EXTRA)]
    unseen = [name for name in extras if name.lower() not in shown and not _FAILURE.search(name)]
    for text in ("output", "input"):
        blank = rows[text].fill_null("") == ""
        if not blank.any():
            continue
        lacking = f"It has no {text} in {count(int(blank.sum()), 'row')}"
        if blank.all():
            instead = [name for name in unseen if text == "input" and _QUESTION.fullmatch(name)]
        else:
            instead = [n for n in unseen if (rows[EXTRA + n].is_not_null() == blank).all()]
        if instead:
            yield f"{lacking}, where it has {listing(instead)}: rename that to {text}."
        elif text == "output" and blank.mean() >= 0.5:  # type: ignore[operator]
            yield f"{lacking} of {len(rows):,}."
        elif text == "input" and blank.all() and named & asked:
            yield f"{lacking}, though the last outputs of {listing(sorted(named & asked))} had one."


def _ends_whole(path: Path) -> bool:
    """Only a line break or a closing quote shows that a table's last cell is all there."""
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - 4, 0))
        return stream.read().rstrip(b"\0").endswith((b"\n", b"\r", b'"'))
