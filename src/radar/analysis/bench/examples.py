"""A few graded outputs, so that a reader can see what the scores stand for."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from radar.evidence import Evidence, current
from radar.report import Html, template
from radar.stats.verdicts import LIVE

# Not every output has its text, so this many are looked up to choose from.
CANDIDATES = 200


def scored(evidence: Evidence, task: str) -> Iterator[Html]:
    """A high, a low and a disputed output."""
    rows = current(evidence.gradings.filter(LIVE, task=task))
    score = pl.col("score")
    outputs = rows.group_by("output_id").agg(
        mean=score.mean().round(9), spread=score.std().round(9)
    )
    outputs = _spaced(outputs.drop_nulls("mean").sort("mean", "output_id"))
    outputs = outputs.join(evidence.texts(outputs["output_id"].to_list()), "output_id")
    for title, order in (
        ("Scored high", -pl.col("mean")),
        ("Scored low", pl.col("mean")),
        ("Disputed", -pl.col("spread").replace(0, None)),
    ):
        for chosen in (
            outputs.filter(order.is_not_null()).sort(order, "output_id").head(1).to_dicts()
        ):
            outputs = outputs.filter(pl.col("output_id") != chosen["output_id"])
            verdicts = rows.filter(output_id=chosen["output_id"]).sort("rater")
            given = [
                (j, "U" if s is None else f"{s:.3g}") for j, s in verdicts["rater", "score"].rows()
            ]
            shown = [(f"Output of {verdicts['model'][0]}", chosen["output"])]
            yield _card(title, chosen["input"], shown, given)


def compared(evidence: Evidence, task: str) -> Iterator[Html]:
    """One comparison, with all that was said of it in this order."""
    rows = evidence.comparisons.filter(LIVE, task=task).drop_nulls("winner")
    pairs = _spaced(rows).to_dicts()
    found = evidence.texts([pair[side] for pair in pairs for side in ("output_a", "output_b")])
    texts = {text["output_id"]: text for text in found.to_dicts()}
    for pair in [p for p in pairs if p["output_a"] in texts and p["output_b"] in texts][:1]:
        verdicts = rows.filter(output_a=pair["output_a"], output_b=pair["output_b"]).sort(
            "rater", "row"
        )
        shown = [(f"{s}: {pair[f'model_{s}']}", texts[pair[f"output_{s}"]]["output"]) for s in "ab"]
        asked = texts[pair["output_a"]]["input"]
        yield _card("A comparison", asked, shown, verdicts["rater", "winner"].rows())


def _spaced(rows: pl.DataFrame) -> pl.DataFrame:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), CANDIDATES)).astype(int)]


def _card(title: str, asked: str | None, outputs: object, verdicts: Sequence[object]) -> Html:
    return template(
        __package__,
        "example.html",
        title=title,
        input=asked,
        outputs=outputs,
        verdicts=verdicts[:40],
    )
