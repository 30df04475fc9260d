"""A few graded outputs, so that a reader can see what the scores stand for."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from radar.bench.graded import Graded
from radar.evidence import LIVE, Evidence

# Not every output has its text, so this many are looked up to choose from.
CANDIDATES = 200
MOST_VERDICTS = 40


def scored(graded: Graded) -> Iterator[pl.DataFrame]:
    """A high, a low and a disputed output."""
    outputs = graded.outputs.select(
        "output_id", "item", "model", pl.col("score", "spread").round(9)
    )
    outputs = _spaced(outputs.drop_nulls("score").sort("score", "item", "model"))
    outputs = outputs.join(graded.evidence.texts(outputs["output_id"].to_list()), "output_id")
    for title, order in (
        ("Scored high", -pl.col("score")),
        ("Scored low", pl.col("score")),
        ("Disputed", -pl.col("spread").replace(0, None)),
    ):
        for output in outputs.filter(order.is_not_null()).sort(order, "item", "model")["output_id"][
            :1
        ]:
            given = graded.rows.filter(LIVE, output_id=output).sort("rater")["rater", "score"]
            said = ", ".join(
                f"{judge} {score:.3g}" for judge, score in given[:MOST_VERDICTS].rows()
            )
            yield outputs.filter(output_id=output).with_columns(
                example=pl.lit(title), verdicts=pl.lit(said)
            )
            outputs = outputs.filter(pl.col("output_id") != output)


def compared(evidence: Evidence) -> Iterator[pl.DataFrame]:
    """One comparison, with all that was said of it in this order."""
    rows = evidence.comparisons.filter(LIVE).drop_nulls("winner")
    pairs = _spaced(rows)
    texts = evidence.texts([*pairs["output_a"], *pairs["output_b"]])
    second = texts.select(output_b="output_id", other_output="output")
    pairs = pairs.select("item", "model_a", "model_b", "output_a", "output_b")
    pairs = pairs.join(texts, left_on="output_a", right_on="output_id").join(second, "output_b")
    pair = pairs.sort("item", "model_a", "model_b").head(1)
    for a, b in pair["output_a", "output_b"].rows():
        given = rows.filter(output_a=a, output_b=b).sort("rater", "row")["rater", "winner"]
        yield pair.with_columns(
            example=pl.lit("A comparison"),
            model=pl.format("{} (a) against {} (b)", "model_a", "model_b"),
            verdicts=pl.lit(", ".join(f"{j} {won}" for j, won in given[:MOST_VERDICTS].rows())),
        )


def _spaced(rows: pl.DataFrame) -> pl.DataFrame:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), CANDIDATES)).astype(int)]
