"""From an arranged table to typed rows that say who really judged."""

from collections.abc import Mapping

import polars as pl

from radar.errors import RadarError
from radar.evidence.columns import BARE_VERSION, LABEL
from radar.outcome import Doubt, count, listing
from radar.read import cells, winners
from radar.read.columns import Layout
from radar.u_reasons import BLANK

# Only a call that this workspace made is `llm`: any other model's verdict is `imported`.
_MODES = (
    dict.fromkeys(("llm", "model", "ai", "rules", "imported"), "imported")
    | dict.fromkeys(("human", "person", "expert"), "human")
    | dict.fromkeys(("model_labelled", "model_labeled"), "model_labelled")
    | {"simulated": "simulated"}
)
_PEOPLE_LIKE = (
    r"(?i)(^|[^a-z])(human[a-z]*|manual|annotators?|experts?|gold|crowd|mturk|workers?)([^a-z]|$)"
)
_PURPOSES = ("live", "shadow", "anchor", "evolution")


def typed(
    kind: str, rows: pl.DataFrame, labelled_as: str | None, layout: Layout
) -> tuple[pl.DataFrame, list[str]]:
    """The rows of an arranged table with their cells read, and what there is to say of them."""
    labs = pl.col("^(judge|model|model_[ab])_lab$").str.to_lowercase()
    rows = rows.with_columns(labs, date=cells.dates(rows["date"]))
    if kind != "comparisons":
        # A label sheet repeats the item in its key, where no spreadsheet turns 007 into 7.
        key = pl.col("output_key").str.splitn("/", 2).struct
        rows = rows.with_columns(
            output_key=key[0],
            item=pl.coalesce(key[1], "item"),
        )
        bare = rows.select(
            pl.all_horizontal(pl.col("model", "input", "output").is_null())
        ).to_series()
        rows = rows.with_columns(pl.col("model").fill_null("unknown"))
    if kind == "outputs":
        require(rows, "item")
        # Beside rows with inputs, a row with nothing but an id is a footer, not an empty answer.
        if bare.any() and rows["input"].count():
            names = listing(f"'{item:.30}'" for item in rows["item"].filter(bare))
            return rows.filter(~bare), [Doubt(f"Left out {names}: no input and no output.")]
        return rows, []
    if (aside := rows["purpose"].is_in(["replaced", "retracted"]).fill_null(False)).any():
        rows = rows.filter(~aside)
    rows, notes = _provenance(rows, labelled_as, layout.kinds)
    answers = ("score",) if kind == "gradings" else ("winner", "share_a")
    empty = pl.all_horizontal(pl.col(*answers, "u_reason").is_null())
    skipped = LABEL & empty
    rows = rows.with_columns(pl.col("task").fill_null("default"), skipped=skipped)
    require(rows, "item", "judge", *(("model_a", "model_b") if kind == "comparisons" else ()))
    if kind == "gradings":
        if layout.wide:
            rows = rows.with_columns(
                u_reason=pl.when(empty).then(pl.lit(BLANK)).otherwise("u_reason")
            )
        rows = _scores(rows, notes, layout.top)
    else:
        rows = winners.read(rows, layout.winners or {})
    if blank := rows["skipped"].sum():
        notes.append(f"Left out {count(int(blank), 'label')} left blank.")
        rows = rows.filter(~pl.col("skipped"))
    why = pl.when(pl.col(answers[0]).is_null()).then(pl.col("u_reason").fill_null("no_score"))
    return rows.with_columns(u_reason=why).drop("skipped", "judge_kind"), notes


def require(rows: pl.DataFrame, *columns: str) -> None:
    for name in columns:
        empty = rows[name].is_null() & ~rows.get_column("skipped", default=pl.Series([False]))
        if empty.any():
            advice = "Fill it in" if name == "item" else f"Fill it in, or pass --set {name}=NAME"
            raise RadarError(f"{name} is empty in data row {empty.arg_true()[0] + 1:,}. {advice}.")


def _provenance(
    rows: pl.DataFrame, labelled_as: str | None, kinds: Mapping[str, str]
) -> tuple[pl.DataFrame, list[str]]:
    recorded, kind = (
        cells.choice(rows[name], _MODES, "llm or human") for name in ("judge_mode", "judge_kind")
    )
    if kinds:
        modes = {judge: _MODES[said] for judge, said in kinds.items()}
        kind = rows["judge"].str.to_lowercase().replace_strict(modes, default=kind)
    unsaid = rows["judge"].filter(recorded.is_null() & kind.is_null()).unique().sort()
    people, notes = ([], []) if labelled_as else _people_among(unsaid)
    if labelled_as == "human" and (kind.is_not_null() & (kind != "human")).any():
        raise RadarError("its judge_kind says that models gave some rows. Leave out --as human.")
    mode = pl.coalesce(
        # What radar itself recorded stands, whatever the option says.
        recorded,
        pl.lit(
            labelled_as and {"human": "human", "model": "model_labelled"}[labelled_as], pl.String
        ),
        kind,
        pl.when(pl.col("judge").is_in(people)).then(pl.lit("human")).otherwise(pl.lit("imported")),
    )
    rows = rows.with_columns(judge_mode=mode)
    version = pl.col("judge_mode")
    if rows["judge_version"].count():
        # An export's version ends in its rubric's, which is the task's affair here.
        rubric = "+" + pl.col("task_version").fill_null("").str.strip_prefix("v")
        given = BARE_VERSION.str.strip_suffix(rubric).replace("", None)
        version = (
            pl.when(pl.col("judge_mode") == "simulated")
            .then(given.fill_null("simulated"))
            .otherwise(pl.concat_str("judge_mode", given, separator=":", ignore_nulls=True))
        )
    # In another tool's file, `purpose` may mean anything.
    purpose = pl.col("purpose").str.to_lowercase()
    rows = rows.with_columns(
        judge_version=version,
        purpose=pl.when(purpose.is_in(_PURPOSES)).then(purpose).otherwise(pl.lit("live")),
    )
    return rows, notes


def _people_among(judges: pl.Series) -> tuple[list[str], list[str]]:
    """The judges whose names say that they are people, and notes on those that only may be."""
    sure = judges.str.contains(r"(?i)^humans?[-_ ]?\d*$")
    words = judges.str.replace_all("([a-z])([A-Z])", "$1 $2")
    people, maybe = judges.filter(sure), judges.filter(~sure & words.str.contains(_PEOPLE_LIKE))
    notes = [f"Took the rows of {listing(people)} for people's, by name."] if len(people) else []
    if len(maybe):
        advice = (
            f"For people's labels pass --set '{maybe[0]}=human', or else --set '{maybe[0]}=llm'."
        )
        notes.append(Doubt(f"Counted {listing(maybe, 4)} among the LLM judges. {advice}"))
    return people.to_list(), notes


def _scores(rows: pl.DataFrame, notes: list[str], top: float | None) -> pl.DataFrame:
    """Words such as "error" are U. What may be a score in another notation is refused."""
    route = pl.col("route").str.to_lowercase()
    drawn = route.is_in(["panel", "drawn", "picked"])
    rows = rows.with_columns(route=pl.when(drawn).then(route).otherwise(pl.lit("imported")))
    if rows["score"].dtype.is_numeric():
        return rows.with_columns(cells.numbers(rows["score"]), word=False)
    column = _without_grouping(rows["score"].cast(pl.String), top)
    read = cells.scores(column)
    unreadable = read.filter("unreadable")["cell"]
    failed = column.is_in(unreadable.implode()).fill_null(False)
    mostly = 2 * failed.sum() >= column.count()
    for cell in unreadable.filter(unreadable.str.contains(r"^[^#]*\d|^\w[+-]?$") | mostly).head(1):
        advice = "A score is a number, pass/fail, yes/no or true/false; U or nothing for none."
        raise cells.refusal(column, cell, advice)
    if len(unreadable):
        examples = listing((f"'{cell:.30}'" for cell in unreadable), 4)
        total = count(int(failed.sum()), "score")
        notes.append(Doubt(f"Counted as U: {total} that read {examples}."))
    return rows.with_columns(
        score=column.replace_strict(
            read["cell"], read["score"], default=None, return_dtype=pl.Float64
        ),
        word=column.is_in(read.filter("word")["cell"].implode()),
        u_reason=pl.when(failed).then(pl.lit("unreadable_score")).otherwise("u_reason"),
    )


def _without_grouping(column: pl.Series, top: float | None) -> pl.Series:
    """Whether 1,000 is a thousand follows from the `top` of the scale that was given."""
    distinct = column.unique(maintain_order=True)
    doubtful, separator = cells.grouped(distinct), ","
    if distinct.str.contains(r"\d,\d").any() and doubtful.is_empty():
        # Beside decimal commas, it is the point that may group thousands.
        doubtful, separator = distinct.filter(distinct.str.contains(r"^[1-9]\d?\.\d{3}$")), "."
    if len(doubtful) and top is None:
        advice = (
            f"Its '{separator}' may mark thousands or decimals. Pass --scale, as in --scale 0-10 "
            "or --scale 0-5000: it marks thousands on a scale that reaches 1000."
        )
        raise cells.refusal(column, doubtful[0], advice)
    if top is None or top < 1000:
        return column
    return column.replace(doubtful, doubtful.str.replace_all(separator, "", literal=True))
