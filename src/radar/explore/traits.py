"""What can be said of an output without a judge: its length, and plain traits of its text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from radar.bench.graded import Graded
from radar.bench.intervals import Ints
from radar.evidence import TEXTS, Evidence

BATCH = 20_000  # texts in memory at once: about 100 MB with their inputs
# Enough texts to know a length effect to about 0.02 points. Reading more only slows the night.
SCANNED = 30_000

_TEXT = pl.col("output")
_DECLINES = (
    r"(?i)\bI(?:['’]m| am)? (?:can ?not|can['’]t|won['’]t|will not|unable to|not able to)"
    r"(?: be able to)? (?:help(?: you)?(?: with|[.,!])|assist|provide|comply|fulfill?|answer"
    r"|do that|generate|create|write|share)|\bI (?:must|have to) (?:\w+ )?(?:decline|refuse)"
)
TRAITS = {
    # One line that starts with a dash is no list.
    "has_lists": (_TEXT.str.count_matches(r"(?m)^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+\S") > 1)
    | _TEXT.str.contains(r"(?m)^#{2,6} \S|\A# \S"),
    "has_code": _TEXT.str.contains("```", literal=True),
    # In English only. A refusal comes at the start; later, such words are a caveat.
    "refuses": _TEXT.str.head(200).str.contains(_DECLINES),
}
SCHEMA = pl.Schema(
    {"output_id": pl.Int64, "length": pl.Float64} | dict.fromkeys(TRAITS, pl.Boolean)
)

# Counts of tokens are left out: `output_tokens` is as often the length of the judge's reply.
_LENGTH = re.compile(
    r"(?i)((output|response|answer|completion|summary|n|num)[_ .-]?)?"
    r"(length|len|chars|characters|words|(word|char)[_ .-]?count)"
)


def of_scores(graded: Graded, most: int | None = None) -> pl.DataFrame:
    """A SCHEMA row for each of `graded.outputs`, in their order. What is not known is null.

    With `most`, only about that many texts are read: those of a fixed sample of whole items.
    """
    outputs = graded.outputs
    every = -(-len(outputs) // most) if most else 1
    read = outputs.filter(pl.col("item").hash(0) % every == 0)["output_id"]
    stated = [
        graded.rows.select("output_id", length=_number(name))
        for name in length_columns(graded.evidence.extras)
    ]
    return _traits(graded.evidence, outputs["output_id"], stated, read)


def of_comparisons(evidence: Evidence) -> pl.DataFrame:
    """A SCHEMA row for each compared output. Lengths may come as `length_a` and `length_b`."""
    rows = evidence.comparisons
    stems = [name[:-2] for name in evidence.extras if name.endswith("_a")]
    stated = [
        pl.concat(rows.select(output_id=f"output_{s}", length=_number(f"{stem}_{s}")) for s in "ab")
        for stem in length_columns(stems)
        if f"{stem}_b" in evidence.extras
    ]
    ids = pl.concat([rows["output_a"], rows["output_b"]]).unique().sort()
    return _traits(evidence, ids, stated, ids)


def length_columns(names: Iterable[str]) -> list[str]:
    """The names that say that their column holds an output's length."""
    return [name for name in names if _LENGTH.fullmatch(name)]


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64, strict=False)


def _traits(
    evidence: Evidence, ids: pl.Series, stated: list[pl.DataFrame], read: pl.Series
) -> pl.DataFrame:
    """Length is in characters, unless a column knows more lengths. Units are never mixed."""

    def measured(texts: pl.DataFrame) -> pl.DataFrame:
        return texts.select("output_id", length=_TEXT.str.len_chars().cast(pl.Float64), **TRAITS)

    batches = (read.slice(start, BATCH).to_list() for start in range(0, len(read), BATCH))
    found = pl.concat([measured(TEXTS.to_frame()), *(measured(evidence.texts(b)) for b in batches)])
    table = (
        ids.alias("output_id").to_frame().join(found, "output_id", "left", maintain_order="left")
    )
    length = pl.col("length")
    lengths = [table["length"]]
    for rows in stated:
        given = rows.filter(length.is_finite(), length >= 0).group_by("output_id")
        known = given.agg(length.min(), most=length.max())
        # A length that differs between an output's verdicts is that of something else.
        if (known["length"] == known["most"]).all():
            joined = table.select("output_id").join(
                known, "output_id", "left", maintain_order="left"
            )
            lengths.append(joined["length"])
    # An empty output has no logarithm, and is a failure rather than a short answer.
    best = max(lengths, key=pl.Series.count)
    return table.with_columns(best).with_columns(pl.when(length > 0).then(length))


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


def constant_columns(rows: pl.DataFrame, unit: Ints, names: Sequence[str]) -> list[str]:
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
