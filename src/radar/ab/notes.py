"""What an A/B test left out and what it assumes, in sentences."""

from collections.abc import Iterator

import polars as pl

from radar.ab.arms import MIN_CLUSTERS, POSITION_BIAS
from radar.ab.comparison import Comparison
from radar.ab.contest import NO_ROW, Contest, Design
from radar.evidence import HUMAN, JUDGED, PICKED, SCORED
from radar.outcome import count, listing
from radar.report import percent


def doubts(contests: list[Contest]) -> Iterator[str]:
    """What may change the answer. The first contest is the one that decides."""
    for contest in contests:
        if absent := contest.counted.filter(u_reason=NO_ROW)["item"].n_unique():
            yield (
                f"On {contest.task} the candidate has no row for {count(absent, 'scenario')} that "
                "the incumbent has. Each counts as its U; if it was never meant to meet them, pass "
                "--shared-only (`shared_only=True`)."
            )
    if contests[0].arms.order_allowance > POSITION_BIAS:
        yield (
            "The candidate was mostly shown in one position, which judges may like or dislike. "
            "Judge each pair in both orders."
        )
    if contests[0].counted.select(PICKED.any()).item():
        yield "For want of other verdicts this rests on picked labels, which are no random sample."


def notes(contest: Contest, seen: Comparison, candidate: str) -> Iterator[str]:
    for design, rows in contest.unused.items():
        own = rows.filter(model=candidate)
        met = count(own["item"].n_unique(), "scenario")
        wins = percent(own.select(pl.mean("score")).item())
        yield (
            "Not counted: "
            + {
                Design.SCORES: f"the candidate's scores on {met}.",
                Design.HEAD_TO_HEAD: f"{met} head to head, where the candidate wins {wins}.",
                Design.BASELINE: "their comparisons with other models.",
            }[design]
        )
    yield from _raters(contest, seen)
    if contest.design == Design.BASELINE:
        opponents = listing(contest.counted["opponent"].unique().sort())
        yield f"Each arm's score is its win rate against {opponents}, which both met."
    if not seen.arms.shared:
        yield (
            "In the verdicts that count, the arms met different scenarios, so they are compared as "
            "separate groups. That is fair only if the scenarios were dealt out at random."
        )
    elif dropped := int(contest.arms.met.any(axis=0).sum() - seen.arms.met.any(axis=0).sum()):
        yield f"Left out {count(dropped, 'scenario')} that only one arm met."
    if seen.clusters < seen.scenarios:
        yield f"The scenarios form {count(seen.clusters, 'cluster')}; each counts once."
    if seen.people and not seen.people.test:
        units = "clusters" if seen.clusters < seen.scenarios else "scenarios"
        yield f"People's scale needs random labels on {MIN_CLUSTERS} {units} of each arm."
    elif seen.people:
        labels = contest.rows.filter(HUMAN, ~PICKED, SCORED)
        if not labels.select((pl.col("model").n_unique().over("rater") == 2).any()).item():
            yield "Nobody labelled both arms, so a lenient labeller would pass for a better arm."


def _raters(contest: Contest, seen: Comparison) -> Iterator[str]:
    counts = pl.col("rater").is_in(seen.arms.counted)
    others = contest.rows.filter(~counts)
    for kind, why in (
        (PICKED.all().over("rater"), "picked labels are no random sample"),
        (HUMAN, "people's labels are shown as a check on the judges"),
        (~JUDGED, "a model's labels are neither a judge's verdicts nor people's"),
        (pl.col("own").any().over("rater"), "a judge that wrote an arm may favour it"),
        (pl.lit(True), "a judge must have scored both arms"),
    ):
        if names := others.filter(kind)["rater"].unique().sort().to_list():
            yield f"Not counted: {listing(names)}; {why}."
        others = others.filter(~kind)
    if own := contest.rows.filter("own", counts)["rater"].unique().sort().to_list():
        yield f"{listing(own)} judged its own work, for want of another, and may favour it."
