"""One round: run the incumbent, get a candidate, test it, and confirm it on held-out scenarios."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from radar.ab.arms import MIN_SCENARIOS, Arms
from radar.ab.comparison import Decision
from radar.ab.gate import Ruling, confirm, decide, look_level
from radar.evolve import generator, live
from radar.evolve import records as evolve
from radar.evolve.records import Deployment, Round, Source
from radar.evolve.trial import Trial

# With more of its scenarios unscored, a candidate that shows no gain has not had its test.
MOST_UNSCORED = 0.2

Result = tuple[Decision, str, dict[str, Any]]


def play(trial: Trial, earlier: Sequence[Round], history: Sequence[Deployment]) -> Result:
    """The decision, its reason and its evidence. A step that the store holds is not done again."""
    setup, task = trial.setup, trial.setup.config.task
    incumbent = trial.run("incumbent", trial.round.incumbent)
    scored = incumbent.filter(task=task).drop_nulls("score")["item"].n_unique()
    if scored < min(MIN_SCENARIOS, setup.working.height / 2):
        reason = f"The incumbent was scored on {scored} of {setup.working.height} scenarios."
        return Decision.UNDETERMINED, reason, {}
    candidate = trial.round.candidate or _propose(trial, incumbent, earlier, history)
    if candidate is None:
        return Decision.UNDETERMINED, "The generator gave no prompt.", {}
    if repeat := _repeat(candidate, trial.round, earlier, history):
        return Decision.UNDETERMINED, f"The proposal {repeat}, so it was not tested.", {}

    arms = _arms(trial, incumbent, trial.run("candidate", candidate))
    working = decide(arms.pop(task), setup.config.gate, arms, setup.config.min_effect)
    evidence = {"task": task, "working": working.figures()}
    unscored = working.primary.unscored[1]
    if setup.shortfall and working.decision in (Decision.DEPLOY, Decision.UNDETERMINED):
        return Decision.UNDETERMINED, setup.shortfall, evidence
    if working.decision == Decision.NO_DIFFERENCE and (
        unscored > MOST_UNSCORED * setup.working.height
    ):
        return (
            Decision.UNDETERMINED,
            f"The candidate has no score on {unscored} scenarios.",
            evidence,
        )
    if working.decision != Decision.DEPLOY:
        return working.decision, working.reason, evidence

    k, look = _look(trial, candidate)
    evidence["held_out"] = look.figures() | {"look": k, "level": look_level(k)}
    return look.decision, f"{working.reason} {look.reason}", evidence


def _propose(
    trial: Trial, verdicts: pl.DataFrame, earlier: Sequence[Round], history: Sequence[Deployment]
) -> str | None:
    """An edit of the prompt file; or else a candidate whose one test failed; or else a new one."""
    tried, written = [past.candidate for past in earlier], trial.setup.written
    unsettled = (
        earlier[-1].candidate if earlier and earlier[-1].decision == Decision.UNDETERMINED else None
    )
    if not any(same(written, text) for text in (*tried, *(change.prompt for change in history))):
        evolve.add_proposal(trial.store, trial.round, Source.PROMPT_FILE, written)
    elif (
        unsettled
        and tried.count(unsettled) == 1
        and not _repeat(unsettled, trial.round, earlier, history)
    ):
        evolve.add_proposal(trial.store, trial.round, Source.RETRY, unsettled)
    else:
        generator.propose(trial, verdicts, earlier, live.rolled_back(history))
    return evolve.rounds(trial.store, trial.round.name, trial.round.number)[0].candidate


def _repeat(
    candidate: str, now: Round, earlier: Sequence[Round], history: Sequence[Deployment]
) -> str | None:
    """Why another test of this prompt could only be a second throw of the dice."""
    if same(candidate, now.incumbent):
        return "is the live prompt"
    if any(same(candidate, text) for text in live.rolled_back(history)):
        return "is a prompt that was rolled back"
    tests = [
        past for past in earlier if past.basis == now.basis and same(candidate, past.candidate)
    ]
    looks = sum(past.look is not None for past in tests)
    if looks > 1 or any(past.decision != Decision.UNDETERMINED for past in tests):
        return f"repeats round {tests[0].number}'s"
    return None


def _look(trial: Trial, candidate: str) -> tuple[int, Ruling]:
    """The look is on record before it is taken, so that killing the run cannot win it back."""
    hashes = trial.setup.held_out["hash"].to_list()
    k = trial.round.look or evolve.add_look(trial.store, trial.round, hashes)
    incumbent = trial.run("incumbent", trial.round.incumbent, held_out=True)
    arms = _arms(trial, incumbent, trial.run("candidate", candidate, held_out=True))
    return k, confirm(arms.pop(trial.setup.config.task), k, arms)


def _arms(trial: Trial, *verdicts: pl.DataFrame) -> dict[str, Arms]:
    rows = pl.concat(verdicts)
    return {
        name: Arms.of(rows.filter(task=name), "candidate", task)
        for name, task in trial.setup.tasks.items()
    }


def same(prompt: str, other: str | None) -> bool:
    """Whether two prompts differ only in their spacing."""
    return other is not None and prompt.split() == other.split()
