"""The report's sections on models, each a function from the result to blocks."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from radar import report
from radar.analysis.bench import charts, examples, judge_views
from radar.analysis.bench.findings import tallies
from radar.analysis.bench.layout import MOST_CHARTS, MOST_ROWS, detail, notes, section, span
from radar.analysis.bench.result import Bench
from radar.analysis.bench.standings import Standing, shown, standings
from radar.outcome import count, listing
from radar.report import Blocks, percent
from radar.stats.board import ALL_PAIRS, band_cuts
from radar.tasks import Scale

MOST_CELLS = 2000


def opening(result: Bench) -> object:
    tables = result.cells, result.win_rates
    sizes = [
        count(sum(tallies(result)), "verdict"),
        count(len(result.panel), "judge"),
        *(count(pl.concat(t[key] for t in tables).n_unique(), key) for key in ("model", "task")),
    ]
    subtitle = f"From {result.evidence.source}: {', '.join(sizes)}."
    return report.opening(result.outcome, subtitle, result.findings)


def overview(result: Bench) -> Blocks:
    """What a result shows of itself in a notebook."""
    read = report.paragraph(" ".join(result.outcome.notes), quiet=True)
    views = heatmap, intervals, win_rates, judge_views.trust
    return Blocks(opening(result), read, *(block for v in views for block in v(result).blocks))


@section
def heatmap(result: Bench) -> Iterator[object]:
    if result.cells.is_empty():
        return
    scales = {task: result.evidence.tasks[task].scale for task in result.cells["task"]}
    cells = {
        (c["model"], c["task"]): _square(c, scales[c["task"]]) for c in result.cells.to_dicts()
    }
    # Each task's cells come best first, and the hidden ones last whatever their score.
    place = pl.int_range(pl.len()).over("task") / pl.len().over("task")
    sure = pl.col("place").filter("shown").mean().fill_null(1 + pl.col("place").mean())
    ranked = result.cells.with_columns(place=place).group_by("model").agg(sure)
    models = ranked.sort(pl.col("place").round(9), "model")["model"].to_list()

    def table(names: list[str]) -> report.Html:
        rows = [(name, [cells.get((name, task)) for task in scales]) for name in names]
        return report.template(__package__, "heatmap.html", tasks=scales.items(), rows=rows)

    most = max(MOST_CELLS // len(scales), 1)
    yield table(models[: min(MOST_ROWS, most)])
    if rest := models[MOST_ROWS:most]:
        yield report.fold(f"The next {count(len(rest), 'model')}", table(rest))
    if len(models) > most:
        yield report.paragraph(f"`--json` has the other {len(models) - most:,} models.", quiet=True)
    yield from notes(result.cells, "model")


def _square(cell: dict[str, Any], scale: Scale) -> dict[str, Any]:
    if not cell["shown"]:
        need = f"needs about {count(cell['items_needed'], 'more item')}" * bool(cell["judged"])
        text = {"text": "", "band": "not sure yet" if cell["judged"] else "no score"}
        return cell | text | {"detail": need, "style": "background: #f4f6f8; color: #5b6675"}
    share = (cell["score"] - scale.low) / (scale.high - scale.low)
    # Orange through white to blue, never so dark that the text is lost.
    hue = "217, 130, 43" if share < 0.5 else "66, 140, 220"
    return cell | {
        "text": shown(cell["score"], scale),
        "band": cell["band"] + "?" * (not cell["firm"]),
        "detail": "",
        "style": f"background: rgba({hue}, {0.06 + 1.3 * abs(share - 0.5):.2f})",
    }


def _rate(standing: Standing) -> bool:
    return standing.scale is None or standing.scale.binary


@section
def intervals(result: Bench) -> Iterator[object]:
    scored = [s for s in standings(result) if s.scale and s.rows["shown"].any()]
    for s in scored[:MOST_CHARTS]:
        rows = s.rows.filter("shown").with_columns(name="model", value="score", beside="plain")
        axis = "pass rate" if _rate(s) else f"score, {s.scale}"
        title = s.task + f" (the first {MOST_ROWS})" * (len(rows) > MOST_ROWS)
        yield charts.intervals(
            rows.head(MOST_ROWS), title, axis, ("corrected", "plain"), rate=_rate(s)
        )
    yield detail(
        "The scores as a table",
        [
            {
                "Task": s.task,
                "Model": row["model"],
                "Score": shown(row["score"], s.scale),
                "95% interval": span(row, s.scale),
                "Plain": shown(row["plain"], s.scale),
                "Items": row["items"],
            }
            for s in scored
            for row in s.rows.filter("shown").to_dicts()
        ],
    )


@section
def win_rates(result: Bench) -> Iterator[object]:
    for s in [s for s in standings(result) if not s.scale and s.rows["judged"].sum()][:MOST_CHARTS]:
        rows = s.rows.head(MOST_ROWS).with_columns(name="model", value="score", beside="human_rate")
        yield charts.intervals(rows, s.task, "win rate", ("judges", "people"), rule=0.5, rate=True)
    yield detail(
        None,
        [
            {
                "Task": row["task"],
                "Model": row["model"],
                "Win rate": percent(row["win_rate"]),
                "95% interval": span(row, None),
                "Unrelated judges": percent(row["unrelated_rate"]),
                "People": percent(row["human_rate"]),
                "Judged": row["judged"],
                "U": row["undetermined"],
            }
            for row in result.win_rates.to_dicts()
        ],
    )
    yield from notes(result.win_rates, "model")


@section
def gaps(result: Bench) -> Iterator[object]:
    after: list[object] = []  # The small charts come first, so that they stand side by side.
    for s in [s for s in standings(result) if len(s.pairs)][:MOST_CHARTS]:
        tested = s.pairs.drop_nulls("p_adjusted")
        met = {*tested["model"], *tested["other"]}
        models = [model for model in s.rows["model"] if model in met][:ALL_PAIRS]
        if len(models) > 2:
            yield charts.duels(tested, models, s.label)
        table = detail(
            f"The gaps on {s.label}" if len(models) > 2 else None,
            [
                {
                    "Task": s.label,
                    "Model": row["model"],
                    "Against": row["other"],
                    "Gap" if s.scale else "Wins": shown(
                        row["gap" if s.scale else "win_rate"], s.scale
                    ),
                    "95% interval": span(row, s.scale),
                    "Better": row["better"] or "cannot tell",
                    "Shared items": row["items"],
                }
                for row in s.pairs.to_dicts()
            ],
        )
        named = s.pairs.with_columns(pair=pl.format("{} against {}", "model", "other"))
        after += [table, *notes(named, "pair")]
    yield from after


@section
def calibration(result: Bench) -> Iterator[object]:
    judged = result.cells.filter("shown").select("task", "model", beside="score")
    rows = result.calibration.join(judged, ["task", "model"], "left").drop_nulls("score")
    rows = rows.sort("task", -pl.col("score"), "model").with_columns(name="model", value="score")
    for (task,), part in list(rows.group_by("task", maintain_order=True))[:MOST_CHARTS]:
        scale = result.evidence.tasks[task].scale
        marks = ("calibrated", "judges alone")
        yield charts.intervals(
            part.head(MOST_ROWS), task, f"score, {scale}", marks, rate=scale.binary
        )
    yield detail(
        "The calibrated scores as a table",
        [
            {
                "Task": row["task"],
                "Model": row["model"],
                "Calibrated": shown(
                    row["score"], scale := result.evidence.tasks[row["task"]].scale
                ),
                "95% interval": span(row, scale),
                "Judges alone": shown(row["beside"], scale),
                "Labelled items": row["labels"],
            }
            for row in rows.to_dicts()
        ],
    )
    yield from notes(result.calibration, "model")


@section
def rubrics(result: Bench) -> Iterator[object]:
    for name, task in sorted(result.evidence.tasks.items())[: report.blocks.MAX_TABLE_ROWS]:
        bands = [f"{band} from {shown(cut, task.scale)}" for band, cut in band_cuts(task).items()]
        rubric = task.rubric.strip()[:4000] or "No rubric came with these verdicts."
        yield report.Html("<p><strong>{}</strong> ({}). {}</p>").format(name, task.scale, rubric)
        yield report.paragraph(f"Bands: {listing(bands, 20)}.", quiet=True)


@section
def samples(result: Bench) -> Iterator[object]:
    for s in standings(result)[:MOST_CHARTS]:
        if cards := list(
            (examples.scored if s.scale else examples.compared)(result.evidence, s.task)
        ):
            yield report.fold(s.label, *cards)


@section
def reading(result: Bench) -> Iterator[object]:
    """How the table was read."""
    yield from (report.paragraph(note) for note in result.evidence.notes)
    if (tasks := len(standings(result))) > MOST_CHARTS:
        yield report.paragraph(f"Charts show the first {MOST_CHARTS} of {tasks} tasks.")
