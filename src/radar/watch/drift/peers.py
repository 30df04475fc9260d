"""Each judge against its peers on the same outputs, so that harder work moves no one.

Let Δ(j) be the change from the baseline in judge j's mean on the n outputs shared with peer k.
Summing over the peers that are not themselves to blame that night,

    shift = Σ n·(w(j,k)·Δ(j) - w(k,j)·Δ(k)) / Σ n·w(j,k)
    se²   = Σ n·Var(g)·(1 + n / the baseline's n) · design effect / (Σ n·w(j,k))²

The design effect, 1 + r·(peers on an output - 1), allows for the judge's own noise being in each
of its gaps. When the work has moved, an error in w shows as a shift, and the slack grows by that.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from radar.watch.drift import pairs
from radar.watch.drift.alarm import (
    ALERT,
    LEAST_VARIANCE,
    SEVERE,
    SUSPECTED,
    Array,
    Cusum,
    Limits,
    Reading,
    Shared,
    divide_or_zero,
    increment,
    leading,
    slack_for,
)
from radar.watch.drift.pairs import AT_ENDS, NIGHTS, SUM, WITHIN, WITHIN_CROSS, Baseline, N

# Blame is settled afresh each night over this many nights, with all that is known by then.
WINDOW = 28
# A pair is compared once it shares FEWEST outputs, and its baseline grows until it has ENOUGH.
FEWEST, ENOUGH = 10, 200
# A thin baseline's error comes back every night. On fewer shared scores no judge is severe.
FEWEST_FOR_SEVERE = 100
# Scores at an end of the scale cannot follow the work. Were all there, as on a pass/fail task,
# this share of a change in the work could show as a gap between unchanged judges.
CEILING_EFFECT = 0.4
# Near an end, a point of change in the work can move a judge's log variance by about this much.
CEILING_SCATTER = 0.25
# A judge's variance is taken to fall to a tenth at most, so that its log stays finite.
MOST_FALL = -0.9
# The layers of the window: the terms of the sums above, by night, judge and peer.
SHARED, GAP, WEIGHT, VARIANCE, BIAS, DESIGN_EXCESS = LAYERS = range(6)


class Peers:
    """The checks `peers` (a shift in level) and `agreement` (more scatter) for one task."""

    def __init__(self, judges: int, limits: Limits) -> None:
        self.limits = limits
        self._base = pairs.sums(np.empty((0, judges)))
        self._held = self._base.copy()
        self._fit = Baseline.fit(self._base)
        self._window = np.zeros((len(LAYERS), WINDOW, judges, judges))
        self._nights = deque([0] * WINDOW, maxlen=WINDOW)
        self._scatter = [Cusum(limits) for _ in range(judges)]
        self._suspected = np.zeros(judges, bool)

    @property
    def growing(self) -> Array:
        """Which pairs' baselines still take nights."""
        short = (self._base[NIGHTS] < self.limits.baseline_nights) | (self._base[N] < ENOUGH)
        return np.asarray(short & ~np.eye(len(short), dtype=bool))

    def restart(self, judge: int) -> dict[int, Reading]:
        """Forget a judge's past, and return what then remains of the others' shifts."""
        for kept in (self._base, self._held, self._window):
            kept[..., judge, :] = kept[..., judge] = 0
        self._scatter[judge] = Cusum(self.limits)
        return self._blame()

    def add(self, night: int, scores: Array) -> tuple[dict[int, Reading], dict[int, Reading]]:
        """Take a night's output by judge scores; return the shifts and the scatter by judge."""
        sums, fit, base = pairs.sums(scores), self._fit, self._base
        n = sums[N] * ((base[NIGHTS] >= self.limits.warm_up_nights) & (base[N] >= FEWEST))
        change = divide_or_zero(sums[SUM], sums[N]) - fit.mean
        work = np.abs(change + change.T) / 2
        at_ends = divide_or_zero(base[AT_ENDS], base[N]), divide_or_zero(sums[AT_ENDS], n)
        squares = pairs.gap_squares(fit.weight, sums[WITHIN], sums[WITHIN_CROSS])
        variance = divide_or_zero(squares, n - 1)
        usual = fit.variance + fit.excess * np.maximum(divide_or_zero(n, fit.nightly_n), 1)
        seen = ~np.isnan(scores)
        peers = seen * (seen.sum(1, keepdims=True) - 1)
        # Once it is multiplied by n and summed over the peers, this is the design effect less 1.
        design_excess = fit.gap_correlation * divide_or_zero(
            (peers * (peers - 1)).sum(0), peers.sum(0) * sums[N].sum(1)
        )
        self._nights.append(night)
        self._window[:, :-1] = self._window[:, 1:]
        self._window[:, -1] = n * np.stack(
            [
                np.ones_like(n),
                fit.weight * change - (fit.weight * change).T,
                fit.weight,
                np.maximum(usual, variance) * (1 + divide_or_zero(n, fit.n)),
                np.hypot(fit.slope_sd, CEILING_EFFECT * np.maximum(*at_ends)) * work,
                np.broadcast_to(design_excess[:, None], n.shape),
            ]
        )
        shifts, scatters = self._blame(), self._agreement(sums, n, variance, work, seen.sum(0))
        self._learn(sums, [j for j, r in (*shifts.items(), *scatters.items()) if r.level])
        return shifts, scatters

    def _learn(self, sums: Array, alarmed: list[int]) -> None:
        """Add the night to the baseline. One that may begin a change waits until that is known."""
        self._held += sums * self.growing
        self._held[:, alarmed] = self._held[:, :, alarmed] = 0
        calm = ~self._suspected & [not cusum.suspected for cusum in self._scatter]
        released = self._held * np.outer(calm, calm)
        if released[N].any():
            self._base += released
            self._held -= released
            self._fit = Baseline.fit(self._base)

    def _blame(self) -> dict[int, Reading]:
        """Blame the judge whose CUSUM peaks highest, and measure the rest without it; repeat."""
        trusted = np.ones(self._window.shape[1:3])
        blamed: dict[int, Cusum] = {}
        numbers = np.array(self._nights)
        while True:
            sums = np.einsum("stjk,tk->stj", self._window, trusted)
            read = sums[SHARED] > 0
            weight = np.where(read, sums[WEIGHT], 1)
            shift = sums[GAP] / weight
            se = np.where(read, np.sqrt(sums[VARIANCE] * (1 + sums[DESIGN_EXCESS])) / weight, 1)
            slack = slack_for(se, self.limits) + sums[BIAS] / weight
            # Both sides' CUSUMs for all judges at once: a random walk less its running minimum.
            walk = (increment(np.stack([shift, -shift]), se, slack) * read).cumsum(1)
            totals = (walk - np.minimum(np.minimum.accumulate(walk, 1), 0)).max(0)
            peaks = totals.max(0)
            peaks[list(blamed)] = 0
            series = np.stack([shift, se, slack], -1)
            if peaks[worst := int(peaks.argmax())] <= self.limits.alert:
                break
            own = read[:, worst]
            blamed[worst], changed = _follow(numbers[own], series[own, worst], self.limits)
            trusted[own & np.isin(numbers, changed), worst] = 0
        self._suspected = totals[-1] > self.limits.alert * SUSPECTED
        last = WINDOW - 1 - read[::-1].argmax(0)
        readings = {}
        for judge in np.flatnonzero(read.any(0)).tolist():
            cusum = blamed.get(judge) or Cusum(self.limits)
            value, error, allowed = series[last[judge], judge].tolist()
            most = SEVERE if self._base[N, judge].sum() >= FEWEST_FOR_SEVERE else ALERT
            readings[judge] = cusum.reading(value, error, allowed, most)
        return readings | self._splits(blamed, readings)

    def _splits(self, blamed: dict[int, Cusum], readings: dict[int, Reading]) -> dict[int, Reading]:
        """Where no majority stayed put, peers cannot say who moved: name all, and blame none."""
        alarmed = {judge: cusum for judge, cusum in blamed.items() if cusum.level}
        split = {}
        for judge, cusum in alarmed.items():
            nights = np.isin(self._nights, cusum.nights)
            met = np.flatnonzero(self._window[SHARED, nights, judge].sum(0)).tolist()
            steady = [peer for peer in met if peer not in alarmed]
            alike = [peer for peer in met if peer in alarmed and alarmed[peer].sign == cusum.sign]
            if len(steady) <= len(alike) + 1 and (own := readings.get(judge)):
                split[judge] = own = replace(own, level=ALERT, shared=Shared.SPLIT)
                mirrored = replace(own, value=-own.value, size=-(own.size or 0))
                split |= dict.fromkeys(steady, mirrored)
        return split

    def _agreement(
        self, sums: Array, n: Array, variance: Array, work: Array, scored: Array
    ) -> dict[int, Reading]:
        """log(tonight's Var(g) / the usual), over a judge's pairs, less any rise in the others."""
        df, fit = np.maximum(n - 1, 0), self._fit
        squares = pairs.gap_squares(np.ones_like(n), sums[WITHIN], sums[WITHIN_CROSS])
        # Wider work raises the unweighted variance alone, and a flat judge's rare low score only
        # the weighted one. A noisier judge raises both.
        unweighted = _log_ratio(divide_or_zero(squares, df), fit.unweighted_variance)
        rise = df * np.minimum(unweighted, _log_ratio(variance, fit.variance))
        own_df, size = df.sum(1), df.max(1)
        others_df = df.sum() - 2 * own_df
        others = divide_or_zero(rise.sum() - 2 * rise.sum(1), others_df)
        value = divide_or_zero(rise.sum(1), own_df) - np.maximum(others, 0)
        # Half of a pair's variance is the peer's. Around the mean of k peers, 1 in k + 1 would be.
        k = divide_or_zero(n.sum(1), scored)
        value = np.log1p(np.maximum(np.expm1(value) * 2 * k / (k + 1), MOST_FALL))
        se = np.sqrt(divide_or_zero(divide_or_zero((df * fit.kappa).sum(1), own_df), size))
        slack = np.maximum(math.log(self.limits.scatter_ratio), se)
        slack = np.hypot(slack, divide_or_zero((df * work).sum(1), own_df) * CEILING_SCATTER)
        readings = {}
        for judge in np.flatnonzero((size >= FEWEST) & (others_df > 0)).tolist():
            measured = float(value[judge]), float(se[judge]), float(slack[judge])
            self._scatter[judge].add(self._nights[-1], *measured)
            readings[judge] = self._scatter[judge].reading(*measured, most=ALERT)
        return readings


def _log_ratio(variance: Array, usual: Array) -> Array:
    return np.asarray(np.log((variance + LEAST_VARIANCE) / (usual + LEAST_VARIANCE)))


def _follow(nights: Array, series: Array, limits: Limits) -> tuple[Cusum, list[int]]:
    """A judge's alarm after these nights, and those on which it had changed."""
    sides = [Cusum(limits, 1), Cusum(limits, -1)]
    changed: set[int] = set()
    for night, measured in zip(nights.tolist(), series.tolist(), strict=True):
        for side in sides:
            side.add(night, *measured)
            if side.level:
                changed.update(side.nights)
    return leading(sides), list(changed)
