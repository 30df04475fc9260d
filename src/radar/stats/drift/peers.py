"""Each judge against its peers on the same outputs, so that harder work moves no one."""

import math
from dataclasses import replace

import numpy as np

from radar.stats.drift import pairs
from radar.stats.drift.alarm import (
    ALERT,
    LEAST_VARIANCE,
    SEVERE,
    Array,
    Cusum,
    Limits,
    Reading,
    leading,
    ratio,
    slack_for,
    steps,
)
from radar.stats.drift.pairs import AT_ENDS, NIGHTS, SUM, WITHIN, WITHIN_CROSS, Baseline, N

# Blame is settled afresh each night over this many nights, with all that is known by then.
WINDOW = 28
# A pair is compared once it shares FEWEST outputs, and its baseline grows until it has ENOUGH.
FEWEST, ENOUGH = 10, 200
# A thin baseline's error comes back every night. On fewer shared scores no judge is severe.
SOUND = 100
# Scores at an end of the scale cannot follow the work. Were all there, as on a pass/fail task,
# this share of a change in the work could show as a gap between unchanged judges.
BEND = 0.4
# What a night adds to the window for each pair, all summed over their shared outputs.
SHARED, GAP, WEIGHT, VARIANCE, DOUBT, TWICE = range(6)


class Peers:
    """The checks `peers` (a shift in level) and `agreement` (more scatter) for one task."""

    def __init__(self, judges: int, limits: Limits) -> None:
        self.limits = limits
        self._base = pairs.sums(np.empty((0, judges)))
        self._held = self._base.copy()
        self._fit = Baseline.fit(self._base)
        self._window = np.zeros((TWICE + 1, WINDOW, judges, judges))
        self._scatter = [Cusum(limits) for _ in range(judges)]
        self._stirring = np.zeros(judges, bool)

    def restart(self, judge: int) -> dict[int, Reading]:
        """Forget a judge's past, and return what then remains of the others' shifts."""
        for kept in (self._base, self._held, self._window):
            kept[..., judge, :] = kept[..., judge] = 0
        self._scatter[judge] = Cusum(self.limits)
        return self._blame()

    def add(self, scores: Array) -> tuple[dict[int, Reading], dict[int, Reading]]:
        """Take a night's output by judge scores; return the shifts and the scatter by judge."""
        night, fit, base = pairs.sums(scores), self._fit, self._base
        n = night[N] * ((base[NIGHTS] >= self.limits.warm_up_nights) & (base[N] >= FEWEST))
        moved = ratio(night[SUM], night[N]) - fit.mean
        work = np.abs(moved + moved.T) / 2
        bend = BEND * np.maximum(ratio(base[AT_ENDS], base[N]), ratio(night[AT_ENDS], n))
        scatter = ratio(pairs.squares(fit.weight, night[WITHIN], night[WITHIN_CROSS]), n - 1)
        usual = fit.variance + fit.excess * np.maximum(ratio(n, fit.usual_n), 1)
        seen = ~np.isnan(scores)
        peers = seen * (seen.sum(1, keepdims=True) - 1)
        # Gaps with several peers on one output all hold the judge's own noise.
        twice = fit.overlap * ratio((peers * (peers - 1)).sum(0), peers.sum(0) * night[N].sum(1))
        self._window[:, :-1] = self._window[:, 1:]
        self._window[:, -1] = n * np.stack(
            [
                np.ones_like(n),
                fit.weight * moved - (fit.weight * moved).T,
                fit.weight,
                np.maximum(usual, scatter) * (1 + ratio(n, fit.n)),
                np.hypot(fit.slope_sd, bend) * work,
                np.broadcast_to(twice[:, None], n.shape),
            ]
        )
        shifts, scatters = self._blame(), self._agreement(night, n, scatter, work, seen.sum(0))
        self._learn(night, [j for j, r in (*shifts.items(), *scatters.items()) if r.level])
        return shifts, scatters

    def _learn(self, night: Array, alarmed: list[int]) -> None:
        """Add the night to the baseline. One that may begin a change waits until that is known."""
        base = self._base
        growing = (base[NIGHTS] < self.limits.baseline_nights) | (base[N] < ENOUGH)
        self._held += night * growing
        self._held[:, alarmed] = self._held[:, :, alarmed] = 0
        calm = ~self._stirring & [not cusum.stirring for cusum in self._scatter]
        released = self._held * np.outer(calm, calm)
        if released[N].any():
            self._base += released
            self._held -= released
            self._fit = Baseline.fit(self._base)

    def _blame(self) -> dict[int, Reading]:
        """Blame the worst judge first, and measure the rest without it."""
        trusted = np.ones(self._window.shape[1:3])
        blamed: dict[int, tuple[Cusum, Array]] = {}
        while True:
            sums = np.einsum("stjk,tk->stj", self._window, trusted)
            read = sums[SHARED] > 0
            weight = np.where(read, sums[WEIGHT], 1)
            shift = sums[GAP] / weight
            se = np.where(read, np.sqrt(sums[VARIANCE] * (1 + sums[TWICE])) / weight, 1)
            slack = slack_for(se, self.limits) + sums[DOUBT] / weight
            walk = (steps(np.stack([shift, -shift]), se, slack) * read).cumsum(1)
            totals = (walk - np.minimum(np.minimum.accumulate(walk, 1), 0)).max(0)
            peaks = totals.max(0)
            peaks[list(blamed)] = 0
            series = np.stack([shift, se, slack], -1)
            if peaks[worst := int(peaks.argmax())] <= self.limits.alert:
                break
            nights = np.flatnonzero(read[:, worst])
            cusum, changed = _follow(series[nights, worst], self.limits)
            trusted[nights[changed], worst] = 0
            blamed[worst] = cusum, nights[len(nights) - cusum.nights :]
        self._stirring = totals[-1] > self.limits.alert / 4
        last = WINDOW - 1 - read[::-1].argmax(0)
        readings = {}
        for judge in np.flatnonzero(read.any(0)).tolist():
            cusum = blamed[judge][0] if judge in blamed else Cusum(self.limits)
            value, error, allowed = series[last[judge], judge].tolist()
            most = SEVERE if self._base[N, judge].sum() >= SOUND else ALERT
            readings[judge] = cusum.reading(value, error, allowed, most)
        return readings | self._splits(blamed, readings)

    def _splits(
        self, blamed: dict[int, tuple[Cusum, Array]], readings: dict[int, Reading]
    ) -> dict[int, Reading]:
        """Where no majority stayed put, peers cannot say who moved: name all, and blame none."""
        standing = {j: blame for j, blame in blamed.items() if blame[0].level}
        split = {}
        for judge, (cusum, nights) in standing.items():
            met = np.flatnonzero(self._window[SHARED, nights, judge].sum(0)).tolist()
            steady = [peer for peer in met if peer not in standing]
            alike = [p for p in met if p in standing and standing[p][0].sign == cusum.sign]
            if len(steady) <= len(alike) + 1 and (own := readings.get(judge)):
                split[judge] = own = replace(own, level=ALERT, shared="split")
                mirrored = replace(own, value=-own.value, size=-(own.size or 0))
                split |= dict.fromkeys(steady, mirrored)
        return split

    def _agreement(
        self, night: Array, n: Array, scatter: Array, work: Array, scored: Array
    ) -> dict[int, Reading]:
        """The log of a judge's scatter over its usual, less any rise among the other judges."""
        free, fit = np.maximum(n - 1, 0), self._fit
        plain = ratio(pairs.squares(np.ones_like(n), night[WITHIN], night[WITHIN_CROSS]), free)
        # Wider work raises the plain scatter alone, and a flat judge's rare low score the other.
        rise = free * np.minimum(_rise(plain, fit.plain), _rise(scatter, fit.variance))
        own, size = free.sum(1), free.max(1)
        others = free.sum() - 2 * own
        value = ratio(rise.sum(1), own) - np.maximum(ratio(rise.sum() - 2 * rise.sum(1), others), 0)
        # Half of a pair's scatter is the peer's. Around the mean of k peers, 1 in k + 1 would be.
        k = ratio(n.sum(1), scored)
        value = np.log1p(np.maximum(np.expm1(value) * 2 * k / (k + 1), -0.9))
        se = np.sqrt(ratio(ratio((free * fit.tails).sum(1), own), size))
        slack = np.maximum(math.log(self.limits.scatter_ratio), se)
        # Near an end of the scale, a change in the work changes each judge's scatter differently.
        slack = np.hypot(slack, ratio((free * work).sum(1), own) / 4)
        readings = {}
        for judge in np.flatnonzero((size >= FEWEST) & (others > 0)).tolist():
            measured = float(value[judge]), float(se[judge]), float(slack[judge])
            self._scatter[judge].add(*measured)
            readings[judge] = self._scatter[judge].reading(*measured, most=ALERT)
        return readings


def _rise(variance: Array, usual: Array) -> Array:
    return np.asarray(np.log((variance + LEAST_VARIANCE) / (usual + LEAST_VARIANCE)))


def _follow(series: Array, limits: Limits) -> tuple[Cusum, Array]:
    """A judge's alarm after these nights, and on which of them it had changed."""
    sides = [Cusum(limits, 1), Cusum(limits, -1)]
    changed = np.zeros(len(series), bool)
    for end, night in enumerate(series.tolist(), 1):
        for side in sides:
            side.add(*night)
            if side.level:
                changed[end - side.nights : end] = True
    return leading(sides), changed
