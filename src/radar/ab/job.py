"""`radar ab`: read the verdicts, compare the arms, and add what became of a round's candidate."""

from dataclasses import replace
from typing import Annotated, Any, Unpack

from pydantic import Field

from radar.ab.compare import compare
from radar.ab.comparison import MIN_EFFECT, Decision, Gate
from radar.ab.result import ABTest
from radar.evidence import Evidence
from radar.evolve import records as evolve
from radar.evolve.result import fate
from radar.outcome import failing
from radar.params import checked
from radar.read.reading import Reading, read
from radar.workspace import Workspace


@checked
def ab(
    table: Any = None,
    *,
    incumbent: str | None = None,
    candidate: str | None = None,
    task: str | None = None,
    gate: Gate = "welch",
    min_effect: Annotated[float, Field(ge=0, allow_inf_nan=False)] = MIN_EFFECT,
    shared_only: bool = False,
    fail_on: str | list[str] | None = None,
    **reading: Unpack[Reading],
) -> ABTest:
    """Decide whether `candidate` should replace `incumbent`, from scores or comparisons.

    `table` and the reading options are those of `read`. The arms are two models, or the arms of a
    round. `task` decides, and every other task that they met is a guard. A win needs p < 0.05 by
    the `gate` ("welch" or "paired") and an effect size above `min_effect`. Where people's labels
    show that the judges overstate it, it must win on people's scale too.

    In a table, a scenario that only the incumbent has is the candidate's U, unless `shared_only`.
    `fail_on` names the decisions that make `outcome.exit_code` 4.
    """
    failing(fail_on, Decision)
    rounds, changes = [], []
    purposes = {"live", "evolution"}
    if table is None or (isinstance(table, Evidence) and table.stored):
        with Workspace(reading.get("workspace")).store(create=False) as store:
            rounds = [evolve.round_of(store, arm or "") for arm in (incumbent, candidate)]
            changes = evolve.deployments(store, rounds[0].name) if rounds[0] else []
        purposes = {"evolution" if played else "live" for played in rounds}
    test = compare(
        read(table, purposes=sorted(purposes), **reading),
        incumbent,
        candidate,
        task=task,
        gate=gate,
        min_effect=min_effect,
        shared_only=shared_only,
    )
    played = rounds[0] if rounds and rounds[0] == rounds[1] else None
    if played and test.candidate.startswith(played.arm("candidate")):
        decision, outcome = fate(played, changes)
        told = {"number": played.number, "date": played.date, "decision": decision}
        test = replace(
            test,
            decision=decision if test.decision == Decision.DEPLOY else test.decision,
            round=told | {"outcome": outcome},
        )
    return replace(test, exit_code=failing(fail_on, Decision, test.decision))
