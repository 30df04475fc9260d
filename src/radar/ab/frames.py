"""The figures that try to knock a decision down: by test, judge, scenario and length."""

import numpy as np
import polars as pl

from radar import u_reasons
from radar.ab.comparison import ARMS, Comparison
from radar.ab.contest import Contest, Design
from radar.ab.gate import Ruling, decide
from radar.ab.ttests import at_equal_length
from radar.bench.intervals import frame
from radar.evidence import SCORED, Evidence
from radar.report import percent

MAX_JUDGES = 40  # leaving out each in turn takes time as the square of their number
MAX_MEASURED = 5_000  # scenarios whose texts are read for their length
REGRESSIONS = 5  # a task


def tests(seen: Comparison) -> pl.DataFrame:
    """Each estimate of the difference."""
    found = [("welch", seen.welch, None), ("paired", seen.paired, seen.paired_p)]
    if seen.trimmed is not seen:
        found.append(("trimmed for U", seen.trimmed.test, seen.trimmed.p))
    if seen.people:
        found.append(("people's scale", seen.people.test, None))
    return pl.DataFrame(
        {"test": name, **seen.shown(test), "p": p or test.p, "gate": name == seen.gate}
        for name, test, p in found
        if test
    )


def by_judge(ruling: Ruling) -> pl.DataFrame:
    """Each judge alone on the deciding task, and the decision without it on any task."""
    seen, rows = ruling.primary, []
    arms, judges = seen.arms, seen.arms.counted
    if not seen.test or len(judges) > MAX_JUDGES:
        return pl.DataFrame()
    for judge in judges:
        it = np.array(arms.judges) == judge
        alone, without = seen.of(arms.only(it)), None
        if len(judges) > 1:
            guards = {
                task: guard.arms.only(np.array(guard.arms.judges) != judge)
                for task, guard in ruling.guards.items()
                if guard.arms.counted != [judge]
            }
            without = decide(arms.only(~it), seen.gate, guards, seen.min_effect).decision
        decisive = without != ruling.decision
        rest = {"decision_without": without and str(without), "decisive": decisive}
        rows.append({"judge": judge, **alone.shown(alone.test), "p": alone.p, **rest})
    return pl.DataFrame(rows)


def by_scenario(task: str, seen: Comparison) -> pl.DataFrame:
    """The numbers that were tested, in the task's own values. `gain` is above 0 where better."""
    arms = seen.arms
    scores = dict(zip(ARMS, arms.sign * seen.numbers, strict=True))
    rows = frame(item=list(arms.items), cluster=arms.clusters, **scores, gain=seen.changes)
    return rows.filter(pl.Series(np.asarray(arms.met.any(axis=0)))).with_columns(
        task=pl.lit(task), rate=arms.binary, change=arms.sign * pl.col("gain")
    )


def words(contest: Contest, evidence: Evidence, candidate: str) -> pl.DataFrame:
    """By item, each arm's mean number of words; no rows without texts."""
    written = contest.counted.filter(SCORED).select("output_id", "model", "item").unique()
    written = written.filter(pl.col("item").rank("dense") <= MAX_MEASURED)
    texts = evidence.texts(written["output_id"].to_list()).join(written, "output_id")
    length, new = pl.col("output").str.count_matches(r"\S+"), pl.col("model") == candidate
    return texts.group_by("item").agg(
        incumbent_words=length.filter(~new).mean(), candidate_words=length.filter(new).mean()
    )


def length(seen: Comparison, lengths: pl.DataFrame) -> pl.DataFrame:
    """The regression of each scenario's change in score on its change in length."""
    aligned = frame(item=list(seen.arms.items)).join(lengths, "item", "left", maintain_order="left")
    fitted = at_equal_length(seen.changes, aligned.drop("item").to_numpy().T, seen.arms.clusters)
    terms = "at equal length", "for twice the length"
    return pl.DataFrame(
        {"term": term, **seen.shown(test), "p": test.p}
        for term, test in zip(terms, fitted, strict=False)
    )


def regressions(
    contest: Contest, seen: Comparison, evidence: Evidence, names: tuple[str, str]
) -> pl.DataFrame:
    """The scenarios that fell furthest, with each arm's latest output and what was said of it."""
    fell = by_scenario(contest.task, seen).filter(pl.col("gain").round(9) < 0)
    worst = fell.sort(pl.col("gain").round(9), "item").head(REGRESSIONS)
    rows = contest.counted.filter(
        pl.col("item").is_in(worst["item"].to_list()), pl.col("rater").is_in(seen.arms.counted)
    ).filter(pl.col("output_id") == pl.col("output_id").max().over("item", "model"))
    reasons = evidence.reasons if contest.design == Design.SCORES else evidence.pair_reasons
    rows = rows.join(reasons(rows["row"].to_list()), "row", "left").sort("rater", "row")
    said = [
        f"{rater}: {_in_words(score, contest)}. {reason or ''}".strip()
        for rater, score, reason in rows.select("rater", "score", "reason").iter_rows()
    ]
    texts = evidence.texts(rows["output_id"].unique().to_list())
    sides = (
        rows.with_columns(said=pl.Series(said, dtype=pl.String))
        .group_by("item", "model", "output_id")
        .agg(pl.col("said").str.join("\n"))
        .join(texts, "output_id", "left")
    )
    for arm, name in zip(ARMS, names, strict=True):
        own = {f"{arm}_input": "input", f"{arm}_output": "output", f"{arm}_verdicts": "said"}
        side = sides.filter(model=name).select("item", **own)
        worst = worst.join(side, "item", "left", maintain_order="left")
    return worst.with_columns(input=pl.coalesce(f"{arm}_input" for arm in ARMS))


def undetermined(contest: Contest, seen: Comparison, candidate: str) -> pl.DataFrame:
    """Each U verdict on a scenario that was tested."""
    tested = by_scenario(contest.task, seen)["item"]
    rows = contest.counted.filter(~SCORED, pl.col("item").is_in(tested.implode()))
    meanings = {why: u_reasons.explain(why) for why in rows["u_reason"].drop_nulls().unique()}
    return rows.select(
        "item",
        "u_reason",
        task=pl.lit(contest.task),
        arm=pl.when(model=candidate).then(pl.lit(ARMS[1])).otherwise(pl.lit(ARMS[0])),
        judge="rater",
        why=pl.col("u_reason").replace(meanings),
    ).sort("arm", "item", "judge")


def _in_words(score: float | None, contest: Contest) -> str:
    if score is None:
        return "U"
    if not contest.arms.binary:
        return f"{score:.3g}"
    passes, wins = {0.0: "fail", 1.0: "pass"}, {0.0: "loss", 0.5: "tie", 1.0: "win"}
    return (passes if contest.design == Design.SCORES else wins).get(score, percent(score))
