"""The bench's frames in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from radar.bench.board import WORSE
from radar.bench.effects import BRIDGE, SERIOUS, WEAK
from radar.bench.standings import shown
from radar.evidence.tasks import Task
from radar.explore import disagreement
from radar.outcome import count, listing, on_task, task_name
from radar.report import number

Frames = Mapping[str, pl.DataFrame]
Tasks = Mapping[str, Task]

# Of the eight findings at the top, at most this many are on single tasks, and on disagreements.
MOST_TASKS, MOST_DISAGREEMENTS = 4, 2
POOR_ALPHA = 0.4

# For each kind of concern: what the judge did, and the words around its figure.
CONCERNS = {
    "people": ("did not follow people", "rank correlation {}"),
    "peers": ("did not follow the other judges", "rank correlation {}"),
    "constant": ("gave nearly every output the same score", "{} of those it scored"),
    "flips": ("changed most verdicts when the answers swapped places", "{} of pairs"),
    "silent": ("often gave no usable verdict", "{} of verdicts"),
    "self": ("{verb} its own model", "{}"),
    "lab": ("{verb} models of its own lab", "{}"),
    "self_wins": ("{verb} its own model in comparisons", "{}"),
    "lab_wins": ("{verb} models of its own lab in comparisons", "{}"),
    "first": ("favoured the answer shown first", "{} of wins"),
    "second": ("favoured the answer shown second", "{} of wins"),
    "twin": ("all but copied another judge, so one opinion counts twice", ""),
    "taste": ("scored one model unlike the other judges", "{}"),
    "lenient": ("graded leniently", "{}"),
    "strict": ("graded strictly", "{}"),
}
BIASES = ("self", "lab", "self_wins", "lab_wins", "first", "second", "twin")
CORRECTED = ("self", "lab", "lenient", "strict")


def distrusted(frames: Frames) -> str:
    """The headline's sentence on the judges with a serious concern, or "" if there is none."""
    serious, judges = frames["concerns"].filter("serious"), frames["judges"]
    if serious.is_empty():
        return ""
    names, total = serious["judge"].unique().sort(), judges["judge"].n_unique()
    trusted = judges.join(serious, ["task", "judge"], "anti")
    if total > 1 and (lost := sorted({*serious["task"]} - {*trusted["task"]})):
        return f"No judge can be relied on for {listing(map(task_name, lost), 3)}."
    who = listing(names) if len(names) < 3 else f"{len(names)} of the {total} judges"
    tasks = serious["task"].unique().sort()
    where = f" for {listing(tasks, 3)}" if len(tasks) < judges["task"].n_unique() else ""
    return f"Do not rely on {who}{where}."


def findings(frames: Frames, tasks: Tasks) -> list[str]:
    """All that a reader should know, the most important first."""
    answers = frames["tasks"]["answer"].to_list() if len(frames["tasks"]) > 1 else []
    concerns = worded(frames["concerns"], tasks)
    serious = [*_concerns(concerns, SERIOUS), *_changes(frames, tasks)]
    why = disagreement.findings(frames["disagreements"], frames["length"])[:MOST_DISAGREEMENTS]
    uncorrected = [*_tastes(frames, tasks), *_agreement(frames)]
    checked = frames["judges"]["peers"].count() + frames["position"]["consistent_rate"].count()
    clear = checked and not (serious or why or uncorrected)
    return [
        *answers[:MOST_TASKS],
        *serious,
        *_reversals(frames),
        *_slices(frames),
        *_against_people(frames, tasks),
        *_limits(frames),
        *why,
        *_concerns(concerns, BIASES),
        *uncorrected,
        *_concerns(concerns, ("lenient", "strict")),
        *(["No judge shows a fault that correction cannot repair."] if clear else []),
        *_undetermined(frames),
        *answers[MOST_TASKS:],
    ]


def tallies(frames: Frames) -> tuple[int, int]:
    """How many current verdicts have a score or a winner, and how many are U."""
    both = pl.concat(frames[key]["judged", "undetermined"] for key in ("cells", "position"))
    judged, undetermined = both.sum().row(0)
    return judged, undetermined


def worded(concerns: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    """The concerns, each with what the judge `did` and its `size` in words."""
    rows = []
    for task, kind, value in concerns["task", "kind", "value"].rows():
        in_points = kind in (*CORRECTED, "taste")
        scale = tasks[task].scale if in_points else None
        figure = shown(value, scale, signed=in_points or kind.endswith("_wins"))
        favoured = ((value or 0) > 0) != (in_points and tasks[task].lower_is_better)
        did, size = CONCERNS[kind]
        did = did.format(verb="favoured" if favoured else "marked down")
        size = size.format(number(value) if kind in ("people", "peers") else figure)
        rows.append((f"{did}, which is taken out" if kind in CORRECTED else did, size))
    return concerns.with_columns(pl.DataFrame(rows, {"did": str, "size": str}, orient="row"))


def _concerns(concerns: pl.DataFrame, kinds: Sequence[str]) -> Iterator[str]:
    """A sentence for each thing that judges `did`, with its largest figures."""
    chosen = concerns.filter(pl.col("kind").is_in(kinds))
    for (did,), rows in chosen.group_by("did", maintain_order=True):
        rows, names = rows.sort(-pl.col("value").abs(), "judge"), rows["judge"].unique().sort()
        cases = [
            f"{size}{f' for {judge}' if len(names) > 1 else ''}{on_task(task)}"
            for task, judge, size in rows["task", "judge", "size"].rows()
            if size
        ]
        said = f"{listing(names, 5)} {did.replace(' its ', ' their ') if len(names) > 1 else did}"
        yield f"{said} ({listing(cases, 3)})." if cases else f"{said}."


def _changes(frames: Frames, tasks: Tasks) -> Iterator[str]:
    for task, judge, since, shift in frames["changes"].rows():
        by = "" if shift is None else f" by {shown(shift, tasks[task].scale, signed=True)}"
        yield (
            f"{judge} changed{by}{on_task(task)} from {since}, as the watch found. Its verdicts "
            "since then have an offset of their own."
        )


def _tastes(frames: Frames, tasks: Tasks) -> Iterator[str]:
    cases = [
        f"{judge} gives {model} {shown(size, tasks[task].scale, signed=True)}{on_task(task)}"
        for task, judge, model, size in frames["tastes"].sort(-pl.col("estimate").abs()).rows()
    ]
    if cases:
        yield f"Against its peers, {listing(cases, 4)}. Such a bias stays in the judges' score."


def _reversals(frames: Frames) -> Iterator[str]:
    """Where the judges are sure of one order, and people of the other."""

    def claims(*keys: str) -> list[tuple[str, str, str]]:
        sure = (frames[key].drop_nulls("better") for key in keys)
        return pl.concat(gaps.select("task", "better", worse=WORSE) for gaps in sure).rows()

    judges = set(claims("gaps", "rating_gaps"))
    people = claims("calibrated_gaps", "people_rating_gaps")
    turned = [f"{a} above {b}{on_task(task)}" for task, a, b in people if (task, b, a) in judges]
    if turned:
        yield f"People reverse the judges' order: they put {listing(turned, 3)}."


def _slices(frames: Frames) -> Iterator[str]:
    """For each column to slice by: whether some model is surely behind in none of its slices."""
    columns = frames["slices"].group_by("task", "measure", "column", maintain_order=True)
    for (task, _, column), rows in columns:
        decided = rows.filter(pl.col("outdone").any().over("value"), "leads")
        if decided.is_empty():
            continue
        opener = f"By {column}{on_task(task)} (the judges' opinion),"
        if never := sorted({*rows.filter("leads")["model"]} - {*rows.filter("outdone")["model"]}):
            yield f"{opener} no slice surely puts another model ahead of {listing(never, 3)}."
        else:
            leaders = decided.group_by("value", maintain_order=True).agg("model").rows()
            each = (f"{value or 'the rest'} ({listing(who, 3)})" for value, who in leaders)
            yield f"{opener} the lead changes: {listing(each, 8)}."


def _against_people(frames: Frames, tasks: Tasks) -> Iterator[str]:
    """The judges closest to people and furthest, and how far the panel's scores are from theirs."""
    judges, ranges = frames["judges"].drop_nulls("people_low").sort("task", "people", "judge"), []
    for (task, _), own in judges.group_by("task", "compares", maintain_order=True):
        least, best = own.row(0, named=True), own.row(-1, named=True)
        if least["people_high"] < best["people_low"]:
            ends = (f"{number(row['people'])} ({row['judge']})" for row in (least, best))
            ranges.append(f"from {' to '.join(ends)}{on_task(task)}")
    if ranges:
        yield f"Judges differ in their rank correlation with people: {listing(ranges, MOST_TASKS)}."
    gaps = [
        f"{shown(gap, tasks[task].scale, signed=True)}{on_task(task)}"
        for task, gap in frames["agreement"].drop_nulls("people")["task", "above_people"].rows()
        if abs(gap) > tasks[task].scale.points(0.5)
    ]
    if gaps:
        yield f"The judges' mean less people's is {listing(gaps, 5)}."


def _agreement(frames: Frames) -> Iterator[str]:
    """Where the panel as a whole, or people among themselves, cannot be relied on."""
    for column, limit, template in (
        (
            "people_high",
            WEAK,
            "The whole panel barely follows people on {}: trust the labels.",
        ),
        ("alpha", POOR_ALPHA, "Judges agree poorly on {}, so one verdict says little."),
        ("human_alpha", POOR_ALPHA, "People agree poorly on {}, so one label says little."),
    ):
        measure = "alpha" if column.endswith("alpha") else "rank correlation at most"
        rows = frames["agreement"].filter(pl.col(column) < limit)["task", column].rows()
        if cases := [f"{task_name(task)} ({measure} {number(value)})" for task, value in rows]:
            yield template.format(listing(cases, 5))


def _limits(frames: Frames) -> Iterator[str]:
    """What the data cannot tell, and what to collect."""
    c, offsets = pl.col, frames["offsets"].drop_nulls("group")
    gaps = pl.concat(frames[key]["task", "p_adjusted", "note"] for key in ("gaps", "rating_gaps"))
    untested = gaps.filter(c("p_adjusted").is_null())
    remedy = untested["note"].drop_nulls().first() or "They share too few items."
    unlabelled = frames["labelling"].filter(~c("calibrated"))
    labels = count(int(unlabelled["labels_needed"].sum()), "more random label")
    by_judges = frames["tasks"].filter(c("scale").is_null(), c("labels") > 0, basis="judges")
    for rows, template in (
        (untested, "On {tasks}, some pairs of models could not be compared. {remedy}"),
        (
            offsets.filter(pl.len().over("task") == 1, c("offset").is_null()),
            "One judge alone scored {tasks}, so the judges' score has its strictness and biases.",
        ),
        (
            offsets.filter(c("group") > 1),
            "On {tasks}, some judges share no output with the rest, so their strictness stays in "
            "the scores, which are fair only if judges were drawn at random. " + BRIDGE,
        ),
        (
            unlabelled,
            "Scores on {tasks} are the judges' opinion: a bias that they all share would not show. "
            "With {labels} (`radar sample`) they go on people's scale.",
        ),
        (by_judges, "On {tasks}, people compared too few pairs, or not every model, to decide."),
    ):
        if names := listing(map(task_name, rows["task"].unique().sort())):
            yield template.format(tasks=names, remedy=remedy, labels=labels)


def _undetermined(frames: Frames) -> Iterator[str]:
    judged, undetermined = tallies(frames)
    if undetermined:
        total = count(judged + undetermined, "verdict")
        yield f"No judge answered (U) in {undetermined:,} of {total}; those are in no score."
