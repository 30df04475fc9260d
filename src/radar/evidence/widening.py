"""From narrow verdicts to rows that say all about their judge and their outputs."""

from collections.abc import Mapping

import polars as pl

from radar.evidence.columns import (
    COMPARISONS,
    EXTRA,
    GRADINGS,
    JUDGED,
    SHARE_A,
    lab_of,
    plain_id,
    same_model,
    spellings,
)
from radar.models import Model

_JUDGE = ("judge", "judge_version", "judge_mode", "judge_lab", "rater")
# What the analyses add to a frame of outputs, beside the users' own columns.
_DERIVED = ("spread", "judged", "live", "calibrated")


def public_name(extra: str) -> str:
    """What a user's column is called in the frames, where radar's own names come first."""
    return f"extra_{extra}" if extra in {*GRADINGS, *COMPARISONS, *_DERIVED} else extra


def no_rows(schema: pl.Schema, extras: Mapping[str, pl.DataType]) -> pl.DataFrame:
    return pl.DataFrame(schema={**schema, **{public_name(n): kind for n, kind in extras.items()}})


def described(outputs: pl.DataFrame, models: Mapping[str, Model]) -> pl.DataFrame:
    """Outputs with one spelling of each id and model, and with their model's lab."""
    named = outputs.select("model", "model_lab").unique()
    usual = pl.col("model").replace(spellings(outputs["model"]))
    lab = pl.coalesce(pl.col("model_lab").str.to_lowercase(), lab_of("model", models))
    named = named.with_columns(usual=usual, lab=lab).with_row_index("model_id")
    return outputs.join(
        named, ["model", "model_lab"], nulls_equal=True, maintain_order="left"
    ).with_columns(plain_id(pl.col("item")), model="usual", model_lab="lab")


def widened(
    rows: pl.DataFrame,
    judges: pl.DataFrame,
    outputs: pl.DataFrame,
    extras: Mapping[str, pl.DataType],
    schema: pl.Schema,
) -> pl.DataFrame:
    """`rows` with the columns of `schema`, then the extras. The other frames are sorted by id."""
    if rows.is_empty():
        return no_rows(schema, extras)
    judge = judges["judge_id"].search_sorted(rows["judge_id"])
    rows = rows.with_columns(_taken(judges.select(_JUDGE), judge))
    sides = {"": "output_id"} if "output_id" in rows else {"_a": "output_a", "_b": "output_b"}
    places = {side: outputs["output_id"].search_sorted(rows[ids]) for side, ids in sides.items()}
    for side, at in places.items():
        names = {"model": f"model{side}", "model_lab": f"model{side}_lab"}
        own = _own(judges, judge, outputs, at).alias(f"own{side}")
        rows = rows.with_columns(*_taken(outputs.select(names.keys()).rename(names), at), own)
    rows = rows.with_columns(_taken(outputs.select("task", "item"), at))
    clusters = outputs.select(cluster=pl.coalesce("cluster", "item"))
    given = outputs["cluster"].count()
    rows = rows.with_columns(_taken(clusters, at) if given else pl.col("item").alias("cluster"))
    if "winner" in rows:
        rows = rows.with_columns(SHARE_A)
    own_columns = (
        _extra(rows, outputs, list(places.values()), name, kind).alias(public_name(name))
        for name, kind in extras.items()
    )
    return rows.select(pl.col(n).cast(kind) for n, kind in schema.items()).with_columns(own_columns)


def _taken(facts: pl.DataFrame, at: pl.Series) -> list[pl.Expr | pl.Series]:
    """The rows of `facts` at these places. A column of one value takes no memory as a literal."""
    return [
        pl.lit(column[0], column.dtype).alias(column.name)
        if len(column) and column.eq_missing(column.head(1)).all()
        else column.gather(at)
        for column in facts
    ]


def _own(judges: pl.DataFrame, judge: pl.Series, outputs: pl.DataFrame, at: pl.Series) -> pl.Series:
    """Whether each judge wrote its output. Names are compared once a pair, not once a row."""
    models = outputs.select("model_id", "model").unique("model_id").sort("model_id")["model"]
    pairs = judge.cast(pl.Int64) * len(models) + outputs["model_id"].gather(at)
    met = pairs.unique()
    names = judges[met // len(models)].with_columns(models.gather(met % len(models)))
    own = names.select(same_model(pl.col("model"), pl.col("judge"), pl.col("judge_model")))
    return pairs.is_in(met.filter(own.to_series()).implode())


def _extra(
    rows: pl.DataFrame, outputs: pl.DataFrame, places: list[pl.Series], name: str, kind: pl.DataType
) -> pl.Series:
    """A verdict's own value, or else its output's: what a table of outputs or its verdicts give."""

    def column(frame: pl.DataFrame) -> pl.Series:
        given = pl.col(EXTRA + name) if EXTRA + name in frame else pl.lit(None)
        return frame.with_columns(_value=given.cast(kind))["_value"]

    first, *second = (column(outputs).gather(at) for at in places)
    listed = pl.select(pl.when(first == second[0]).then(first)).to_series() if second else first
    values = column(rows).fill_null(listed)
    if second or values.null_count() in (0, len(values)):
        return values
    # An empty cell of a judge's file stays empty. A label, or a file without the column, is filled.
    value = pl.col("_value")
    speaks = value.is_not_null() | (JUDGED & value.is_not_null().any().over("source"))
    rows = rows.select("output_id", "source", "judge_mode", values).with_columns(speaks=speaks)
    said = rows.filter("speaks").select("output_id", value).unique()
    agreed = said.unique("output_id", keep="none")
    found = rows.select("output_id").join(agreed, "output_id", "left", maintain_order="left")
    return values.fill_null(found["_value"])
