"""What can be said of an output without a judge: its length, and plain traits of its text."""

import re
from collections.abc import Iterable

import polars as pl

from radar.bench.graded import Graded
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
