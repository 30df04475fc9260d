"""Where judges disagree: the scan of columns and traits, length bias, and what is found.

Each task is scanned on its own. `settle` then counts all that the report tried.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from radar.bench.fit import term
from radar.bench.graded import Graded
from radar.bench.intervals import LEVEL, Floats, Ints, dense, holm, representatives
from radar.explore import scan, traits
from radar.explore.scan import MIN_CLUSTERS, Measurement
from radar.explore.traits import length_columns
from radar.outcome import listing, task_name
from radar.result import floats, stack

# Sizes that matter, in points of a 1-10 scale. A true half point must pass nearly always.
MATTERS = 0.3
MATTERS_IN_WINS = 0.05
PER_COLUMN = 2  # sentences, so that one column does not crowd out the others
HIDDEN_TASTE = "Without people's labels, a taste for length that all the judges share stays hidden."
UNSCANNED = f"It takes {MIN_CLUSTERS} independent items or clusters to scan columns and length."
ACROSS_ITEMS = "Few items have two outputs to compare, so this is measured across items."

_TEST = {
    "judge": pl.String,
    "against": pl.String,
    # score, or spread (of the panel's scores); for comparisons, agreement or wins
    "measure": pl.String,
    **floats("estimate", "low", "high", "p", "p_adjusted"),
    "outputs": pl.Int64,
    "found": pl.Boolean,
    "sentence": pl.String,
    "note": pl.String,
}
_SLICE = {"column": pl.String, "value": pl.String, "least": pl.Float64, "most": pl.Float64}
SCHEMAS = {
    "disagreements": pl.Schema({"task": pl.String} | _SLICE | _TEST),
    "length": pl.Schema({"task": pl.String} | _TEST),
}
_TRAITS = {"has_lists": "lists or headings", "has_code": "code", "refuses": "a refusal"}


def of_scores(graded: Graded, about: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """One task's tests, for `settle`. `about` is `traits.of_scores(graded)`."""
    v, scale = graded.fit.verdicts, graded.task.scale
    one = representatives(v.output)
    item, cluster = v.item[one], v.cluster[one]
    peers, people, spread = _readings(graded)
    if (peers or people) and cluster.max() + 1 < MIN_CLUSTERS:
        return unscanned(graded.name)
    given = graded.repeats()
    names = traits.constant_columns(
        given, dense(given["output_id"].to_numpy()), graded.evidence.extras
    )
    names += about.drop("output_id", *graded.outputs.columns, strict=False).columns
    cuts = traits.cuts(traits.described(graded, about), names)
    slices = scan.over_slices([*peers, *people, *spread], cuts, cluster)

    doublings = about["length"].log(2).to_numpy()
    slopes = []
    for judge in (*v.judges, None) if about["length"].count() else ():
        tries = [
            (reading, block, note)
            for reading in (*people, *peers)
            if reading.judge == judge
            for block, note in ((item, None), (np.zeros_like(item), ACROSS_ITEMS))
        ]
        for reading, block, note in tries:
            if (row := scan.along(reading, doublings, block, cluster))["p"].count():
                slopes.append(row.with_columns(remark=pl.lit(note, pl.String)))
                break
    unit = "percentage points" if scale.binary else "points"
    return worded(graded.name, slices, slopes, scale.points(MATTERS), unit)


def _readings(graded: Graded) -> tuple[list[Measurement], list[Measurement], list[Measurement]]:
    """Judges against their peers; judges and the panel against people; the panel's spread."""
    fit, v, outputs, human = graded.fit, graded.fit.verdicts, graded.outputs, graded.human
    # Strictness and family ties are removed. The fit's stretch is not: it would absorb a slice.
    effects = fit.effects.copy()
    effects[term("slope", v).start :] = 0
    score = (v.score - fit.exposure @ effects)[v.live]
    judge, output, raw = v.judge[v.live], v.output[v.live], v.score[v.live]
    peers = list(scan.by_judge(v.judges, judge, output, score, "peers", "score"))

    label = pl.col("score")
    blurs = graded.labels.group_by("output_id").agg(blur=label.var() / pl.len())
    ids = outputs.select("output_id")
    blur = ids.join(blurs, "output_id", "left", maintain_order="left")["blur"].to_numpy()

    def labelled(name: str | None, unit: Ints, said: Floats) -> Measurement:
        at = np.isfinite(human[unit] + said)
        return Measurement(
            name, "people", "score", unit[at], said[at], human[unit[at]], blur[unit[at]]
        )

    people = []
    if len(blurs):
        people = [labelled(n, output[judge == j], raw[judge == j]) for j, n in enumerate(v.judges)]
        people.append(labelled(None, np.arange(len(outputs)), outputs["score"].to_numpy()))

    # Dividing by c4 keeps the standard deviation of two scores level with that of ten.
    split = np.flatnonzero(outputs["judged"].to_numpy() > 1)
    n = np.arange(2, len(v.judges) + 2)
    c4 = np.sqrt(2 / (n - 1)) * special.poch((n - 1) / 2, 0.5)
    spread = outputs["spread"].to_numpy()[split] / c4[outputs["judged"].to_numpy()[split] - 2]
    panel = [Measurement(None, "peers", "spread", split, spread, sign=1)] if len(split) else []
    return peers, [reading for reading in people if len(reading.unit)], panel


def unscanned(task: str) -> dict[str, pl.DataFrame]:
    """The frames of a task that is too small: nothing found must not read as nothing there."""
    row = pl.DataFrame([{"task": task, "found": False, "note": UNSCANNED}])
    return {"length": stack(SCHEMAS["length"], [row])}


def worded(
    task: str, slices: pl.DataFrame, slopes: Sequence[pl.DataFrame], matters: float, unit: str
) -> dict[str, pl.DataFrame]:
    """The scan's rows as SCHEMAS, with a sentence on each that needs only `settle`'s consent."""

    def finish(table: pl.DataFrame, *keys: str) -> pl.DataFrame:
        table = scan.without_echoes(table, *keys).with_columns(task=pl.lit(task))
        estimate = pl.col("estimate")
        eligible = (estimate.abs() >= matters) & (estimate * pl.col("sign") >= 0)
        eligible &= pl.col("note").is_null() & (pl.col("p") < LEVEL)
        rows = table.with_columns(eligible=eligible).iter_rows(named=True)
        sentences = [_sentence(row, unit) if row["eligible"] else None for row in rows]
        return table.with_columns(
            sentence=pl.Series(sentences, dtype=pl.String),
            note=pl.when(pl.col("p") < LEVEL).then("note"),
        )

    parts: dict[str, list[pl.DataFrame]] = {name: [] for name in SCHEMAS}
    if len(slices):
        parts["disagreements"].append(finish(slices, "column", "value"))
    if slopes:
        table = finish(pl.concat(slopes))
        parts["length"].append(table.with_columns(note=pl.coalesce("note", "remark")))
        if table["judge"].null_count() == 0:
            row = {"task": task, "against": "people", "note": HIDDEN_TASTE}
            parts["length"].append(pl.DataFrame([row]))
    return {name: stack(SCHEMAS[name], found) for name, found in parts.items()}


def _sentence(row: Mapping[str, Any], unit: str) -> str:
    factor, digits = (1, 2) if unit == "points" else (100, 0)
    low, size, high = sorted(abs(row[key]) * factor for key in ("low", "estimate", "high"))
    amount = f"{size:.{digits}f} {unit}"
    interval = f"(95% interval {low:.{digits}f} to {high:.{digits}f})"
    who, up = row["judge"] or "the panel", row["estimate"] > 0
    others = "the other judge" if row["one_of_two"] else "its peers"
    reference = "people" if row["against"] == "people" else others
    if "column" not in row:
        gain = "more" if up else "less"
        what = f"twice the length goes with {who} giving {amount} {gain} than {reference}"
        if row["measure"] == "wins":
            what += " in its share of the win"
        elif not row["remark"]:
            what += " on the same item"
    elif row["measure"] == "spread":
        what = f"{_subject(row)} goes with a panel that splits more: by {amount}"
    elif row["measure"] == "score":
        way = "higher" if up else "lower"
        what = f"{_subject(row)} goes with {who} scoring {amount} {way} than elsewhere"
        what += f", measured against {reference}"
    else:
        way = "more" if up else "less"
        what = f"{_subject(row)} goes with {who} agreeing with {reference} {amount} {way} than "
        what += "elsewhere, beyond the change in the other judges" if row["peers"] else "elsewhere"
    doubt = " Of two judges, either may be the odd one." if row["one_of_two"] else ""
    return (
        f"On {'this task' if row['task'] == 'default' else row['task']}, {what} {interval}.{doubt}"
    )


def _subject(row: Mapping[str, Any]) -> str:
    column, value = row["column"], row["value"]
    if column in _TRAITS and value in ("true", "false"):
        return f"text {'with' if value == 'true' else 'without'} {_TRAITS[column]}"
    if row.get("least") is not None:
        return f"{column} of {row['least']:,.6g} to {row['most']:,.6g} (its {value})"
    return f"{column} = {value}"


def settle(disagreements: pl.DataFrame, length: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The frames of all tasks, with Holm's adjustment over both and `found` decided."""
    adjusted = holm(pl.concat([disagreements["p"], length["p"]]).to_numpy())
    found = ((pl.col("p_adjusted") < LEVEL) & pl.col("sentence").is_not_null()).fill_null(False)
    tables = disagreements, length
    return {
        name: table.with_columns(p_adjusted=pl.Series(p, nan_to_null=True)).with_columns(
            found=found, sentence=pl.when(found).then("sentence")
        )
        for name, table, p in zip(
            SCHEMAS, tables, np.split(adjusted, [len(tables[0])]), strict=True
        )
    }


def findings(disagreements: pl.DataFrame, length: pl.DataFrame) -> list[str]:
    """The sentences of what was found, the surest first, with none that repeats another."""
    c, column = pl.col, ["task", "column"]
    slopes = length.with_columns(column=pl.lit("length"))
    rows = pl.concat([slopes, disagreements], how="diagonal").filter("found")
    lengths = dict.fromkeys(length_columns(rows["column"].unique()), "length")
    rows = rows.with_columns(c("column").replace(lengths))
    panel, people = c("judge").is_null(), c("against") == "people"
    kept = (
        # What the whole panel does against people is said once, and not again of each judge.
        rows.filter(~people | panel | ~(panel & people).any().over(column))
        # A split is no news where a judge is known to part from the others.
        .filter(people | ~panel | panel.all().over(column))
        .sort(c("value").is_not_null(), ~people, "p", "outputs", "sentence")
        .unique([*column, "judge"], keep="first", maintain_order=True)
        # Two judges mirror each other.
        .filter(c("estimate").abs().round(8).is_first_distinct().over(column))
    )
    kept = kept.sort("p", "sentence").filter(pl.int_range(pl.len()).over(column) < PER_COLUMN)
    small = listing(map(task_name, length.filter(note=UNSCANNED)["task"].unique().sort()))
    skipped = [f"Why judges disagree on {small} was not looked into. {UNSCANNED}"] if small else []
    return [*kept["sentence"], *skipped]
