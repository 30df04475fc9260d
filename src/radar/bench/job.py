"""`radar bench`: every statistic, on every task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Unpack

import polars as pl
from pydantic import Field

from radar.bench import agreement, appendix, board, comparisons, effects, standings
from radar.bench.graded import Graded, changed_name, verdicts
from radar.bench.result import FAIL_ON, SCHEMAS, Bench
from radar.bench.standings import Ranking
from radar.evidence import HUMAN, JUDGED, LIVE, Evidence
from radar.evidence.tasks import Task
from radar.explore import disagreement, traits
from radar.outcome import failing, tracked
from radar.params import checked
from radar.people import labelled as people
from radar.read.reading import Reading, read
from radar.result import floats, stack, strings
from radar.u_reasons import BLANK, OUTAGES

#: Pieces of the result's frames, each with its frame's name.
Parts = Iterator[tuple[str, pl.DataFrame]]

ALL_U = "Every verdict is U."
ONLY_LABELS = "There are only labels here. Name the judges' gradings beside them."
NO_VERDICTS = (
    "There are no judges' verdicts to audit yet. Run `radar bench FILE` on a table of gradings, "
    "or fill the store with `radar grade` or `radar import`."
)
_TALLY = {"judged": pl.col("score").count(), "undetermined": pl.col("score").null_count()}
_OUTAGES = pl.col("u_reason").is_in([*OUTAGES, BLANK]).sum()
_NO_OUTPUTS = pl.DataFrame(
    schema=strings("task", "item", "model") | floats("score", "calibrated", "spread")
)


@dataclass(frozen=True)
class Settings:
    """`bench` explains each."""

    by: Sequence[str]
    epsilon: float
    min_items: int
    max_half_width: float


@checked
def bench(
    table: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    epsilon: Annotated[float, Field(ge=0, le=1)] = people.EPSILON,
    min_items: Annotated[int, Field(ge=1)] = board.MIN_ITEMS,
    max_half_width: Annotated[float, Field(gt=0, allow_inf_nan=False)] = board.MAX_HALF_WIDTH,
    fail_on: str | Sequence[str] | None = None,
    **reading: Unpack[Reading],
) -> Bench:
    """Find which models are really better, and which judges not to trust.

    `table` is a path, several paths, a frame or an `Evidence`; by default, the workspace's store.
    `by` names columns to give scores and leaders for, slice by slice. `epsilon` is what the
    alternative annotator test allows a judge for being cheaper. A score gets no band under
    `min_items`, or beyond ± `max_half_width` points of a 1-10 scale. With `fail_on="serious"`, a
    serious concern about a judge makes the exit code 4. `radar.read` explains the other arguments.
    """
    failing(fail_on, FAIL_ON)
    columns = [by] if isinstance(by, str) else list(by or ())
    settings = Settings(columns, epsilon, min_items, max_half_width)
    evidence = read(table, **reading)
    standings.check_slices(evidence, columns)

    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    rankings: list[Ranking] = []
    for name in tracked("Bench", evidence.task_names, "tasks"):
        own, found = _one_task(evidence.only(name), name, settings)
        rankings += found
        for key, part in own.items():
            parts[key].append(part)
    frames = {key: stack(schema, parts[key]) for key, schema in SCHEMAS.items()}
    frames |= disagreement.settle(frames["disagreements"], frames["length"])
    frames |= appendix.who_graded(parts["work"], evidence.panels)
    frames["concerns"] = effects.concerns(frames, evidence.tasks)
    frames["outputs"] = pl.concat([_NO_OUTPUTS, *parts["outputs"]], how="diagonal_relaxed")
    nothing = ONLY_LABELS if evidence.task_names else NO_VERDICTS
    ranking = standings.overall(rankings) if rankings else nothing
    return Bench(**frames, evidence=evidence, ranking=ranking, fail_on=fail_on)


def _one_task(
    evidence: Evidence, name: str, settings: Settings
) -> tuple[dict[str, pl.DataFrame], list[Ranking]]:
    """A task's frames, and its ranking by scores, by comparisons, or both."""
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    for key, part in (*_scores(evidence, name, settings), *_comparisons(evidence, name, settings)):
        parts[key].append(part.with_columns(task=pl.lit(name)))
    frames = {key: stack(schema, parts[key]) for key, schema in SCHEMAS.items()}
    frames |= {key: pl.concat(parts[key]) for key in ("work", "outputs") if parts[key]}

    rankings, rows, task = [], [], evidence.tasks.get(name)
    if task and len(frames["cells"]):
        rankings.append(scored := standings.of_scores(name, task, frames, settings.min_items))
        frames["scores"] = _published(scored, task, settings)
        rows.append(_task_row(scored, task, int(frames["labelling"]["labels"].sum())))
    if len(frames["win_rates"]):
        rankings.append(compared := standings.of_comparisons(name, frames, settings.min_items))
        rows.append(_task_row(compared, task, evidence.comparisons.filter(HUMAN, LIVE).height))
    leaders = [{"task": name, "model": m, "basis": r.basis} for r in rankings for m in r.leaders]
    frames["leaders"] = pl.DataFrame(leaders).unique(maintain_order=True)
    return frames | {"tasks": pl.DataFrame(rows)}, rankings


def _scores(evidence: Evidence, name: str, settings: Settings) -> Parts:
    rows = verdicts(evidence)
    live = rows.select("model", "score", "purpose", "u_reason", judge="rater").filter(LIVE)
    if live.is_empty():
        return
    yield "work", appendix.work(rows.lazy().filter(LIVE))
    by_model = live.group_by("model").agg(**_TALLY).sort("model")
    by_judge = live.group_by("judge").agg(**_TALLY, outages=_OUTAGES).sort("judge")
    if graded := Graded.of(evidence, name):
        yield from _models(graded, by_model, settings)
        yield from _judges(graded, by_judge, settings)
    else:
        yield "agreement", pl.DataFrame({"note": ALL_U})
    unscored_models, unscored_judges = (
        tally.filter(judged=0).with_columns(note=pl.lit(ALL_U)) for tally in (by_model, by_judge)
    )
    unshown = {"shown": False, "firm": False, "items": 0, "items_needed": settings.min_items}
    yield "cells", unscored_models.with_columns(**unshown)
    yield "offsets", unscored_judges.with_columns(shared_items=0)
    yield "judges", unscored_judges


def _models(graded: Graded, tally: pl.DataFrame, settings: Settings) -> Parts:
    entries, task = board.Board.of(graded.fit), graded.task
    cells = board.cells(entries, task, settings.min_items, settings.max_half_width)
    cells = board.best_first(cells, task.lower_is_better)
    cells = cells.sort(~pl.col("shown"), maintain_order=True)
    yield "cells", cells.join(tally.drop("judged"), "model", maintain_order="left")
    yield "gaps", board.gaps(entries, cells["model"].to_list(), task.lower_is_better)
    if settings.by:
        yield from (("slices", part) for part in standings.score_slices(graded, settings.by))
    yield from (("examples", example) for example in appendix.examples_of_scores(graded))


def _judges(graded: Graded, tally: pl.DataFrame, settings: Settings) -> Parts:
    offsets = effects.offsets(graded.fit)
    # People's scale needs every output's length; the scan alone does not.
    about = traits.of_scores(graded, None if len(graded.labels) else traits.SCANNED)
    yield "offsets", offsets
    yield "changes", _changes(graded, offsets)
    yield "preference", effects.preferences(graded.fit)
    yield "tastes", effects.tastes(graded.fit)
    yield "swing", agreement.swing(graded.fit)
    yield from disagreement.of_scores(graded, about).items()
    found = people.against_people(graded, settings.epsilon, about)
    judges = found.pop("judges").drop(*_TALLY, strict=False)
    yield "judges", judges.join(tally, "judge", maintain_order="left")
    calibrated = found.pop("outputs").select("output_id", "calibrated")
    outputs = graded.outputs.filter(pl.col("judged") > 0).drop("cluster", "judged")
    yield "outputs", outputs.join(calibrated, "output_id", "left", maintain_order="left")
    yield from found.items()


def _changes(graded: Graded, offsets: pl.DataFrame) -> pl.DataFrame:
    """Each change that the watch found, with the step between the offsets before and after it."""
    offset: Mapping[str, float | None] = dict(offsets["judge", "offset"].rows())
    rows, before = [], dict[str, str]()
    changes = graded.evidence.changes.filter(task=graded.name).sort("since", "rater")
    for judge, since in changes["rater", "since"].rows():
        if (name := changed_name(judge, since)) in offset:
            old, new = offset.get(before.get(judge, judge)), offset[name]
            shift = None if old is None or new is None else new - old
            rows.append({"judge": judge, "since": since, "shift": shift})
            before[judge] = name
    return pl.DataFrame(rows, SCHEMAS["changes"])


def _comparisons(evidence: Evidence, name: str, settings: Settings) -> Parts:
    judged = evidence.comparisons.filter(LIVE, JUDGED)
    if judged.is_empty():
        return
    latest = judged.unique(["output_a", "output_b", "rater"], keep="last")
    yield "work", appendix.work(latest.lazy())
    frames = comparisons.compare(evidence, name)
    outages = latest.group_by(judge="rater").agg(outages=_OUTAGES)
    frames["judges"] = frames["judges"].join(outages, "judge", "left", maintain_order="left")
    yield from frames.items()
    if settings.by:
        yield from (("slices", part) for part in standings.rating_slices(evidence, settings.by))
    yield "examples", appendix.example_of_comparisons(evidence)


def _published(ranking: Ranking, task: Task, settings: Settings) -> pl.DataFrame:
    """A task's scores on the ranking's basis, with the judges' beside them."""
    narrow = pl.col("high") - pl.col("low") <= 2 * board.widest(task, settings.max_half_width)
    share = (pl.col("score") - task.scale.low) / (task.scale.high - task.scale.low)
    by_judges = (ranking.by_judges or ranking).rows.select("model", by_judges="score")
    return (
        ranking.rows.join(by_judges, "model", maintain_order="left")
        .with_columns(shown=(pl.col("enough") & narrow).fill_null(False))
        .with_columns(
            **board.bands(task),
            task=pl.lit(ranking.task),
            basis=pl.lit(ranking.basis),
            merit=1 - share if task.lower_is_better else share,
            leads=pl.col("model").is_in(ranking.leaders),
        )
    )


def _task_row(ranking: Ranking, task: Task | None, labels: int) -> dict[str, object]:
    row: dict[str, object] = {"task": ranking.task, "basis": ranking.basis, "labels": labels}
    row |= {"answer": ranking.sentence(), "labels_needed": ranking.labels_needed}
    row["rubric"] = task and (task.rubric.strip() or task.prompt or None)
    if task and ranking.scale:
        cuts = board.band_cuts(task).items()
        bands = ", ".join(f"{band} from {standings.shown(cut, task.scale)}" for band, cut in cuts)
        row |= {"scale": str(task.scale), "lower_is_better": task.lower_is_better, "bands": bands}
    return row
