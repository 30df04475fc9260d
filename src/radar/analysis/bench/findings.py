"""The result in plain sentences."""

from collections.abc import Callable, Iterator

import polars as pl

from radar.analysis.bench.concerns import FAVOUR_IN_WINS, LIKINGS, SERIOUS, WEAK
from radar.analysis.bench.result import Bench
from radar.analysis.bench.standings import on_task, opener, ranking, shown, standings, task_name
from radar.outcome import count, listing
from radar.report import number, percent
from radar.stats.agreement import upper_bound
from radar.stats.effects import BRIDGE
from radar.tasks import Scale

MOST_TASKS = 6
POOR_ALPHA = 0.4
CROWDED_END = 0.15
IN_POINTS = ("self", "lab", "lenient", "strict", "taste")

# For each kind of concern: its tag, what the judge did, and the words around its figure.
CONCERNS = {
    "people": ("misses people", "did not follow people's scores", "rank correlation {}"),
    "peers": ("misses peers", "did not follow the other judges", "rank correlation {}"),
    "constant": ("one score", "gave nearly every output the same score", "{} of outputs"),
    "flips": ("flips", "changed most verdicts when the answers swapped places", "{} of pairs"),
    "silent": ("often U", "often gave no usable verdict", "{} of verdicts"),
    "first": ("prefers first", "favoured the answer shown first", "{} of wins"),
    "second": ("prefers second", "favoured the answer shown second", "{} of wins"),
    "self": ("own model", "{verb} {whose} own model", "{}, taken out"),
    "lab": ("own lab", "{verb} models of {whose} own lab", "{}, taken out"),
    "self_wins": ("own model", "{verb} {whose} own model in comparisons", "{} in win rate"),
    "lab_wins": ("own lab", "{verb} models of {whose} own lab in comparisons", "{} in win rate"),
    "lenient": ("lenient", "graded leniently", "{}, taken out"),
    "strict": ("strict", "graded strictly", "{}, taken out"),
    "taste": ("taste", "", "{} for one model"),
    "twin": ("duplicate", "all but copied another judge, so one opinion counts twice", ""),
}


def headline(result: Bench) -> str:
    every = standings(result)
    if not every and result.files:
        return "There are only people's labels here. Name the judges' gradings beside them."
    if not every:
        return (
            "There are no judges' verdicts to audit yet. Run `radar bench FILE` on a table of "
            "gradings, or fill the store with `radar grade` or `radar import`."
        )
    return f"{ranking(every)} {_trust(result)}".strip()


def _trust(result: Bench) -> str:
    judges = pl.concat(table["task", "judge"] for table in (result.judges, result.position))
    doubted = result.concerns.filter("serious")
    if doubted.is_empty():
        return ""
    names, total = doubted["judge"].unique().sort(), judges["judge"].n_unique()
    tasks = set(doubted["task"])
    lost = tasks - set(judges.join(doubted, ["task", "judge"], "anti")["task"])
    where = f" for {listing(sorted(lost or tasks), 3)}" * (
        len(lost or tasks) < judges["task"].n_unique()
    )
    if lost and total > 1:
        return f"No judge can be relied on{where}."
    who = listing(names) if len(names) < 3 else f"{len(names)} of the {total} judges"
    return f"Do not rely on {who}{where}."


def findings(result: Bench) -> list[str]:
    every = standings(result)
    lines = [f"{opener(s.label)}{s.sentence()}." for s in every[:MOST_TASKS] if len(every) > 1]
    if len(every) > MOST_TASKS:
        lines.append(f"The table of scores has the other {len(every) - MOST_TASKS} tasks.")
    return [*lines, *_judges(result), *_panel(result), *_design(result)]


def tallies(result: Bench) -> tuple[int, int]:
    """How many current verdicts have a score or a winner, and how many are U."""
    both = pl.concat(t["judged", "undetermined"] for t in (result.cells, result.position))
    judged, undetermined = both.sum().row(0)
    return judged, undetermined


def figure(result: Bench, task: str, kind: str, value: float | None) -> str:
    """A concern's figure, in its own unit."""
    if kind in ("people", "peers"):
        return number(value)
    if kind in IN_POINTS:
        return shown(value, result.evidence.tasks[task].scale, signed=True)
    return "" if value is None else shown(value, None, signed=kind.endswith("_wins"))


def _judges(result: Bench) -> Iterator[str]:
    tasks = {*result.cells["task"], *result.win_rates["task"]}
    for kind, (_, did, unit) in CONCERNS.items():
        if kind == "taste":
            yield from _tastes(result)
            continue
        rows = result.concerns.filter(kind=kind).sort("value", "judge", "task")
        favours = (pl.col("value") > 0) & pl.col("kind").is_in(LIKINGS)
        for (up,), part in rows.group_by(favours, maintain_order=True):
            ends = [
                figure(result, task, kind, v) for task, v in part["task", "value"][[0, -1]].rows()
            ]
            size = unit.format(" to ".join(dict.fromkeys(ends)))
            names, on = (part[key].unique().sort() for key in ("judge", "task"))
            # Figures on different scales make no range.
            if kind in IN_POINTS and len({result.evidence.tasks[task].scale for task in on}) > 1:
                size = "taken out"
            where = f" on {listing(on, 3)}" * (len(on) < len(tasks))
            if len(part) < len(names) * len(on):
                where = " on some tasks"
            verb, whose = "favoured" if up else "marked down", "their" if len(names) > 1 else "its"
            said = did.format(verb=verb, whose=whose)
            yield f"{listing(names, 5)} {said}{where}{f' ({size})' * bool(size)}."
    swayed = (pl.col("win_rate") - pl.col("unrelated_rate")).abs() > FAVOUR_IN_WINS
    partial = result.concerns.filter(pl.col("kind").str.ends_with("_wins"))
    for row in (
        result.win_rates.filter(swayed, pl.col("task").is_in(set(partial["task"])))
        .head(2)
        .to_dicts()
    ):
        yield (
            f"{row['model']} wins {percent(row['win_rate'])} of its comparisons"
            f"{on_task(row['task'])}, but {percent(row['unrelated_rate'])} before judges "
            "unrelated to either side."
        )
    checked = result.judges["peers"].count() + result.position["consistent_rate"].count()
    opposed = result.judges.filter(upper_bound(pl.col("peers"), pl.col("shared")) < WEAK).height
    if checked and not opposed and not result.concerns["kind"].is_in([*SERIOUS, "taste"]).any():
        yield "No judge shows a fault that correction cannot repair."


def _tastes(result: Bench) -> Iterator[str]:
    cases = [
        f"{judge} gives {model} {figure(result, task, 'taste', size)}{on_task(task)}"
        for task, judge, model, size in result.tastes.sort(-pl.col("estimate").abs()).rows()
    ]
    if cases:
        yield f"Against the other judges, {listing(cases, 4)}. Such a taste stays in the score."


def _panel(result: Bench) -> Iterator[str]:
    """What is true of the judges together."""
    rows, scales = result.agreement, {n: t.scale for n, t in result.evidence.tasks.items()}

    def tasks(chosen: pl.Expr, column: str, show: Callable[[float, Scale], str]) -> str:
        pairs = rows.filter(chosen).select("task", column).rows()
        return listing(
            (f"{task_name(task)} ({show(value, scales[task])})" for task, value in pairs), 5
        )

    weak = upper_bound(pl.col("people"), pl.col("labelled")) < WEAK
    if names := tasks(weak, "people", lambda value, _: f"rank correlation {number(value)}"):
        yield f"Even the whole panel barely follows people on {names}: treat its ranking with care."
    people = result.calibration.select("task", "model", "low", "high")
    reversed_ = (
        result.gaps.filter(pl.col("better") == pl.col("model"))
        .join(people, ["task", "model"], suffix="_a", maintain_order="left")
        .join(
            people.rename({"model": "other"}), ["task", "other"], suffix="_b", maintain_order="left"
        )
        .filter(pl.col("high_a") < pl.col("low_b"))["task", "model", "other"]
    )
    if names := listing((f"{b} above {a}{on_task(task)}" for task, a, b in reversed_.rows()), 3):
        yield f"People reverse the judges' order: they put {names}."
    if names := tasks(pl.col("alpha") < POOR_ALPHA, "alpha", lambda a, _: f"alpha {number(a)}"):
        yield f"Judges agree poorly on single outputs on {names}, so one verdict says little."
    point = pl.col("task").replace_strict({n: s.points(1) for n, s in scales.items()}, default=None)
    apart = (pl.col("above_people").abs() > point.cast(float) / 2) & pl.col("people").is_not_null()
    if names := tasks(apart, "above_people", lambda gap, scale: shown(gap, scale, signed=True)):
        yield f"The panel scores above (+) or below (−) people on {names}; see the calibration."
    graded = pl.col("task").is_in([name for name, scale in scales.items() if not scale.binary])
    crowded = graded & (pl.col("at_end") > CROWDED_END) & pl.col("alpha").is_not_null()
    if names := tasks(crowded, "at_end", lambda share, _: percent(share)):
        yield f"Many scores sit at one end of the scale on {names}, where corrections are rougher."


def _design(result: Bench) -> Iterator[str]:
    """What the data cannot tell, and what to collect."""
    cells, groups = result.cells, result.offsets.drop_nulls("group").group_by("task")
    linked = groups.agg(pl.len(), groups=pl.col("group").n_unique()).sort("task")
    if names := listing(map(task_name, linked.filter(len=1)["task"])):
        yield f"One judge alone scored {names}, so its strictness and tastes are in every score."
    if names := listing(map(task_name, linked.filter(pl.col("groups") > 1)["task"])):
        yield (
            f"On {names}, some judges share no output with the rest, so their strictness stays in "
            f"the scores, which are fair only if judges were drawn at random. {BRIDGE}"
        )
    if hidden := cells.filter(~pl.col("shown"), pl.col("judged") > 0).height:
        yield f"{count(hidden, 'score is', 'scores are')} hidden until more items make sure."
    judged, unscored = tallies(result)
    if unscored:
        total = count(judged + unscored, "verdict")
        yield f"No judge answered (U) in {unscored:,} of {total}; those are in no score."
    calibrated = set(result.calibration.drop_nulls("score")["task"])
    if names := listing(
        map(task_name, sorted(set(cells.drop_nulls("score")["task"]) - calibrated))
    ):
        yield (
            f"Scores on {names} are uncalibrated: a bias that all judges share would not show. "
            "`radar sample` makes a sheet for people to label."
        )
