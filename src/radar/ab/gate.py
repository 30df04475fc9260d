"""What a win must survive: people's labels, other tasks, U verdicts, and a held-out look."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from radar.ab.arms import Arms, by_cluster
from radar.ab.comparison import MIN_EFFECT, Comparison, Decision, Gate, p_text
from radar.ab.ttests import ALPHA
from radar.outcome import count, listing

Objections = Iterator[tuple[Decision, str]]


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    reason: str
    primary: Comparison
    guards: Mapping[str, Comparison]

    def figures(self) -> dict[str, Any]:
        """The decision and its figures, as `--json` prints them and a round stores them."""
        seen = self.primary
        open_question = self.decision == seen.verdict()[0] == Decision.NO_DIFFERENCE
        reach = seen.reach() if open_question else None
        return {
            "decision": self.decision,
            "reason": self.reason,
            "gate": seen.gate,
            "min_effect": seen.min_effect,
            **seen.figures(),
            "trimmed_p": seen.trimmed.p,
            "detectable_gain": reach and reach.detectable,
            "gain_to_settle": reach and reach.gain,
            "scenarios_needed": reach and reach.scenarios,
            "judges": seen.arms.counted,
            "guards": [
                {"task": task, "loses": guard.loses, **guard.figures(), "note": guard.shortfall}
                for task, guard in self.guards.items()
            ],
        }


def decide(
    arms: Arms,
    gate: Gate = "welch",
    guards: Mapping[str, Arms] | None = None,
    min_effect: float = MIN_EFFECT,
) -> Ruling:
    """A significant loss on any task is `worse`. Otherwise the gate decides, barring objections."""
    primary = Comparison(arms.fair(), gate, min_effect)
    others = {task: Comparison(guard.fair(), gate) for task, guard in (guards or {}).items()}
    told = primary.verdict()
    if lost := [task for task, guard in others.items() if guard.loses]:
        told = Decision.WORSE, f"The candidate is significantly worse on {listing(lost)}."
    elif told[0] != Decision.WORSE and primary.loses_paired and not primary.shortfall:
        loss = "On the scenarios that both met, the candidate is significantly worse"
        told = Decision.WORSE, f"{loss} ({p_text(primary.paired_p)})."
    elif told[0] == Decision.DEPLOY:
        told = next(_objections(primary, others), told)
    return Ruling(*told, primary, others)


def look_level(k: int) -> float:
    """The one-sided level of the k-th look at a held-out set. All looks together sum to ALPHA."""
    return ALPHA / (k * (k + 1))


def confirm(arms: Arms, k: int, guards: Mapping[str, Arms] | None = None) -> Ruling:
    """The k-th held-out look: a one-sided paired test, which must survive guards and U too."""

    def passes(seen: Comparison) -> bool:
        gain = by_cluster(seen.changes, seen.arms.clusters).sum()
        return bool(not seen.shortfall and gain > 0 and seen.paired_p / 2 < look_level(k))

    primary = Comparison(arms.fair(), "paired")
    others = {task: Comparison(guard.fair(), "paired") for task, guard in (guards or {}).items()}
    if primary.shortfall:
        told = Decision.UNDETERMINED, f"The held-out look gave no answer. {primary.shortfall}"
    elif primary.loses:
        told = Decision.WORSE, "But on the held-out scenarios it is significantly worse."
    elif lost := [task for task, guard in others.items() if guard.loses]:
        told = Decision.WORSE, f"But on the held-out scenarios it loses on {listing(lost)}."
    elif not passes(primary):
        told = Decision.NO_DIFFERENCE, "The held-out scenarios did not confirm it."
    elif not passes(primary.trimmed) or any(map(_u_may_hide_a_loss, others.values())):
        told = Decision.UNDETERMINED, "The held-out win does not survive the U verdicts."
    else:
        told = Decision.DEPLOY, "The held-out scenarios confirm it."
    return Ruling(*told, primary, others)


def _objections(seen: Comparison, guards: Mapping[str, Comparison]) -> Objections:
    """The gravest first."""
    yield from _peoples_objection(seen)
    if seen.trimmed.verdict()[0] != Decision.DEPLOY:
        yield Decision.UNDETERMINED, "The win does not survive the U verdicts: re-run the U rows."
    if unsure := [task for task, guard in guards.items() if _u_may_hide_a_loss(guard)]:
        hidden = f"U verdicts could hide a loss on {listing(unsure)}"
        yield Decision.UNDETERMINED, f"{hidden}: re-run the U rows."
    if seen.test and seen.test.interval[0] < seen.arms.order_allowance:
        yield (
            Decision.UNDETERMINED,
            "A judge's liking for one position could explain the win. Judge each pair in both "
            "orders or, if the order was shuffled, say so with --set ordered=false "
            '(`values={"ordered": "false"}`).',
        )


def _peoples_objection(seen: Comparison) -> Objections:
    """Where the labels show that the judges overstate the gain, it must pass on people's scale."""
    if not (seen.people and seen.people.overstated and (test := seen.people.test) and seen.sd):
        return
    shown = f"The judges see a gain, but {count(seen.people.labels, 'label')} show that they"
    shown += " overstate it: on people's scale"
    if test.p >= ALPHA:
        found = Decision.NO_DIFFERENCE, "there is no significant difference"
    elif test.difference < 0:
        found = Decision.WORSE, "the candidate is significantly worse"
    elif test.difference <= seen.min_effect * seen.sd:
        found = Decision.TOO_SMALL, "it is too small to matter"
    else:
        return
    yield found[0], f"{shown} {found[1]} ({p_text(test.p)})."


def _u_may_hide_a_loss(guard: Comparison) -> bool:
    left_short = any(guard.unscored) or not guard.arms.scored_both.any()
    return bool(guard.shortfall and left_short and np.nansum(guard.arms.u)) or guard.trimmed.loses
