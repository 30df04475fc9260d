"""What a new version of a file changes. Rows are compared by hashes of what they say."""

import json
from collections.abc import Mapping, Sequence

import polars as pl

from radar.evidence.columns import EXTRA, IDS, SIDES
from radar.evidence.outputs import FACTS, Rows, answer, of_sides, resolve

#: What describes an output without making it another.
DESCRIPTION = ("extras_id", "cluster", "model_lab")


def keyed(rows: Rows, kind: str) -> pl.DataFrame:
    """The verdicts or listed outputs of a kind, each with its `row` and two hashes.

    `place` says whose verdict it is, on which task, item, model and run. `about` is all that it
    says of its outputs.
    """
    if kind == "outputs":
        given = rows.mentions.drop_nulls("source")
        given = given.with_columns(row="output_id", label=False, speaker=0)
        return given.with_columns(
            place=of_sides([given], *IDS, "run"), about=of_sides([given], *IDS, *FACTS, "repeat")
        )
    given = rows.with_judges(kind)
    sides = [rows.of_side(given[side]) for side in SIDES[kind]]
    picked = pl.col("route") == "picked" if kind == "gradings" else pl.lit(False)
    # A label is about one text, while a judge's verdict on another text corrects the first.
    text = pl.when("label", sides[0]["text_key"].is_not_null()).then(
        of_sides(sides, "text_key", "repeat")
    )
    return given.with_columns(
        *sides[0].select("task", "run", "input_key"),
        place=pl.struct(
            "speaker", ids=of_sides(sides, *IDS, "run"), picked=picked, text=text
        ).hash(),
        about=of_sides(sides, *IDS, *FACTS, "repeat", "cluster", "model_lab"),
    )


def corrected(offered: pl.DataFrame, earlier: pl.DataFrame, versions: pl.DataFrame) -> list[int]:
    """Which of a file's sources the `offered` rows are a new version of: none, for new work.

    `earlier` are the file's stored rows, and `versions` its batches.
    """
    if earlier.is_empty():
        return []
    asked = pl.col("input_key")
    met = earlier.join(offered.select("place", now=asked).unique(), "place")
    met = met.filter((asked == pl.col("now")).fill_null(True))
    met = met.filter(pl.col("source") == pl.max("source").over("place"))
    met = met.select("source", undated=pl.col("run").is_null() & ~pl.col("label")).unique()
    undated = set(met.filter("undated")["source"])
    # Rows with no run correct only the last version that had their tasks.
    tasks = set(offered["task"].fill_null(""))
    alike = [v for v in versions.to_dicts() if tasks & set(json.loads(v["tasks"] or "[]") or tasks)]
    if not alike or alike[-1]["source"] not in undated:
        undated = set()
    elif alike[-1]["repeat"]:
        undated = {alike[-1]["source"]}
    return sorted({*met.filter(~pl.col("undated"))["source"], *undated})


def in_its_runs(held: pl.DataFrame, offered: pl.DataFrame) -> pl.DataFrame:
    """The stored rows that a version replaces. A table of labels holds all its runs."""
    runs = pl.col("run").is_in(offered["run"].unique().implode(), nulls_equal=True)
    return held if offered["label"].all() else held.filter(runs)


def verdict_print(kind: str, versions: Mapping[int, str]) -> pl.Expr:
    """Equal for a stored and an offered verdict that are the same, under equal task `versions`."""
    version = pl.col("task_id").replace_strict(versions, return_dtype=pl.String)
    detail = "route" if kind == "gradings" else "ordered"
    rest = "judge_id", "purpose", "date", "u_reason", "reason", "extras_id", detail
    return nth("about", version, answer(kind), *rest)


def graded_print(columns: Sequence[str], shown: Mapping[str, Sequence[str]]) -> pl.Expr:
    """Equal for outputs that look the same to a judge. `shown` has each task's prompt's columns."""
    own = {name.removeprefix(EXTRA).lower(): name for name in columns if name.startswith(EXTRA)}
    cells = (
        pl.when(task=task).then(pl.col(own[name.lower()]).cast(pl.String))
        for task, names in shown.items()
        for name in names
        if name.lower() in own
    )
    return nth("about", pl.concat_str(pl.lit(""), *cells, separator="\0", ignore_nulls=True))


def beyond(stored: Rows, export: Rows, kind: str, own: pl.Series) -> pl.Series:
    """The rows of an export that the store lacks, but for what its `own` sources brought."""
    stored = resolve(stored)
    if kind == "outputs":
        known = stored.mentions.filter(pl.col("source").is_in(own.implode()).ne_missing(True))
        listed = export.mentions.drop_nulls("source")
        return listed.join(known, [*IDS, "run", "text_key"], "anti", nulls_equal=True)["output_id"]
    known = stored.with_judges(kind).filter(~pl.col("source").is_in(own.implode()))
    offered = export.with_judges(kind)

    def prints(rows: Rows, verdicts: pl.DataFrame, *columns: str) -> pl.Series:
        about = of_sides([rows.of_side(verdicts[side]) for side in SIDES[kind]], *columns)
        return verdicts.select(nth(about, "speaker", "purpose", "date", answer(kind))).to_series()

    has_text = export.of_side(offered[SIDES[kind][0]])["text_key"].is_not_null()
    parts = (offered.filter(has_text), (*IDS, "text_key")), (offered.filter(~has_text), IDS)
    return pl.concat(
        part["row"].filter(~prints(export, part, *on).is_in(prints(stored, known, *on).implode()))
        for part, on in parts
    )


def nth(*same: str | pl.Expr) -> pl.Expr:
    """Equal for the first rows of two frames that are the `same`, for the second, and so on."""
    alike = pl.struct(*same).hash().alias("alike")
    return pl.struct(alike, pl.int_range(pl.len()).over(alike).alias("nth")).hash().alias("print")
