"""The report's sections on judges, each a function from the result to blocks."""

from collections.abc import Iterator

import polars as pl

from radar import report
from radar.analysis.bench import charts
from radar.analysis.bench.findings import CONCERNS, figure
from radar.analysis.bench.layout import MOST_CHARTS, MOST_ROWS, detail, notes, section, span
from radar.analysis.bench.result import Bench
from radar.analysis.bench.standings import shown
from radar.outcome import listing
from radar.report import Html, percent
from radar.tasks import Scale


def _by_task(result: Bench, rows: pl.DataFrame) -> Iterator[tuple[str, Scale, pl.DataFrame]]:
    for (task,), part in list(rows.group_by("task", maintain_order=True))[:MOST_CHARTS]:
        yield task, result.evidence.tasks[task].scale, part


def _extremes(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that are furthest from zero, highest first."""
    value = pl.col("value")
    return rows.sort(-value.abs(), "name").head(MOST_ROWS).sort(-value, "name")


@section
def trust(result: Bench) -> Iterator[object]:
    """One line a judge, with all that speaks against it."""
    every = pl.concat(
        t["task", "judge", "judged", "undetermined"] for t in (result.judges, result.position)
    )
    several = every["task"].n_unique() > 1
    tags: dict[str, list[Html]] = {}
    for (judge, kind, serious), rows in result.concerns.group_by(
        "judge", "kind", "serious", maintain_order=True
    ):
        label, _, unit = CONCERNS[kind]
        unit = unit.removesuffix(", taken out")
        cases = [
            unit.format(figure(result, task, kind, value)) + f" on {task}" * several
            for task, value in rows["task", "value"].rows()
        ]
        tag, said = Html('<span class="tag {}">{}</span> {}'), listing(cases, 4)
        if kind == "twin":
            twins = result.judges.filter(judge=judge)["twin"].drop_nulls().unique().sort()
            said = f"of {listing(twins, 3)}"
        tags.setdefault(judge, []).append(tag.format("bad" if serious else "warn", label, said))
    doubted = set(result.concerns.filter("serious")["judge"])
    totals = every.group_by("judge").agg(pl.col("judged", "undetermined").sum()).rows()
    yield detail(
        None,
        [
            {
                "Judge": judge,
                "Found": Html("<br>").join(tags.get(judge, ["nothing"])),
                "Judged": judged,
                "U": undetermined,
            }
            for judge, judged, undetermined in sorted(
                totals, key=lambda row: (row[0] not in doubted, row[0] not in tags, row[0])
            )
        ],
    )


@section
def offsets(result: Bench) -> Iterator[object]:
    known = result.offsets.drop_nulls("offset").with_columns(
        name="judge", value="offset", beside="tilt"
    )
    for task, scale, rows in _by_task(result, known):
        axis, marks = "← strict · lenient →", ("offset", "plain tilt")
        yield charts.intervals(_extremes(rows), task, axis, marks, rule=0, rate=scale.binary)
    yield detail(
        "The offsets as a table",
        [
            {
                "Task": row["task"],
                "Judge": row["judge"],
                "Offset": shown(
                    row["offset"], scale := result.evidence.tasks[row["task"]].scale, signed=True
                ),
                "95% interval": span(row, scale),
                "Plain tilt": shown(row["tilt"], scale, signed=True),
                "Shared items": row["shared_items"],
            }
            for row in result.offsets.to_dicts()
        ],
    )
    yield from notes(result.offsets, "judge")


@section
def preference(result: Bench) -> Iterator[object]:
    who = pl.col("judge").fill_null("all judges")
    whose = pl.col("kind").replace({"self": "own model", "lab": "own lab"})
    for table, wins in ((result.preference, False), (result.pair_preference, True)):
        rows = table.filter(pl.col("items") > 0).with_columns(
            name=who, value="estimate", beside=None
        )
        known = rows.drop_nulls("low").with_columns(whose=whose)
        for (task, kind), part in list(known.group_by("task", "whose", maintain_order=True))[
            :MOST_CHARTS
        ]:
            rate = wins or result.evidence.tasks[task].scale.binary
            pooled = pl.col("judge").is_null()
            part = pl.concat([part.filter(pooled), _extremes(part.filter(~pooled))])
            axis = f"extra {'win rate' if wins else 'score'} for its {kind}"
            title = f"{task}{' (head to head)' * wins}: {kind}"
            yield charts.intervals(part, title, axis, ("preference",), rule=0, rate=rate)
        yield from notes(rows.with_columns(name=pl.format("{} ({})", who, whose)), "name")


@section
def agreement(result: Bench) -> Iterator[object]:
    yield detail(
        None,
        [
            {
                "Task": row["task"],
                "Alpha, judges": row["alpha"],
                "Alpha, people": row["human_alpha"],
                "Panel with people": row["people"],
            }
            for row in result.agreement.filter(
                pl.coalesce("alpha", "people").is_not_null()
            ).to_dicts()
        ],
    )
    rated = result.judges.filter(pl.coalesce("people", "peers").is_not_null())
    for task, _, rows in _by_task(result, rated):
        marks = ("with people", "with other judges")
        panel = result.agreement.filter(task=task).select(
            name=pl.lit("whole panel"), value="people"
        )
        if rows["people"].count():
            own = rows.select(name="judge", value="people", beside="peers")
            rows = pl.concat([panel, own], how="diagonal")
        else:
            rows, marks = rows.select(name="judge", value="peers", beside=None), marks[::-1]
        rows = rows.sort(-pl.col("value"), "name", nulls_last=True).tail(MOST_ROWS)
        rows = rows.with_columns(low=None, high=None)
        yield charts.intervals(rows, task, f"rank correlation {marks[0]}", marks, rule=0)
    yield detail(
        None,
        [
            {
                "Task": row["task"],
                "Judge": row["judge"],
                "Passes what people fail": percent(row["false_pass"]),
                "Fails what people pass": percent(row["false_fail"]),
                "Labelled": row["labelled"],
            }
            for row in result.judges.filter(
                pl.coalesce("false_pass", "false_fail").is_not_null()
            ).to_dicts()
        ],
    )
    yield from notes(result.agreement, "task")


@section
def swing(result: Bench) -> Iterator[object]:
    moves = result.swing.drop_nulls("raw").join(
        result.cells.filter("shown"), ["task", "model"], "semi"
    )
    rows = []
    for (task,), part in moves.sort("task", "judge", "model").group_by("task", maintain_order=True):
        row = {"Task": task}
        for label, column in (("Uncorrected", "raw"), ("Corrected", "corrected")):
            most = part.row(part[column].abs().arg_max() or 0, named=True)
            size = shown(most[column], result.evidence.tasks[task].scale, signed=True)
            row[label] = f"{size}, by {most['judge']} on {most['model']}"
        rows.append(row)
    yield detail(None, rows)


@section
def position(result: Bench) -> Iterator[object]:
    leaning = result.position.drop_nulls("lean").with_columns(
        name="judge", value="lean", beside=None
    )
    for (task,), rows in list(leaning.group_by("task", maintain_order=True))[:MOST_CHARTS]:
        axis = "decided for the first answer"
        yield charts.intervals(_extremes(rows), task, axis, ("first",), rule=0.5, rate=True)
    shares = {
        "Picks first": "first_rate",
        "Picks second": "second_rate",
        "Same in both orders": "consistent_rate",
        "Agrees with people": "people",
        "…without ties": "people_no_ties",
        "…or flips": "people_steady",
    }
    yield detail(
        None,
        [
            {"Task": row["task"], "Judge": row["judge"]}
            | {label: percent(row[column]) for label, column in shares.items()}
            for row in result.position.to_dicts()
        ],
    )
    yield from notes(result.position, "judge")


@section
def panel(result: Bench) -> Iterator[object]:
    history = result.panel_history.to_dicts()
    if history:
        now = history[-1]
        provisional = (
            " It is provisional: it went live before it was measured." * now["provisional"]
        )
        yield report.paragraph(f"The panel since {now['effective']}: {now['judges']}.{provisional}")
    yield detail(
        "The judges" if len(result.panel) > 12 else None,
        [
            {
                "Judge": row["judge"],
                "Model": row["model"],
                "Lab": row["lab"],
                "Routes served": row["routes"],
                "Seated since": row["seated"],
                "Graded": row["first"] and f"{row['first']} to {row['last']}",
                "Verdicts": row["verdicts"],
                "Version": row["version"] if history else None,
            }
            for row in result.panel.to_dicts()
        ],
    )
    if history:
        names = {"Effective": "effective", "Joined": "joined", "Left": "left", "Reason": "reason"}
        yield Html("<h3>Its history</h3>")
        yield detail(
            None, ({label: row[key] for label, key in names.items()} for row in history[::-1])
        )
    related = result.families.filter(pl.coalesce("own_judges", "sibling_judges").is_not_null())
    if len(related):
        own = pl.col("own_judges") + " (itself)"
        family = pl.concat_str(own, "sibling_judges", separator=", ", ignore_nulls=True)
        yield Html("<h3>Models with a judge of their own family</h3>")
        yield detail(None, related.select(Model="model", Lab="lab", Judges=family).to_dicts())
    elif len(result.families):
        unknown = result.families["lab"].has_nulls() or result.panel["lab"].has_nulls()
        hint = " Not every lab is known: give `model_lab` and `judge_lab` to check." * unknown
        yield report.paragraph(f"No model is known to have a judge of its own family.{hint}")
