"""The best panel of each size, and how closely it would follow people on other outputs.

A hundred labels are too few to compare panels directly. So they only fit a target: the weighted
mean of the judges that best predicts them. Panels are compared with that target on all outputs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from radar.bench.agreement import correlation, levelled, midranks, ranks, spearman
from radar.bench.graded import LATEST, Graded
from radar.bench.intervals import Floats, Ints, codes, dense, mean_by, ratio, standardised
from radar.evidence import LIVE
from radar.people.calibration import MIN_LABELS, WEAKEST

FOLDS = 10
MOST_OUTPUTS = 3000  # they fix a correlation with the target to about 0.003
MOST_JUDGES = 50  # the largest panel that is tried, short of the whole
WEIGHTS = 0.4  # the prior sd of all judges' own weights together, in sds of the labels
LEAST_NOISE = 0.25  # of a judge's variance, so that two copies cannot take all the weight
ALIKE = 0.01  # of judges this close in correlation with the target, the cheapest is taken
USUAL = 0.4  # the published sets' mean correlation of a panel with people, used without labels


def shared(graded: Graded, judges: Sequence[str]) -> pl.DataFrame:
    """These judges' scores less their offsets, on the outputs that most of them scored.

    A judge that has changed counts only as it is now.
    """
    rows = graded.rows.with_columns(output=graded.fit.verdicts.output, value=levelled(graded.fit))
    rows = rows.filter(LIVE, pl.col("judge").is_in(judges)).filter(LATEST)
    scored_by = pl.len().over("output")
    return rows.filter(scored_by > scored_by.max() / 2)


@dataclass(frozen=True)
class Scores:
    """One task. `judged` is by output and judge, and `human` by output; both may hold NaN."""

    judged: Floats
    human: Floats
    cluster: Ints
    binary: bool = False

    @classmethod
    def of(cls, graded: Graded, judges: Sequence[str]) -> "Scores":
        """These judges' centred scores, on the outputs that are `shared`."""
        rows, n = shared(graded, judges), len(judges)
        outputs, output = np.unique(rows["output"], return_inverse=True)
        cell = output * n + rows["judge"].replace_strict(judges, range(n)).to_numpy()
        value = rows["value"].to_numpy()
        means = mean_by(cell, value - value.mean(), len(outputs) * n).reshape(-1, n)
        cluster = codes(graded.outputs["cluster"])[0][outputs]
        return cls(means, graded.human[outputs], cluster, graded.task.scale.binary)

    @property
    def labelled(self) -> Ints:
        """The outputs that have labels, if they are enough to learn from."""
        known = np.flatnonzero(np.isfinite(self.human))
        return known if len(known) >= MIN_LABELS and np.ptp(self.human[known]) else known[:0]

    def mean(self, panel: Sequence[int], rows: Ints) -> Floats:
        """An output that none of the panel scored counts as an average one."""
        scores = self.judged[np.ix_(rows, np.array(panel))]
        return np.nan_to_num(ratio(np.nansum(scores, axis=1), np.isfinite(scores).sum(axis=1)))


@dataclass(frozen=True)
class Chooser:
    """`tasks` have centred scores. `labs` numbers each judge's lab from 0; -1 is unknown."""

    tasks: Sequence[Scores]
    labs: Ints
    prices: Floats

    def options(self) -> tuple[list[list[int]], dict[str, Floats]]:
        """The panels, smallest first, and for each:

        `whole`, its rank correlation with the whole panel; `people`, `low` and `high`, that with
        people, cross-validated; `untied`, the same with no credit for ties on pass/fail; and
        `expected_loss`, how much of the whole panel's correlation with people the targets say that
        it loses. Each is a mean over the tasks.
        """
        sampled = [_sample(len(task.human)) for task in self.tasks]
        pairs = list(zip(self.tasks, sampled, strict=True))
        targets = [_target(task, task.labelled, rows) for task, rows in pairs]
        panels = list(self._grow(targets, sampled))
        whole, loss = [], []
        for (task, rows), target in zip(pairs, targets, strict=True):
            ranked = np.array([ranks(task.mean(panel, rows)) for panel in panels])
            whole.append(ranked @ ranked[-1] / len(rows))
            ceiling, follows = USUAL, ranked @ ranks(target) / len(rows)
            if len(known := task.labelled):
                measured = spearman(task.mean(panels[-1], known), task.human[known])[0]
                ceiling = np.fmax(measured, WEAKEST)
            loss.append(ceiling * (1 - follows / max(follows[-1], 1e-9)))
        people, low, high, untied = self._cross_validated(sampled, len(panels)).T
        figures = {"whole": np.mean(whole, axis=0), "expected_loss": np.mean(loss, axis=0)}
        return panels, figures | {"people": people, "low": low, "high": high, "untied": untied}

    def diverse(self, panel: Sequence[int]) -> bool:
        """Whether it spans two labs, or there are not two to span."""
        return len({self.labs[judge] for judge in panel} - {-1}) > 1 or bool(self.labs.max() < 1)

    def _cross_validated(self, sampled: Sequence[Ints], sizes: int) -> Floats:
        """Each label is set against the panels that were chosen without its fold.

        A panel's ranks are standardised on their own. Ranking different folds' panels together
        would break their ties at random, and understate them all.
        """
        known = [task.labelled for task in self.tasks]
        if not any(map(len, known)):
            return np.full((sizes, 4), np.nan)
        folds = [_folds(task.cluster[own]) for task, own in zip(self.tasks, known, strict=True)]
        scored = [np.empty((2, sizes, len(own))) for own in known]
        parts = list(zip(self.tasks, known, folds, sampled, scored, strict=True))
        labelled = [part for part in parts if len(part[1])]
        for k in np.unique(np.concatenate(folds)):
            targets = [_target(task, own[fold != k], rows) for task, own, fold, rows, _ in parts]
            for size, panel in enumerate(self._grow(targets, sampled)):
                for task, own, fold, _, held_out in labelled:
                    midrank, out = midranks(task.mean(panel, own)), fold == k
                    held_out[:, size, out] = standardised(midrank)[out], midrank[out]
        found = []
        for task, own, _, _, (held_out, unscaled) in labelled:
            people = ranks(task.human[own])
            r = np.array([correlation(score, people, task.cluster[own]) for score in held_out])
            # Against pass/fail labels, fewer judges gain by tying more outputs. A covariance of
            # ranks gains nothing by that, and is in proportion to the area under the ROC curve.
            covariance = ratio(unscaled @ people / len(own), unscaled[-1].std())
            found.append(np.column_stack([r, covariance if task.binary else r[:, 0]]))
        return np.asarray(np.mean(found, axis=0))

    def _grow(self, targets: Sequence[Floats], sampled: Sequence[Ints]) -> Iterator[list[int]]:
        """The best judge, the best of all pairs, and then that pair with one more at a time."""
        everyone, moments = list(range(len(self.labs))), []
        for task, rows, target in zip(self.tasks, sampled, targets, strict=True):
            grid = np.nan_to_num(task.judged[rows])
            grid -= grid.mean(axis=0)
            moments.append((target @ grid / len(rows), grid.T @ grid / len(rows)))
        panel: list[int] = []
        for size in range(1, min(len(everyone), MOST_JUDGES + 1)):
            larger = [sorted([*panel, judge]) for judge in everyone if judge not in panel]
            tried = [list(pair) for pair in combinations(everyone, 2)] if size == 2 else larger
            panels = np.array([p for p in tried if size != 2 or self.diverse(p)])
            follows = np.zeros(len(panels))
            for with_target, covariance in moments:
                variance = covariance[panels[:, :, None], panels[:, None, :]].sum(axis=(1, 2))
                correlation = ratio(with_target[panels].sum(axis=1), np.sqrt(variance.clip(0)))
                follows += np.nan_to_num(correlation).round(9) / len(moments)
            cost = self.prices[panels].sum(axis=1)
            best = np.lexsort((-follows, cost, follows < follows.max() - ALIKE))[0]
            panel = panels[best].tolist()
            yield panel
        yield everyone


def options(
    tasks: Sequence[Graded], judges: Sequence[str], prices: Mapping[str, float]
) -> pl.DataFrame:
    """The best panel of each size, for all these tasks at once."""
    named = pl.concat(task.rows["judge", "judge_lab"].drop_nulls().unique() for task in tasks)
    lab = dict(sorted(named.rows()))
    known = sorted(set(lab.values()))
    chooser = Chooser(
        [Scores.of(task, judges) for task in tasks],
        labs=np.array([known.index(lab[judge]) if judge in lab else -1 for judge in judges]),
        prices=np.array([prices[judge] for judge in judges]),
    )
    panels, figures = chooser.options()
    names = [[judges[j] for j in panel] for panel in panels]
    # The measured loss is unbiased but noisy. The expected one is stable, but too high.
    measured = pl.col("untied").last() - pl.col("untied")
    return pl.DataFrame(figures, nan_to_null=True).with_columns(
        size=pl.Series(map(len, panels)),
        judges=pl.Series(names),
        labs=pl.Series(len({lab[judge] for judge in panel if judge in lab}) for panel in names),
        cost=pl.Series(chooser.prices[panel].sum() for panel in panels),
        loss=pl.mean_horizontal(measured, "expected_loss"),
        diverse=pl.Series(map(chooser.diverse, panels)),
    )


def _target(task: Scores, labelled: Ints, rows: Ints) -> Floats:
    """On `rows`, the judges' standardised mean, with the weights fitted to these labels.

    It is a ridge regression of the labels' ranks on a mean in which noisy judges weigh less, and
    on each judge's distance from that. With no labels it is the plain mean.
    """
    judges = task.judged.shape[1]

    def filled(outputs: Ints) -> Floats:
        scores = task.judged[outputs]
        return np.where(np.isnan(scores), task.mean(range(judges), outputs)[:, None], scores)

    plain = task.mean(range(judges), rows)
    if not len(labelled) or not plain.std() > 0:
        return standardised(plain)
    start = _factor_weights(filled(rows))

    def terms(outputs: Ints) -> Floats:
        scores = filled(outputs)
        return np.column_stack([scores @ start, scores - (scores @ start)[:, None]])

    x = terms(rows)
    own = terms(labelled) / x[:, 0].std()
    own -= own.mean(axis=0)
    penalty = np.diag(np.r_[1, np.full(judges, judges / WEIGHTS**2)])
    weights = np.linalg.solve(own.T @ own + penalty, own.T @ ranks(task.human[labelled]))
    weights[0] = max(weights[0], WEAKEST)
    return standardised(x @ weights)


def _factor_weights(scores: Floats) -> Floats:
    """Each judge's weight in a one-factor model: its loading over its own variance.

    In a plain mean the noisiest judge moves most, and would seem to be the one that it needs.
    """
    judges = scores.shape[1]
    if judges < 3:  # It takes a third to tell which of two is the noisy one.
        return np.full(judges, 1 / judges)
    covariance = np.cov(scores.T)
    total = covariance.diagonal().clip(1e-12)
    loading = np.sqrt(total / 2)
    for _ in range(30):
        own = np.maximum(total - loading**2, LEAST_NOISE * total)
        shared = covariance @ loading - own * loading
        loading = shared / np.sqrt(max(loading @ shared, 1e-12))
        loading = np.minimum(loading.clip(0), np.sqrt(total))
    weight = loading / own + 1e-9
    return np.asarray(weight / weight.sum())


def _sample(outputs: int) -> Ints:
    return np.sort(np.random.default_rng(0).permutation(outputs)[:MOST_OUTPUTS])


def _folds(cluster: Ints) -> Ints:
    """Whole clusters are held out, unless they are too few to leave enough behind."""
    unit = dense(cluster) if len(np.unique(cluster)) >= FOLDS // 2 else np.arange(len(cluster))
    return unit % FOLDS
