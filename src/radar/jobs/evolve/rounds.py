"""One round: run the incumbent, get a candidate, test it, and confirm it on held-out scenarios."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from radar.jobs.evolve import generator, live
from radar.jobs.evolve.trial import Trial
from radar.stats.ab import Decision, confirm, decide, look_level
from radar.stats.arms import MIN_SCENARIOS, Arms
from radar.store import evolve
from radar.store.evolve import Deployment, Round

# With more of its scenarios unscored, a candidate that shows no gain has not had its test.
MOST_UNSCORED = 0.2

Result = tuple[str, str, dict[str, Any]]


def play(trial: Trial, earlier: Sequence[Round], history: Sequence[Deployment]) -> Result:
    """The decision, its reason and its evidence. A step that the store holds is not done again."""
    setup, task = trial.setup, trial.setup.config.task
    incumbent = trial.run("incumbent", trial.round.incumbent)
    scored = incumbent.filter(task=task).drop_nulls("score")["item"].n_unique()
    if scored < min(MIN_SCENARIOS, setup.working.height / 2):
        reason = f"The incumbent was scored on {scored} of {setup.working.height} scenarios."
        return "undetermined", reason, {}
    candidate = trial.round.candidate or _propose(trial, incumbent, earlier, history)
    if candidate is None:
        return "undetermined", "The generator gave no prompt.", {}
    if repeat := _repeat(candidate, trial.round, earlier, history):
        return "undetermined", f"The proposal {repeat}, so it was not tested.", {}

    arms = _arms(trial, incumbent, trial.run("candidate", candidate))
    working = decide(arms.pop(task), setup.config.gate, arms)
    evidence = {"task": task, "working": working.to_json()}
    unscored = working.primary.unscored[1]
    if setup.shortfall and working.decision in ("deploy", "undetermined"):
        return "undetermined", setup.shortfall, evidence
    if working.decision == "no_significant_difference" and (
        unscored > MOST_UNSCORED * setup.working.height
    ):
        return "undetermined", f"The candidate has no score on {unscored} scenarios.", evidence
    if working.decision != "deploy":
        return working.decision, working.reason, evidence

    k, look = _look(trial, candidate)
    evidence["held_out"] = look.to_json() | {"look": k, "level": look_level(k)}
    return look.decision, f"{working.reason} {look.reason}", evidence


def _propose(
    trial: Trial, verdicts: pl.DataFrame, earlier: Sequence[Round], history: Sequence[Deployment]
) -> str | None:
    """An edit of the prompt file; or else a candidate whose one test failed; or else a new one."""
    tried, written = [past.candidate for past in earlier], trial.setup.written
    unsettled = (
        earlier[-1].candidate if earlier and earlier[-1].decision == "undetermined" else None
    )
    row = {"round_id": trial.round.id}
    if not any(same(written, text) for text in (*tried, *(change.prompt for change in history))):
        trial.store.insert("proposals", **row, candidate=written, source="prompt_file")
    elif (
        unsettled
        and tried.count(unsettled) == 1
        and not _repeat(unsettled, trial.round, earlier, history)
    ):
        trial.store.insert("proposals", **row, candidate=unsettled, source="retry")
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
    if looks > 1 or any(past.decision != "undetermined" for past in tests):
        return f"repeats round {tests[0].number}'s"
    return None


def _look(trial: Trial, candidate: str) -> tuple[int, Decision]:
    """The look is on record before it is taken, so that killing the run cannot win it back."""
    k = trial.round.look
    if k is None:
        hashes = trial.setup.held_out["hash"].to_list()
        k = evolve.looks_at(trial.store, hashes) + 1
        trial.store.insert("looks", round_id=trial.round.id, look=k, scenarios=json.dumps(hashes))
    incumbent = trial.run("incumbent", trial.round.incumbent, held_out=True)
    arms = _arms(trial, incumbent, trial.run("candidate", candidate, held_out=True))
    return k, confirm(arms[trial.setup.config.task], k)


def _arms(trial: Trial, *verdicts: pl.DataFrame) -> dict[str, Arms]:
    return {
        task: Arms.of(rows, "candidate", binary=trial.setup.tasks[task].scale.binary)
        for (task,), rows in pl.concat(verdicts).group_by("task", maintain_order=True)
    }


def same(prompt: str, other: str | None) -> bool:
    """Whether two prompts differ only in their spacing."""
    return other is not None and prompt.split() == other.split()
