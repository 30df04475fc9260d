"""The result in plain sentences."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from radar.bench.board import WORSE
from radar.bench.effects import BRIDGE, FAVOUR_IN_WINS, LIKINGS, SERIOUS, WEAK
from radar.bench.frames import Frames
from radar.bench.standings import shown
from radar.evidence.tasks import Scale
from radar.explore import disagreement
from radar.outcome import count, listing, on_task, task_name
from radar.people.calibration import MIN_LABELS
from radar.report import number, percent

# Of the eight findings at the top, at most this many are on single tasks, and on disagreements.
MOST_TASKS, MOST_DISAGREEMENTS = 4, 2
MOST_SLICES = 8  # in one sentence
POOR_ALPHA = 0.4
CROWDED_END = 0.15
IN_POINTS = ("self", "lab", "lenient", "strict", "taste")

# For each kind of concern: what the judge did, and the words around its figure.
CONCERNS = {
    "people": ("did not follow people", "rank correlation {}"),
    "peers": ("did not follow the other judges", "rank correlation {}"),
    "constant": ("gave nearly every output the same score", "{} of those it scored"),
    "flips": ("changed most verdicts when the answers swapped places", "{} of pairs"),
    "silent": ("often gave no usable verdict", "{} of verdicts"),
    "self": ("{verb} {whose} own model", "{}, taken out"),
    "lab": ("{verb} models of {whose} own lab", "{}, taken out"),
    "self_wins": ("{verb} {whose} own model in comparisons", "{}"),
    "lab_wins": ("{verb} models of {whose} own lab in comparisons", "{}"),
    "first": ("favoured the answer shown first", "{} of wins"),
    "second": ("favoured the answer shown second", "{} of wins"),
    "twin": ("all but copied another judge, so one opinion counts twice", ""),
    "taste": ("scored one model unlike the other judges", "{}, left in"),
    "lenient": ("graded leniently", "{}, taken out"),
    "strict": ("graded strictly", "{}, taken out"),
}


def headline(result: Frames, ranking: str | None) -> str:
    if ranking:
        return f"{ranking} {_trust(result)}".strip()
    if result.evidence.task_names:
        return "There are only labels here. Name the judges' gradings beside them."
    return (
        "There are no judges' verdicts to audit yet. Run `radar bench FILE` on a table of "
        "gradings, or fill the store with `radar grade` or `radar import`."
    )


def _trust(result: Frames) -> str:
    judges = result.judges["task", "judge"]
    doubted = result.concerns.filter("serious")
    if doubted.is_empty():
        return ""
    names, total = doubted["judge"].unique().sort(), judges["judge"].n_unique()
    tasks = set(doubted["task"])
    lost = tasks - set(judges.join(doubted, ["task", "judge"], "anti")["task"])
    some = sorted(lost or tasks)
    where = f" for {listing(some, 3)}" if len(some) < judges["task"].n_unique() else ""
    if lost and total > 1:
        return f"No judge can be relied on{where}."
    who = listing(names) if len(names) < 3 else f"{len(names)} of the {total} judges"
    return f"Do not rely on {who}{where}."


def findings(result: Frames) -> list[str]:
    """All that a reader should know, the most important first."""
    answers = result.tasks["answer"].to_list() if len(result.tasks) > 1 else []
    why = disagreement.findings(result.disagreements, result.length)
    mild = [kind for kind in CONCERNS if kind not in (*SERIOUS, "taste", "lenient", "strict")]
    return [
        *answers[:MOST_TASKS],
        *_concerns(result, SERIOUS),
        *_changes(result),
        *_reversals(result),
        *_slices(result),
        *_closest(result),
        *_limits(result),
        *why[:MOST_DISAGREEMENTS],
        *_concerns(result, mild),
        *_tastes(result),
        *_panel(result),
        *_concerns(result, ("lenient", "strict")),
        *_all_clear(result),
        *_missing(result),
        *answers[MOST_TASKS:],
    ]


def tallies(result: Frames) -> tuple[int, int]:
    """How many current verdicts have a score or a winner, and how many are U."""
    both = pl.concat(t["judged", "undetermined"] for t in (result.cells, result.position))
    judged, undetermined = both.sum().row(0)
    return judged, undetermined


def worded(result: Frames) -> pl.DataFrame:
    """The concerns, each with what the judge `did` and its `size` in words."""
    rows = []
    liked = {(task, j, size): model for task, j, model, size in result.tastes.rows()}
    for task, judge, kind, value, _, favours in _directed(result).rows():
        size, comma, remedy = CONCERNS[kind][1].partition(",")
        figure = size.format(_figure(result, task, kind, value))
        whom = f" for {liked[task, judge, value]}" if kind == "taste" else ""
        rows.append((_did(kind, favours, 1) + comma + remedy, figure + whom))
    words = pl.DataFrame(rows, {"did": pl.String, "size": pl.String}, orient="row")
    return result.concerns.with_columns(words)


def _directed(result: Frames) -> pl.DataFrame:
    """The concerns, with whether each is a liking that `favours` its model."""
    tasks = [name for name, task in result.evidence.tasks.items() if task.lower_is_better]
    turned = pl.col("task").is_in(tasks) & pl.col("kind").is_in(IN_POINTS)
    favours = pl.col("kind").is_in(LIKINGS) & ((pl.col("value") > 0) != turned)
    return result.concerns.with_columns(favours=favours)


def _did(kind: str, favours: bool, judges: int) -> str:
    verb = "favoured" if favours else "marked down"
    return CONCERNS[kind][0].format(verb=verb, whose="their" if judges > 1 else "its")


def _figure(result: Frames, task: str, kind: str, value: float | None) -> str:
    """A concern's figure, in its own unit."""
    if kind in ("people", "peers"):
        return number(value)
    if kind in IN_POINTS:
        return shown(value, result.evidence.tasks[task].scale, signed=True)
    return "" if value is None else shown(value, None, signed=kind.endswith("_wins"))


def _concerns(result: Frames, kinds: Sequence[str]) -> Iterator[str]:
    """A sentence for each of these kinds, on all the judges that it is true of."""
    for kind in kinds:
        rows = _directed(result).filter(kind=kind).sort("value", "judge", "task")
        for (favours,), part in rows.group_by("favours", maintain_order=True):
            ends = [_figure(result, t, kind, v) for t, v in part["task", "value"][[0, -1]].rows()]
            size = CONCERNS[kind][1].format(" to ".join(dict.fromkeys(ends)))
            names, on = (part[key].unique().sort() for key in ("judge", "task"))
            if kind in IN_POINTS and len({result.evidence.tasks[task].scale for task in on}) > 1:
                size = "taken out"  # Figures on different scales make no range.
            where = f" on {listing(on, 3)}" if len(on) < result.tasks["task"].n_unique() else ""
            if len(part) < len(names) * len(on):
                where = " on some tasks"
            said = f"{listing(names, 5)} {_did(kind, favours, len(names))}{where}"
            yield f"{said} ({size})." if size else f"{said}."


def _changes(result: Frames) -> Iterator[str]:
    for task, judge, since, shift in result.changes.rows():
        size = shown(shift, result.evidence.tasks[task].scale, signed=True)
        by = "" if shift is None else f" by {size}"
        yield (
            f"{judge} changed{by}{on_task(task)} from {since}, as the watch found. Its verdicts "
            "since then have an offset of their own."
        )


def _all_clear(result: Frames) -> Iterator[str]:
    judges, position = result.judges, result.position
    checked = judges["peers"].count() + position["consistent_rate"].count()
    opposed = judges.filter(pl.col("peers_high") < WEAK).height
    faults = result.concerns["kind"].is_in([*SERIOUS, "taste"]).sum() + len(result.changes)
    found = result.disagreements["found"].any() or result.length["found"].any()
    unscanned = disagreement.UNSCANNED in result.length["note"]
    if checked and not (opposed or faults or found or unscanned):
        yield "No judge shows a fault that correction cannot repair."


def _tastes(result: Frames) -> Iterator[str]:
    cases = [
        f"{judge} gives {model} {_figure(result, task, 'taste', size)}{on_task(task)}"
        for task, judge, model, size in result.tastes.sort(-pl.col("estimate").abs()).rows()
    ]
    if cases:
        yield f"Against its peers, {listing(cases, 4)}. Such a taste stays in the judges' score."
    partial = result.concerns.filter(pl.col("kind").str.ends_with("_wins"))
    swayed = (pl.col("win_rate") - pl.col("unrelated_rate")).abs() > FAVOUR_IN_WINS
    for row in result.win_rates.filter(swayed).join(partial, "task", "semi")[:2].to_dicts():
        yield (
            f"{row['model']} wins {percent(row['win_rate'])} of its comparisons"
            f"{on_task(row['task'])}, but {percent(row['unrelated_rate'])} before judges "
            "unrelated to either side."
        )


def _reversals(result: Frames) -> Iterator[str]:
    """Where the judges are sure of one order, and people of the other."""

    def claims(*tables: pl.DataFrame) -> list[tuple[str, str, str]]:
        sure = (t.drop_nulls("better").select("task", "better", worse=WORSE) for t in tables)
        return pl.concat(sure).rows()

    judges = set(claims(result.gaps, result.rating_gaps))
    people = claims(result.calibrated_gaps, result.people_rating_gaps)
    turned = [f"{a} above {b}{on_task(task)}" for task, a, b in people if (task, b, a) in judges]
    if turned:
        yield f"People reverse the judges' order: they put {listing(turned, 3)}."


def _slices(result: Frames) -> Iterator[str]:
    """For each column to slice by: whether some model is surely behind in none of its slices."""
    for (task, _, column), rows in result.slices.group_by(
        "task", "measure", "column", maintain_order=True
    ):
        if not rows["outdone"].any():
            continue
        opener = f"By {column}{on_task(task)} (the judges' opinion),"
        if never := sorted({*rows.filter("leads")["model"]} - {*rows.filter("outdone")["model"]}):
            yield f"{opener} no slice surely puts another model ahead of {listing(never, 3)}."
            continue
        decided = rows.filter(pl.col("outdone").any().over("value"), "leads")
        by_value = decided.group_by("value", maintain_order=True).agg("model").head(MOST_SLICES)
        each = (f"{listing(who, 3)} on {value or 'the rest'}" for value, who in by_value.rows())
        yield f"{opener} the lead changes: {'; '.join(each)}."


def _closest(result: Frames) -> Iterator[str]:
    """The judges that follow people best and least, where their intervals do not meet."""
    rows = result.judges.drop_nulls("people_low").sort("task", "people", "judge")
    cases = []
    for (task, _), own in rows.group_by("task", "compares", maintain_order=True):
        least, best = own.row(0, named=True), own.row(-1, named=True)
        if least["people_high"] < best["people_low"]:
            ends = (f"{number(row['people'])} ({row['judge']})" for row in (least, best))
            cases.append(f"from {' to '.join(ends)}{on_task(task)}")
    if cases:
        ranges = "; ".join(cases[:MOST_TASKS])
        yield f"Judges differ in their rank correlation with people: {ranges}."


def _panel(result: Frames) -> Iterator[str]:
    """What is true of the judges together."""
    rows, scales = result.agreement, {n: t.scale for n, t in result.evidence.tasks.items()}

    def tasks(chosen: pl.Expr, column: str, show: Callable[[float, Scale], str]) -> str:
        pairs = rows.filter(chosen).select("task", column).rows()
        return listing(
            (f"{task_name(task)} ({show(value, scales[task])})" for task, value in pairs), 5
        )

    weak = pl.col("people_high") < WEAK
    if names := tasks(weak, "people", lambda value, _: f"rank correlation {number(value)}"):
        yield f"Even the whole panel barely follows people on {names}: trust the labels, not it."
    for alpha, who, one in (("alpha", "Judges", "verdict"), ("human_alpha", "People", "label")):
        if names := tasks(pl.col(alpha) < POOR_ALPHA, alpha, lambda a, _: f"alpha {number(a)}"):
            yield f"{who} agree poorly on single outputs on {names}, so one {one} says little."
    point = pl.col("task").replace_strict({n: s.points(1) for n, s in scales.items()}, default=None)
    apart = (pl.col("above_people").abs() > point.cast(float) / 2) & pl.col("people").is_not_null()
    for side, sign in (("above", 1), ("below", -1)):
        lies = pl.col("above_people").sign() == sign
        if names := tasks(apart & lies, "above_people", lambda gap, s: shown(gap, s, signed=True)):
            yield f"The judges score {side} people on {names}."
    graded = pl.col("task").is_in([name for name, scale in scales.items() if not scale.binary])
    crowded = graded & (pl.col("at_end") > CROWDED_END) & pl.col("alpha").is_not_null()
    if names := tasks(crowded, "at_end", lambda share, _: percent(share)):
        yield f"Many scores sit at one end of the scale on {names}, where corrections are rougher."


def _limits(result: Frames) -> Iterator[str]:
    """What the data cannot tell, and what to collect."""
    groups = result.offsets.drop_nulls("group").group_by("task")
    linked = groups.agg(pl.len(), groups=pl.col("group").n_unique()).sort("task")
    if names := listing(map(task_name, linked.filter(len=1)["task"])):
        yield f"One judge alone scored {names}, so the judges' score has its strictness and tastes."
    if names := listing(map(task_name, linked.filter(pl.col("groups") > 1)["task"])):
        yield (
            f"On {names}, some judges share no output with the rest, so their strictness stays in "
            f"the scores, which are fair only if judges were drawn at random. {BRIDGE}"
        )
    unsettled = result.labelling.filter(~pl.col("calibrated"))
    if names := listing(map(task_name, unsettled["task"])):
        more = count(int(unsettled["labels_needed"].sum()), "more label")
        whose = f"Scores on {names}" if result.labelling["calibrated"].any() else "These scores"
        need = more if unsettled["labels"].sum() else f"{MIN_LABELS} random labels a task"
        yield (
            f"{whose} are the judges' opinion: a bias that they all share would not "
            f"show. With {need} (`radar sample`) they go on people's scale."
        )


def _missing(result: Frames) -> Iterator[str]:
    if unsure := result.scores.filter(~pl.col("shown")).drop_nulls("score").height:
        yield f"{count(unsure, 'score is', 'scores are')} too unsure for a band: read the interval."
    judged, unscored = tallies(result)
    if unscored:
        total = count(judged + unscored, "verdict")
        yield f"No judge answered (U) in {unscored:,} of {total}; those are in no score."
