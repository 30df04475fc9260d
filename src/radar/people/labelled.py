"""The bench's frames that rest on people's labels: agreement with them, and their scale."""

from typing import Any

import numpy as np
import polars as pl
from scipy import special

from radar.bench import agreement
from radar.bench.board import beaten
from radar.bench.effects import BRIDGE
from radar.bench.graded import Graded
from radar.bench.intervals import LEVEL, codes, dense, frame, ratio
from radar.evidence import JUDGED, LIVE, PICKED, SCORED
from radar.explore import traits
from radar.outcome import count
from radar.people.calibration import MIN_LABELS, Calibration
from radar.people.regression import Predictors
from radar.result import floats, ints, stack, strings

EPSILON = 0.2  # the alt-test's allowance for a judge being cheaper; its authors' value for experts
CENSUS = 10  # a task with fewer outputs than MIN_LABELS needs a label on each, and this many
UNLIKE = 4  # standard errors: a random sample does not differ from the rest by so many

_PEOPLE = floats("people", "people_low", "people_high")
SCHEMAS = {
    "agreement": strings("task")
    | floats("alpha", "human_alpha", *_PEOPLE, "human_peers", "human_kappa", "above_people")
    | {"labelled": pl.Int64, "at_end": pl.Float64, "note": pl.String},
    "judges": strings("task", "judge")
    | ints("judged", "undetermined")
    | floats("mean", "same_score", "peers", "peers_low", "peers_high")
    | {"shared": pl.Int64, **_PEOPLE, "labelled": pl.Int64}
    | floats("kappa", "ranking", "advantage", "winning_rate", "false_pass", "false_fail")
    | strings("twin"),
    "calibration": strings("task", "model")
    | floats("score", "low", "high")
    | {"labels": pl.Int64, "note": pl.String},
    "calibrated_gaps": strings("task", "model", "other")
    | floats("gap", "low", "high", "p_adjusted")
    | {"better": pl.String, "items": pl.Int64, "note": pl.String},
    "labelling": {"task": pl.String, "calibrated": pl.Boolean}
    | ints("labels", "labels_needed", "labels_to_narrow"),
    "outputs": {"task": pl.String, "output_id": pl.Int64, "calibrated": pl.Float64},
}


def against_people(
    graded: Graded, epsilon: float = EPSILON, lengths: pl.DataFrame | None = None
) -> dict[str, pl.DataFrame]:
    """One task's frames, by the names of SCHEMAS. `lengths` is `traits.of_scores`, if at hand."""
    parts = {"agreement": _panel(graded), "judges": _judges(graded, epsilon)}
    parts |= on_peoples_scale(graded, lengths)
    frames = {name: stack(s, [parts.get(name, pl.DataFrame())]) for name, s in SCHEMAS.items()}
    return {name: rows.with_columns(task=pl.lit(graded.name)) for name, rows in frames.items()}


def population(graded: Graded) -> pl.DataFrame:
    """The outputs that a judge was asked about live, in the order of their ids. Those with only
    U verdicts are included, since people may well think less of what no judge could score.
    """
    about = "output_id", "model", "item", "cluster"
    scored = graded.outputs.filter(pl.col("judged") > 0).select(about)
    failed = graded.evidence.gradings.filter(~SCORED).filter(JUDGED, LIVE, ~PICKED).select(about)
    unscored = failed.unique("output_id").join(scored, "output_id", "anti")
    return pl.concat([scored, unscored]).sort("output_id")


def predictors(
    graded: Graded, outputs: pl.DataFrame, lengths: pl.DataFrame | None = None
) -> Predictors:
    """What is known of each of `outputs`, which is the task's `population`."""
    known = traits.of_scores(graded) if lengths is None else lengths
    ids, v = outputs["output_id"], graded.fit.verdicts
    row = ids.search_sorted(graded.outputs["output_id"]).to_numpy().astype(np.intp)
    scores = frame(output=row[v.output], rater=v.judge, score=agreement.levelled(graded.fit))
    labels = graded.labels.filter(pl.col("output_id").is_in(ids.implode()))
    labels = labels.select(
        "score", output=ids.search_sorted(labels["output_id"]), rater=codes(labels["rater"])[0]
    )
    sized = outputs.join(known["output_id", "length"], "output_id", "left", maintain_order="left")
    return Predictors.of(sized, scores.filter(v.live), labels)


def on_peoples_scale(
    graded: Graded, lengths: pl.DataFrame | None = None
) -> dict[str, pl.DataFrame]:
    """`labelling`, and as far as the labels reach, `calibration`, its gaps and its `outputs`."""
    outputs, task = population(graded), graded.task
    labelled = pl.col("output_id").is_in(graded.labels["output_id"].implode())
    tally = outputs.group_by("model").agg(labels=labelled.sum()).sort("model")
    labels = int(tally["labels"].sum())
    if (missing := min(MIN_LABELS, max(len(outputs), CENSUS)) - labels) > 0:
        note = f"Uncalibrated: people need to label {count(missing, 'more output')}, at random."
        state = {"calibrated": False, "labels": labels, "labels_needed": missing}
        tally = tally.with_columns(note=pl.lit(note)).filter(labels > 0)
        return {"labelling": pl.DataFrame([state]), "calibration": tally}
    found = Calibration.of(predictors(graded, outputs, lengths), task.scale)
    scores = found.scores().with_columns(
        note=pl.when(labels=0)
        .then(pl.lit("None of its outputs is labelled, so this is a prediction with no interval."))
        .when(pl.col("low").is_null())
        .then(pl.lit("It rests on one independent item, so it has no interval."))
        .when(_unlike_the_rest(found.data))
        .then(pl.lit("The labelled items score unlike the rest: were they a random sample?"))
    )
    predicted = outputs.select("output_id", calibrated=found.outputs)
    parts = {"calibration": scores, "outputs": predicted}
    needed: dict[str, int | None] = {"labels_needed": 0}
    if len(scores) > 1:
        gaps = found.gaps(scores, task.lower_is_better)
        needed |= _labels_needed(found, gaps)
        parts["calibrated_gaps"] = gaps.with_columns(
            note=pl.when(items=0)
            .then(pl.lit("They share no item. Run both on the same items."))
            .when(pl.col("low").is_null() & (pl.col("items") > 1))
            .then(pl.lit("One of them has no label, or they share one independent item."))
        )
    return parts | {"labelling": pl.DataFrame([{"calibrated": True, "labels": labels, **needed}])}


def _labels_needed(found: Calibration, gaps: pl.DataFrame) -> dict[str, int | None]:
    """How many more labels would separate the best model from all other leaders, and from one.

    The gaps are taken to stay as they look. It is None where labelling every output would not do.
    """
    models, first = found.data.models, gaps["model"][0]
    tied = gaps.filter(~pl.col("other").is_in(beaten(gaps)), model=first)
    if tied.is_empty():
        return {}
    top, rivals = models.index(first), np.searchsorted(models, tied["other"].to_list())
    size, noise = np.bincount(found.data.model), found.fits[1].noise
    z = special.ndtri(1 - LEVEL / (len(models) * (len(models) - 1)))
    # With n labels of N outputs each, a gap's variance is that of all labels + 2σ²(1/n − 1/N).
    room = (tied["gap"].to_numpy() / z) ** 2 - tied["least_variance"].to_numpy()
    each = np.ceil(ratio(np.array(2.0), room / noise + 1 / size[top] + 1 / size[rivals]))
    each[~(room > 0)] = np.nan
    mine, theirs = ((np.minimum(each, size[m]) - found.labels[m]).clip(0) for m in (top, rivals))
    every, one = mine.max() + theirs.sum(), np.fmin.reduce(mine + theirs)
    left = size[[top, *rivals]].sum() - found.labels[[top, *rivals]].sum()
    # Fewer than ten would make no difference that can be foreseen.
    return {
        name: int(min(max(labels, 10), left)) if np.isfinite(labels) and left else None
        for name, labels in (("labels_needed", every), ("labels_to_narrow", one))
    }


def _unlike_the_rest(data: Predictors) -> pl.Series:
    """Per model: whether the judges score its labelled outputs unlike its others."""
    rows = frame(model=data.model, panel=data.panel, labelled=np.isfinite(data.human))
    panel, labelled = pl.col("panel"), pl.col("labelled")
    apart = panel.filter(labelled).mean() - panel.filter(~labelled).mean()
    error = panel.std() * (1 / labelled.sum() + 1 / (~labelled).sum()).sqrt()
    unlike = (apart.abs() > UNLIKE * error + 1e-9).fill_null(False)
    return rows.group_by("model").agg(unlike).sort("model")["panel"]


def _panel(graded: Graded) -> pl.DataFrame:
    """How far the judges agree with each other and with people, and people with each other."""
    v, labels = graded.fit.verdicts, graded.labels
    whole: dict[str, Any] = agreement.panel(graded.fit, graded.human)
    if whole["alpha"] is None:
        whole["note"] = (
            "Every shared output has the same score, so there is nothing to agree on."
            if np.bincount(v.output, v.live).max() > 1
            else f"No output was scored by two judges. {BRIDGE}"
        )
    output, score = dense(labels["output_id"].to_numpy()), labels["score"].to_numpy()
    whole["human_alpha"] = agreement.alpha(output, score)
    if labels["output_id"].is_duplicated().any():
        person, rest = codes(labels["rater"])[0], agreement.others(output, score)
        shared = np.bincount(person, np.isfinite(rest))
        # People with too few labels for a figure of their own are taken together.
        person = np.where(shared[person] < agreement.MIN_OUTPUTS, -1, person)
        rows = [
            (agreement.spearman(score[own], rest[own])[0], np.isfinite(rest[own]).sum())
            for own in (person == p for p in np.unique(person))
        ]
        r, n = np.array(rows).T
        whole["human_peers"] = ratio(np.nansum(r * n), n[np.isfinite(r)].sum())
        own = labels.select("output_id", "rater", "score")
        pairs = own.join(own, "output_id").filter(pl.col("rater") < pl.col("rater_right"))
        one, other = (pairs[name].to_numpy() for name in ("score", "score_right"))
        whole["human_kappa"] = agreement.kappa(one, other, graded.task.scale)
    return pl.DataFrame([whole])


def _judges(graded: Graded, epsilon: float) -> pl.DataFrame:
    """Each judge against people. The bench fills in `judged` and `undetermined`."""
    table, labels = agreement.judges(graded.fit, graded.human), graded.labels
    if graded.task.lower_is_better:  # The pass is then the 0.
        table = table.rename({"false_pass": "false_fail", "false_fail": "false_pass"}, strict=False)
    if labels.is_empty():
        return table
    score = labels["score"].to_numpy()
    theirs = labels.select(
        "output_id",
        label="score",
        rest=agreement.others(dense(labels["output_id"].to_numpy()), score),
        person=codes(labels["rater"])[0],
    )
    pairs = graded.rows.select("output_id", "rater", "score", "purpose").filter(LIVE)
    rows = []
    for (judge,), own in pairs.join(theirs, "output_id").group_by("rater"):
        judged, label, rest, person = (
            c.to_numpy() for c in own["score", "label", "rest", "person"]
        )
        kappa = agreement.kappa(judged, label, graded.task.scale)
        rows.append((judge, kappa, *agreement.alt_test(judged, label, rest, person, epsilon)))
    names = strings("judge") | floats("kappa", "advantage", "winning_rate")
    return table.join(
        pl.DataFrame(rows, names, orient="row"), "judge", "left", maintain_order="left"
    )
