"""Which judges to keep, and how much work would settle a gap."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from radar.bench import board
from radar.bench.agreement import levelled
from radar.bench.board import leaders
from radar.bench.graded import Graded
from radar.bench.intervals import Z, codes, mean_by
from radar.explore import traits
from radar.people import labelled as people
from radar.people.calibration import MIN_LABELS, Calibration
from radar.people.selection import Chooser, Scores

LOSS = 0.02  # in rank correlation with people: a quarter of its standard error on 100 labels
GAP = 0.5  # in points of a 1-10 scale
POWER = 0.8
ITEMS_SHARE = 0.2  # of a gap's variance that is left to the items, which cost less than labels
MIN_SHARED = 30
MOST = 0.6  # of the shared outputs. Of four judges drawn two at a time, none has so many.


def shared(graded: Graded, seated: Sequence[str]) -> tuple[Graded, list[str]] | None:
    """The task on the outputs that most judges scored, and the judges that scored most of those.

    `seated` limits the judges, if it names any of them. None if too little was graded in common.
    """
    rows = graded.rows.filter(graded.fit.verdicts.live).select("output_id", "model", "judge")
    if rows["judge"].is_in(seated).any():
        rows = rows.filter(pl.col("judge").is_in(seated))
    company = pl.col("judge").n_unique().over("output_id")
    common = rows.filter(company > company.max() / 2).unique()
    ids = common["output_id"].unique()
    models = common.unique("output_id")["model"]
    # A judge is not asked about its own model, which is no gap in its work.
    judges = [
        judge
        for judge, n in common.group_by("judge").len().rows()
        if n >= MOST * (models != judge).sum()
    ]
    if len(ids) < MIN_SHARED or len(judges) < min(2, rows["judge"].n_unique()):
        return None
    if len(ids) < len(graded.outputs):
        kept = graded.evidence.filter(pl.col("output_id").is_in(ids.implode()))
        graded = Graded.of(kept, graded.name) or graded
    return graded, sorted(judges)


def scores(graded: Graded, judges: Sequence[str]) -> Scores:
    """These judges' scores, less their strictness. A judge's versions count as one."""
    v, value = graded.fit.verdicts, levelled(graded.fit)
    place = graded.rows["judge"].replace_strict(judges, range(len(judges)), default=-1).to_numpy()
    own, shape = v.live & (place >= 0), (len(graded.outputs), len(judges))
    cell = (v.output * len(judges) + place)[own]
    means = mean_by(cell, value[own] - value[own].mean(), shape[0] * shape[1])
    cluster = codes(graded.outputs["cluster"])[0]
    return Scores(means.reshape(shape), graded.human, cluster, graded.task.scale.binary)


def options(
    tasks: Sequence[Graded], judges: Sequence[str], prices: Mapping[str, float]
) -> pl.DataFrame:
    """The best panel of each size, for all these tasks at once."""
    named = pl.concat(
        task.rows.select("judge", "judge_lab").drop_nulls().unique() for task in tasks
    )
    lab = dict(sorted(named.rows()))
    known = sorted(set(lab.values()))
    chooser = Chooser(
        [scores(task, judges) for task in tasks],
        labs=np.array([known.index(lab[judge]) if judge in lab else -1 for judge in judges]),
        prices=np.array([prices[judge] for judge in judges]),
    )
    panels, figures = chooser.options()
    names = [[judges[j] for j in panel] for panel in panels]
    # The measured loss is unbiased but noisy. The expected one is steady, and runs high.
    measured = pl.col("untied").last() - pl.col("untied")
    return pl.DataFrame(figures, nan_to_null=True).with_columns(
        size=pl.Series(map(len, panels)),
        judges=pl.Series(names),
        labs=pl.Series(len({lab[judge] for judge in panel if judge in lab}) for panel in names),
        cost=pl.Series(chooser.prices[panel].sum() for panel in panels),
        loss=pl.mean_horizontal(measured, "expected_loss"),
        diverse=pl.Series(map(chooser.diverse, panels)),
    )


def outlook(
    graded: Graded, panels: Sequence[Sequence[str]], gap: float | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For each panel, the last being the whole: its leaders, and the work that settles `gap`.

    The corrections are those that all the judges taught, since the store keeps their verdicts.
    """
    task, v = graded.task, graded.fit.verdicts
    gap = task.scale.points(GAP) if gap is None else gap
    # The variance at which a test at 5% finds the gap with the chance POWER.
    allowed = (gap / (Z + special.ndtri(POWER))) ** 2
    calibrated = np.isfinite(graded.human).sum() >= MIN_LABELS
    lengths = traits.of_scores(graded) if calibrated else None
    standings: list[dict[str, Any]] = []
    work = []
    for panel in panels:
        live = v.live & graded.rows["judge"].is_in(panel).to_numpy()
        alone = replace(graded, fit=replace(graded.fit, verdicts=replace(v, live=live)))
        cells, gaps, variance = _by_judges(alone)
        leading = leaders(cells, gaps)
        row: dict[str, Any] = {"size": len(panel), "gap": gap}
        work.append(dict(row, basis="judges", items=max(variance / allowed, board.MIN_ITEMS)))
        if calibrated:
            data = people.predictors(alone, people.population(graded), lengths)
            found = Calibration.of(data, task.scale)
            cells = board.best_first(found.scores(), task.lower_is_better)
            gaps = found.gaps(cells, task.lower_is_better) if len(cells) > 1 else gaps
            leading = leaders(cells, gaps, favourites=leading)
            work.append(row | {"basis": "people"} | _by_people(found, cells, gaps, allowed))
        standings.append({"size": len(panel), "models": leading})
    now = standings[-1]["models"]
    for standing in standings:
        then = standing["models"]
        standing["changed"] = set(then) != set(now)
        # Few labels leave many leaders, whose fringe comes and goes. Only the first matters then.
        reversed_ = bool(now) and not (now[0] in then and then[0] in now)
        standing["matters"] = reversed_ if calibrated else standing["changed"]
    basis, name = pl.lit("people" if calibrated else "judges"), pl.lit(graded.name)
    table = pl.DataFrame(standings, schema_overrides={"models": pl.List(pl.String)})
    needed = pl.DataFrame(work, infer_schema_length=None).fill_nan(None)
    return (
        table.with_columns(task=name, basis=basis).filter(len(v.models) > 1),
        needed.with_columns(pl.col("items").cast(float).ceil(), task=name),
    )


def _by_judges(graded: Graded) -> tuple[pl.DataFrame, pl.DataFrame, float]:
    """The judges' scores and gaps, and a usual gap's variance on one item."""
    entries, lower = board.Board.of(graded.fit), graded.task.lower_is_better
    cells = board.best_first(board.cells(entries, graded.task), lower)
    gaps = board.gaps(entries, cells["model"].to_list(), lower)
    return cells, gaps, _on_one_item(gaps, cells, ((pl.col("high") - pl.col("low")) / 2 / Z) ** 2)


def _by_people(
    found: Calibration, cells: pl.DataFrame, gaps: pl.DataFrame, allowed: float
) -> dict[str, float]:
    """The N items and 2n labels for which predicted/N + 2σ²/n is `allowed`."""
    noise = 2 * found.fits[1].noise
    predicted = max(_on_one_item(gaps, cells, pl.col("least_variance")) - noise, 0)
    each = np.ceil(max(noise / (1 - ITEMS_SHARE) / allowed, MIN_LABELS / 2))
    return {"items": max(predicted / ITEMS_SHARE / allowed, each), "labels": 2 * each}


def _on_one_item(gaps: pl.DataFrame, cells: pl.DataFrame, variance: pl.Expr) -> float:
    """The median over pairs. With no pair to go by, two models are taken to be unrelated."""
    usual = (variance * pl.col("items")).filter(pl.col("items") > 1).median()
    paired = gaps.select(usual).item() if len(gaps) else None
    return float(2 * (cells.select(usual).item() or np.nan) if paired is None else paired)


def judged(options: pl.DataFrame, standings: pl.DataFrame) -> pl.DataFrame:
    """The options, with whether their leaders change and whether they lose nothing that matters."""
    moves = standings.group_by("size").agg(pl.any("matters"), leaders_change=pl.any("changed"))
    enough = (pl.col("loss") <= LOSS) & pl.col("diverse") & ~pl.col("matters").fill_null(False)
    whole = pl.col("size") == pl.max("size")
    return options.join(moves, "size", "left", maintain_order="left").with_columns(
        enough=enough | whole
    )
