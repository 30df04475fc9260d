"""Which columns describe an output, and how each is cut into slices."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from radar.bench.graded import Graded
from radar.bench.intervals import Ints
from radar.explore.traits import length_columns

MAX_VALUES = 50
FEW_NUMBERS = 10  # a numeric column with more values than this is cut into thirds
MAX_CHARACTERS = 80  # longer values are free text
THIRDS = ("lowest third", "middle third", "highest third")

_ID = re.compile(r"(?i:(.*[_ .-])?(id|uid|uuid|idx|index|seed|hash|row|key))|.*[a-z]I[dD]")
# Where no output has two verdicts, only its name can show that a column belongs to the verdict.
_OF_A_VERDICT = re.compile(
    r"(?i)score|rating|verdict|winner|prefer|judge|cost|price|latency|duration|seconds|time"
    r"|tokens|confidence|logprob|reason"
)


@dataclass(frozen=True)
class Cut:
    """A column's slices: `table` has their `value`, and for thirds their `least` and `most`.

    `code` is each unit's row in `table`, or the number of rows if it is in no slice.
    """

    column: str
    table: pl.DataFrame
    code: Ints


def described(graded: Graded, traits: pl.DataFrame) -> pl.DataFrame:
    """`graded.outputs` with their traits. A column of the user's keeps its name."""
    return graded.outputs.hstack(traits.drop(graded.outputs.columns, strict=False))


def steady(rows: pl.DataFrame, unit: Ints, names: Sequence[str]) -> list[str]:
    """The columns that belong to the `unit` of each row, and not to its verdict as a cost does."""
    kept = []
    for name in names:
        known = rows[name].is_not_null().to_numpy()
        value, units = rows[name].hash().to_numpy()[known], unit[known]
        one = np.zeros(unit.max() + 1, dtype=value.dtype)
        one[units] = value
        repeats = len(units) - np.count_nonzero(np.bincount(units))
        # One verdict in a hundred may differ: a slip, or a corrected file.
        same = (value != one[units]).sum() <= repeats / 100
        if same and (repeats > len(units) / 20 or not _OF_A_VERDICT.search(name)):
            kept.append(name)
    return kept


def cuts(units: pl.DataFrame, names: Sequence[str]) -> Iterator[Cut]:
    """The slices of each column that is neither an id nor free text, and no copy of `length`."""
    for name in dict.fromkeys(names):
        values = _typed(units[name])
        stated = (_typed(units[other]) for other in length_columns(names) if other != name)
        if name == "length" and any(values.equals(other) for other in stated):
            continue
        distinct = values.drop_nulls().n_unique()
        if values.dtype.is_numeric() and distinct > FEW_NUMBERS:
            counts = (values.count(), units["item"].filter(values.is_not_null()).n_unique())
            serial = distinct in counts and (values == values.round()).all()
            if length_columns([name]) or not (serial or _ID.fullmatch(name)):
                yield cut(units[name])
        elif distinct > 1 and not values.dtype.is_nested():
            found = cut(units[name])
            short = found.table["value"].str.len_chars().to_numpy().mean() <= MAX_CHARACTERS
            if short and (found.code < len(found.table)).sum() >= 0.9 * values.count():
                yield found


def cut(column: pl.Series, most: int = MAX_VALUES) -> Cut:
    """Thirds of a numeric column with many values; otherwise its `most` commonest values."""
    values = _typed(column)
    if values.dtype.is_numeric() and values.drop_nulls().n_unique() > FEW_NUMBERS:
        numbers = values.to_numpy()
        edges = np.nanquantile(numbers, [1 / 3, 2 / 3], method="lower")
        third = np.where(np.isnan(numbers), 3, np.searchsorted(edges, numbers))
        filled = [k for k in range(3) if (third == k).any()]
        # Where ties leave a third empty, the others are no thirds.
        names = THIRDS if len(filled) == 3 else ("lower values", "higher values")
        table = pl.DataFrame(
            {
                "value": names[: len(filled)],
                "least": [numbers[third == k].min() for k in filled],
                "most": [numbers[third == k].max() for k in filled],
            }
        )
        return Cut(column.name, table, np.searchsorted(filled, third))
    text = column.cast(pl.String).alias("value")
    counts = text.drop_nulls().value_counts().sort("count", "value", descending=[True, False])
    table = counts.head(most).select("value").sort("value")
    code = text.cast(pl.Enum(table["value"]), strict=False).to_physical().cast(pl.Int64)
    return Cut(column.name, table, code.fill_null(len(table)).to_numpy())


def _typed(column: pl.Series) -> pl.Series:
    """As finite numbers, if every value is a number."""
    if column.dtype == pl.String or column.dtype.is_numeric():
        if column.drop_nulls().head(100).cast(pl.Float64, strict=False).has_nulls():
            return column
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.count() == column.count():
            return numbers.set(~numbers.is_finite().fill_null(False), None)
    return column
