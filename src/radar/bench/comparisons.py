"""Everything that the bench says of one task's comparisons."""

from typing import Any

import numpy as np
import polars as pl

from radar.bench import pairwise
from radar.bench.agreement import MIN_OUTPUTS, kendall
from radar.bench.graded import slice_columns
from radar.bench.intervals import Floats, Ints, codes, mean_by, quantile, ratio
from radar.bench.pairwise import PAIR, RELATED, SCORE
from radar.bench.ratings import Ratings
from radar.evidence import SCORED, Evidence
from radar.explore import disagreement, scan, traits
from radar.explore.scan import MIN_CLUSTERS, Measurement

HUMAN = pl.col("human")
# A pair's outputs in the order of their ids, and the share of the win that went to the first.
PAIR_KEY = pl.min_horizontal(PAIR).alias("output_a"), pl.max_horizontal(PAIR).alias("output_b")
_SHARE = pl.when(pl.col("output_a") < pl.col("output_b")).then(SCORE).otherwise(1 - SCORE)


def compare(
    evidence: Evidence, name: str, rated: tuple[pl.DataFrame, pl.DataFrame] | None = None
) -> dict[str, pl.DataFrame]:
    """The bench's frames on one task's comparisons. A frame with nothing to say is absent.

    `rated` is the judges' ratings and their gaps, if they are at hand.
    """
    evidence = evidence.only(name)
    rows = pairwise.settled(evidence.comparisons)
    if rows.is_empty():
        return {}
    rates = pairwise.win_rates(rows)
    frames = {"win_rates": rates, "position": pairwise.position(rows)}
    if rates["judged"].sum():
        frames["matchups"] = pairwise.matchups(rows, rates["model"].to_list())
        frames["pair_preference"] = pairwise.preference(rows)

    about = traits.of_comparisons(evidence)
    games, labels = by_judges_and_people(rows)
    for prefix, own, known in (("", games, rated), ("people_", labels, None)):
        if len(own):
            table, frames[f"{prefix}rating_gaps"] = known or rate(own)[:2]
            frames[f"{prefix}ratings"] = _at_equal_length(table, own, about)
    if len(judged := rows.filter(~HUMAN)):
        pairs = described(evidence, about)
        votes = _votes(rows, pairs)
        frames["judges"] = _judges(judged, votes, frames.get("people_ratings"))
        frames |= _scan(evidence, name, votes, pairs) if len(votes) else {}
    return frames


def contests(rows: pl.DataFrame) -> pl.DataFrame:
    """The settled verdicts that say something about two models."""
    return rows.filter(SCORED, pl.col("model_a") != pl.col("model_b"))


def by_judges_and_people(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The judges' `contests`, and people's."""
    # A table of labels lists each pair in one order, which is seldom the order that people saw.
    return contests(rows.filter(~HUMAN)), contests(rows.filter(HUMAN).with_columns(ordered=False))


def _at_equal_length(table: pl.DataFrame, games: pl.DataFrame, about: pl.DataFrame) -> pl.DataFrame:
    """The ratings, with `rating_at_equal_length` where `about`, the outputs' traits, allows it."""
    a, b = (_of(about, "length", games[side]) for side in PAIR)
    difference = ((a - b) / (a + b)).to_numpy()
    # On a minority of the verdicts, it would differ from the rating for other reasons.
    if (known := np.isfinite(difference)).mean() <= 0.5:
        return table
    equal = Ratings.of(games.filter(known), difference[known]).table()
    equal = equal.select("model", rating_at_equal_length="rating")
    return table.join(equal, "model", maintain_order="left") if len(equal) == len(table) else table


def rate(games: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, Ratings]:
    """Ratings, tests of their gaps, and a fit to draw from, in which every rating is finite.

    The last two leave out a judge's verdicts on its own family wherever others judged that pair.
    """
    fitted = Ratings.of(games)
    table = fitted.table()
    ends = "model_a", "model_b"
    pair = pl.min_horizontal(ends).alias("one"), pl.max_horizontal(ends).alias("two")
    fair = games.filter(~RELATED | RELATED.all().over(pair))
    fitted = fitted if len(fair) == len(games) else Ratings.of(fair)
    gaps = fitted.gaps(table["model"].to_list())
    if fitted.group.any():  # One tie for each pair that met gives a clean sweep a finite size.
        ties = fair.sort(*ends, "rater").unique(ends, keep="first", maintain_order=True)
        ties = ties.with_columns(score=0.5, ordered=False, cluster=pl.lit(""))
        fitted = Ratings.of(pl.concat([fair, ties]))
    partial = pairwise.both_sides(fair.filter(RELATED)).select(model="model_a", other="model_b")
    partial = partial.unique().with_columns(note=pl.lit(pairwise.ONLY_RELATED))
    return table, gaps.update(partial, on=["model", "other"]), fitted


def _of(about: pl.DataFrame, trait: str, outputs: pl.Series) -> pl.Series:
    return about[trait].gather(about["output_id"].search_sorted(outputs))


def described(evidence: Evidence, about: pl.DataFrame) -> pl.DataFrame:
    """A row for each pair of one task's outputs, lower id first, with its extra columns and traits.

    A pair has a trait if either output has. `doublings` is log2 of the ratio of their lengths.
    """
    kept = pl.col("item", "cluster", *slice_columns(evidence)).first(ignore_nulls=True)
    pairs = evidence.comparisons.group_by(*PAIR_KEY).agg(kept).sort(PAIR)
    a, b = (_of(about, "length", pairs[side]) for side in PAIR)
    made = {
        t: _of(about, t, pairs["output_a"]) | _of(about, t, pairs["output_b"])
        for t in traits.TRAITS
    }
    made |= {"length": (a + b) / 2, "doublings": (a / b).log(2)}
    return pairs.with_columns(**{key: made[key] for key in made if key not in pairs})


def _votes(rows: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Each judge's share of each pair over both orders, with its peers' and people's mean."""
    shares = (
        rows.filter(SCORED, pl.col("output_a") != pl.col("output_b"))
        .group_by("rater", "human", *PAIR_KEY)
        .agg(score=_SHARE.mean())
        .join(pairs.select(*PAIR, "cluster").with_row_index("unit"), PAIR)
    )
    people = shares.filter(HUMAN).group_by("unit").agg(people=SCORE.mean())
    others = pl.len().over("unit") - 1
    return (
        shares.filter(~HUMAN)
        .sort("rater", "unit")
        .with_columns(peers=pl.when(others > 0).then((SCORE.sum().over("unit") - SCORE) / others))
        .join(people, "unit", "left", maintain_order="left")
    )


def _judges(rows: pl.DataFrame, votes: pl.DataFrame, people: pl.DataFrame | None) -> pl.DataFrame:
    """Per judge: how its verdicts follow its peers' and people's, and its order of the models."""
    table, own = [], votes.partition_by("rater", as_dict=True)
    for key, verdicts in sorted(rows.partition_by("rater", as_dict=True).items()):
        mine = own.get(key, votes.clear())
        row: dict[str, Any] = {"judge": key[0], "compares": True}
        row |= {"judged": verdicts["score"].count(), "undetermined": verdicts["score"].null_count()}
        row |= {"shared": mine["peers"].count(), "labelled": mine["people"].count()}
        for other in ("peers", "people"):
            if len(both := mine.drop_nulls(other)) >= MIN_OUTPUTS:
                names = other, f"{other}_low", f"{other}_high"
                row |= zip(names, _correlation(both, other), strict=True)
        if row["labelled"] >= MIN_OUTPUTS:
            each = verdicts.select(*PAIR_KEY, said=_SHARE).join(mine, PAIR).select("said", "people")
            said, label = signs = np.sign((each.drop_nulls().to_numpy().T - 0.5).round(9))
            same, ties = np.mean(said == label), np.mean(signs == 0, axis=1)
            # Which of a pair comes first is arbitrary, so chance gives each side half of the wins.
            chance = ties.prod() + (1 - ties).prod() / 2
            row |= {"agreement": same, "kappa": float(ratio(same - chance, np.array(1 - chance)))}
        if people is not None and len(games := contests(verdicts)):
            row["ranking"] = _ranking(Ratings.of(games).table(), people)
        table.append(row)
    return pl.DataFrame(table, infer_schema_length=None)


def _correlation(votes: pl.DataFrame, other: str) -> list[float]:
    """Spearman's correlation with each pair seen from both sides, and its clustered interval."""
    shares = ((votes[name] - 0.5).round(9) for name in ("score", other))
    x, y = (pl.concat([s, -s]).rank().to_numpy()[: len(s)] - len(s) - 0.5 for s in shares)
    x, y = ratio(x, np.sqrt(x @ x)), ratio(y, np.sqrt(y @ y))
    r, (cluster, names) = float(np.clip(x @ y, -1, 1)), codes(votes["cluster"])
    if len(names) < 4:
        return [r, np.nan, np.nan]
    cluster_scores = np.bincount(cluster, x * y - r * (x * x + y * y) / 2)
    inner = np.clip(r, -1 + 1 / len(x), 1 - 1 / len(x))
    # On Fisher's scale, and never surer than as many independent pairs would be.
    error = max(np.sqrt(cluster_scores @ cluster_scores) / (1 - inner**2), (len(x) - 3) ** -0.5)
    half = float(quantile(np.array(len(names) - 1.0))) * error
    low, high = np.tanh(np.arctanh(inner) + np.array([-half, half]))
    return [r, min(low, r), max(high, r)]


def _ranking(judge: pl.DataFrame, people: pl.DataFrame) -> float | None:
    """Kendall's tau-b of two sets of ratings, over three or more models that both rate."""
    both = judge.join(people, "model").drop_nulls(["rating", "rating_right"])
    if len(both) < 3 or both.n_unique(["group", "group_right"]) > 1:
        return None
    return kendall(*both["rating", "rating_right"].to_numpy().T.round(6))


def _scan(
    evidence: Evidence, name: str, votes: pl.DataFrame, pairs: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Where a judge agrees less than the other judges do, and how far it favours length."""
    (judge, judges), cluster = codes(votes["rater"]), codes(pairs["cluster"])[0]
    unit = votes["unit"].to_numpy().astype(np.intp)
    share, peers, people = (votes[key].to_numpy() for key in ("score", "peers", "people"))
    readings: list[Measurement] = []
    for against, reference in (("peers", peers), ("people", people)):
        if (at := np.isfinite(reference)).any():
            close = 1 - abs(share - reference)[at]
            readings += scan.by_judge(judges, judge[at], unit[at], close, against, "agreement")
            units, mean = _by_unit(unit[at], close)
            readings.append(Measurement(None, against, "agreement", units, mean, sign=-1))
    if readings and cluster.max() + 1 < MIN_CLUSTERS:
        return disagreement.unscanned(name)
    # Two judges are always equally far from each other.
    readings = [r for r in readings if len(judges) > 2 or not (r.peers and r.against == "peers")]
    rows = evidence.comparisons
    pair = rows.select(pl.struct(*PAIR_KEY).rank("dense")).to_series().to_numpy().astype(np.intp)
    names = traits.constant_columns(rows, pair, slice_columns(evidence))
    names += [key for key in ("length", *traits.TRAITS) if key not in evidence.extras]
    slices = scan.over_slices(readings, traits.cuts(pairs, names), cluster)

    doublings, slopes = pairs["doublings"].cast(pl.Float64, strict=False).to_numpy(), []
    for j, who in enumerate([*judges, None] if np.isfinite(doublings).any() else []):
        for against, reference in (("people", people), ("peers", peers))[: 2 if who else 1]:
            at = np.isfinite(reference) & ((judge == j) | (who is None))
            (units, said), (_, other) = (
                _by_unit(unit[at], x[at] - 0.5) for x in (share, reference)
            )
            unknown = np.full(len(units), np.nan)
            reading = Measurement(
                who, against, "wins", units, said, other, unknown, peers=against == "peers"
            )
            if (row := scan.along(reading, doublings, None, cluster))["p"].count():
                slopes.append(row.with_columns(remark=pl.lit(None, pl.String)))
                break
    return disagreement.worded(
        name, slices, slopes, disagreement.MATTERS_IN_WINS, "percentage points"
    )


def _by_unit(unit: Ints, value: Floats) -> tuple[Ints, Floats]:
    """The units that occur, and the mean value of each."""
    units = np.unique(unit)
    return units, mean_by(unit, value)[units]
