"""All the checks of one task, night after night, and what they say together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from radar.watch.drift.alarm import ALERT, OK, RECENT, Array, Limits, Reading, Shared
from radar.watch.drift.anchors import Anchors
from radar.watch.drift.peers import Peers
from radar.watch.drift.rates import Rate

Checks = dict[str, Reading]


@dataclass(frozen=True)
class Night:
    """Scores are output by judge, in points of a 1-10 scale, NaN where there is none.

    `anchors` has the same rows every night. `calls` is judge by (U, attempts, outages, design
    effect).
    """

    live: Array | None
    anchors: Array | None
    calls: Array


class TaskWatch:
    """Feed it a task's nights in order, which it numbers from 1. No reading looks ahead."""

    def __init__(self, judges: int, limits: Limits) -> None:
        self.limits = limits
        self.rates = [Rate(limits) for _ in range(judges)]
        self._peers = Peers(judges, limits)
        self._anchors = [Anchors(limits) for _ in range(judges)]
        self._checks: list[Checks] = [{} for _ in range(judges)]
        self._absent = np.full(judges, RECENT)
        self._night = 0

    def add(self, night: Night) -> list[tuple[int, str]]:
        """Take a night; return the (judge, check) pairs that it measured."""
        asked = np.flatnonzero(night.calls[:, 1]).tolist()
        self._night += 1
        self._absent += 1
        self._absent[asked] = 0
        fresh: dict[tuple[int, str], Reading] = {}
        calls = night.calls.tolist()
        hit = [calls[j][0] >= self.limits.severe_rate * calls[j][1] for j in asked]
        everyone = all(hit) and len(asked) >= min(2, len(self._present()))
        for judge in asked:
            rate = self.rates[judge].add(*calls[judge], everyone=everyone, night=self._night)
            fresh[judge, "no_score"] = rate
            if night.anchors is not None:
                readings = self._anchors[judge].add(self._night, night.anchors[:, judge])
                fresh |= {(judge, check): reading for check, reading in readings.items()}
        if night.live is not None:
            shifts, scatters = self._peers.add(self._night, night.live)
            self._set_shifts(shifts)
            scored = np.isfinite(night.live).sum(0).tolist()
            fresh |= {(j, "peers"): reading for j, reading in shifts.items() if scored[j]}
            fresh |= {(j, "agreement"): reading for j, reading in scatters.items()}
        for (judge, check), reading in fresh.items():
            self._checks[judge][check] = reading
        return list(fresh)

    def settled(self, asked: list[int], live: list[int], anchored: list[int]) -> bool:
        """Whether a night of these judges could add nothing to a baseline, and end no alarm."""
        return not (
            any(self.rates[judge].growing for judge in asked)
            or any(self._anchors[judge].growing for judge in anchored)
            or self._peers.growing[np.ix_(live, live)].any()
            or any(reading.level for judge in asked for reading in self._checks[judge].values())
        )

    def restart(self, judges: Iterable[int]) -> None:
        """Accept these judges as they are now: their next nights make a new baseline."""
        for judge in judges:
            self._checks[judge] = {}
            self.rates[judge], self._anchors[judge] = Rate(self.limits), Anchors(self.limits)
            self._set_shifts(self._peers.restart(judge))

    def state(self) -> dict[int, Checks]:
        """The latest checks of each judge seen lately. Anchors outrank peers on who moved."""
        state = {judge: dict(self._checks[judge]) for judge in self._present()}
        anchored = {j: checks["anchors"] for j, checks in state.items() if "anchors" in checks}
        moved = [judge for judge, reading in anchored.items() if reading.level]
        if len(moved) == len(anchored) > 1:
            for judge in moved:
                alike = replace(anchored[judge], level=ALERT, shared=Shared.EVERYONE)
                state[judge]["anchors"] = alike
        peers = {judge: checks["peers"] for judge, checks in state.items() if "peers" in checks}
        # The peers have it wrong, or cannot say, when they do not blame a judge that has moved.
        misled = any(not peers[j].level or peers[j].shared for j in moved if j in peers)
        for judge, reading in peers.items():
            if reading.level and judge in anchored and judge not in moved:
                state[judge]["peers"] = replace(reading, level=OK if misled else ALERT)
        return state

    def _present(self) -> list[int]:
        return [judge for judge, nights in enumerate(self._absent.tolist()) if nights < RECENT]

    def _set_shifts(self, shifts: dict[int, Reading]) -> None:
        for judge, checks in enumerate(self._checks):
            checks.pop("peers", None)
            if judge in shifts:
                checks["peers"] = shifts[judge]
