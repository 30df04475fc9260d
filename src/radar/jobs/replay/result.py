"""A replay's figures, and the recommendation that follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from radar.evidence import Evidence
from radar.jobs.golive import MIN_SHARED_ITEMS
from radar.llm import Tally
from radar.outcome import Outcome, count, listing
from radar.stats import swap

# Below these, a difference between the judges is not worth holding a swap for.
SCORE_CHANGE = 0.15  # in points of a 1-10 scale
U_RISE = 0.05
AGREEMENT_DROP = 0.1
MIN_CORRELATION = 0.2

_DISTANCE = ("mean_shift", "mean_abs_difference", "correlation")


@dataclass(frozen=True)
class Replay:
    """`tasks` holds each task's figures, `cells` each model's score before and after, and `pairs`
    each output's two scores, `old` and `new`. `gate` is what still bars the candidate from going
    live; None where that does not apply.
    """

    candidate: str
    replaces: str | None
    evidence: Evidence
    tally: Tally
    dry_run: bool
    gate: Sequence[str] | None
    report: str
    tasks: Sequence[Mapping[str, Any]] = ()
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    pairs: pl.DataFrame = field(default_factory=pl.DataFrame)
    cost_a_verdict: Mapping[str, Any] = field(default_factory=dict)

    @property
    def incumbent(self) -> str:
        if self.replaces == self.candidate:
            return f"the seated {self.replaces}"
        return self.replaces or "the panel"

    @property
    def objections(self) -> list[str]:
        """What speaks against the change, in sentences."""
        found = [
            f"It would move {c['model']} on {c['task']} from {c['band_before']} to "
            f"{c['band_after']} ({c['before']:.2f} to {c['after']:.2f}), beyond noise."
            for c in self._cells("caused")
        ]
        if tastes := [c for c in self._cells("differs") if not c["caused"] and self._matters(c)]:
            cells = listing(
                f"{c['model']} on {c['task']} ({c['after'] - c['before']:+.2f})"
                for c in sorted(tastes, key=lambda c: -abs(c["after"] - c["before"]))
            )
            found.append(f"It would change the scores of {cells}.")
        for task in self.tasks:
            found += [f"On {task['task']} {fault}." for fault in self._faults(task)]
        return found

    @property
    def recommendation(self) -> str:
        """`go`, `hold`, or `undetermined` where too few items were scored by both."""
        if self.objections:
            return "hold"
        enough = self.tasks and all(task["items"] >= MIN_SHARED_ITEMS for task in self.tasks)
        return "go" if enough and not self._unseen else "undetermined"

    @property
    def _unseen(self) -> list[str]:
        """The published models that the two did not both score, if those are most."""
        shown = self._cells("shown")
        unseen = [cell["model"] for cell in shown if cell["p_adjusted"] is None]
        return sorted(set(unseen)) if 2 * len(unseen) > len(shown) else []

    @property
    def outcome(self) -> Outcome:
        tally, attention = self.tally, self.tally.problems()
        headline = tally.forecast() if self.dry_run else self._advice()
        return Outcome(
            "Shadow replay",
            headline,
            self.report,
            tuple(attention),
            tally.exit_code,
            self.evidence.simulated,
        ).having_read(self.evidence.notes)

    def to_json(self) -> dict[str, Any]:
        # Points of different scales cannot be averaged; `tasks` then has each task's.
        pooled = len({self.evidence.tasks[task["task"]].scale for task in self.tasks}) == 1
        distance = swap.distance(self.pairs) if pooled else {}
        known = not self.cells.is_empty()
        return {
            "candidate": self.candidate,
            "replaces": self.replaces,
            "recommendation": self.recommendation,
            "objections": self.objections,
            "pairs": sum(task["pairs"] for task in self.tasks),
            **{key: distance.get(key) for key in _DISTANCE},
            "bands_moved": self.cells["moved"].sum() if known else None,
            "bands_moved_by_chance": self.cells["chance"].sum() if known else None,
            "moves_caused": self._cells("caused"),
            "tasks": list(self.tasks),
            "cells": self.cells.to_dicts(),
            "dry_run": self.dry_run,
            "calls": self.tally.calls,
            "cost": self.tally.cost,
            "undetermined": self.tally.undetermined,
            "go_live_shortfalls": self.gate,
        }

    def _ipython_display_(self) -> None:
        from radar.jobs.replay import views

        views.whole(self)._ipython_display_()

    def _cells(self, flag: str) -> list[dict[str, Any]]:
        return [cell for cell in self.cells.to_dicts() if cell[flag]]

    def _matters(self, cell: Mapping[str, Any]) -> bool:
        scale = self.evidence.tasks[cell["task"]].scale
        return bool(abs(cell["after"] - cell["before"]) >= scale.points(SCORE_CHANGE))

    def _faults(self, task: Mapping[str, Any]) -> list[str]:
        faults, better = [], False
        # Five more U verdicts at least, so that a handful of outputs decides nothing.
        if task["new_u_rate"] - task["old_u_rate"] > max(U_RISE, 5 / task["outputs"]):
            faults.append(
                f"it left {task['new_u_rate']:.0%} of its verdicts U, against "
                f"{task['old_u_rate']:.0%} for {self.incumbent}"
            )
        for target, whom in (("people", "people"), ("peers", "the other judges")):
            if (versus := task[target]) and versus["high"] is not None:
                better |= versus["low"] > 0
                if versus["high"] < 0 and versus["old"] - versus["new"] > AGREEMENT_DROP:
                    faults.append(
                        f"it agrees less with {whom} than {self.incumbent} does (Spearman "
                        f"{versus['new']:.2f} against {versus['old']:.2f})"
                    )
                break  # Where people labelled, they are the better yardstick.
        unrelated = (task["correlation"] or 0) < MIN_CORRELATION and task["sd"]
        if unrelated and task["items"] >= MIN_SHARED_ITEMS and not better:
            faults.append(f"its scores hardly follow those of {self.incumbent}")
        return faults

    def _advice(self) -> str:
        change = f"replacing {self.incumbent} with" if self.replaces else "adding"
        change, figures = f"{change} {self.candidate}", self.to_json()
        if self.recommendation == "undetermined" and self._unseen:
            return f"No recommendation on {change}: they share no work by {listing(self._unseen)}."
        if self.recommendation == "undetermined":
            items = min((task["items"] for task in self.tasks), default=0)
            return (
                f"No recommendation on {change}: on some task both have scored only "
                f"{count(items, 'item')}, and it takes {MIN_SHARED_ITEMS}."
            )
        if self.recommendation == "go":
            return (
                f"Nothing speaks against {change}: over {count(figures['pairs'], 'output')} that "
                "both scored, it moves no published band beyond noise."
            )
        if caused := len(figures["moves_caused"]):
            return f"Hold off {change}: it would move {count(caused, 'published band')}."
        return (
            f"Look closer before {change}: it moves no band beyond noise, but judges differently."
        )
