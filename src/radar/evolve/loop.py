"""The evolution loop: rounds that propose a prompt, test it, and deploy it only on a real win."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from radar import llm
from radar.ab.comparison import Decision
from radar.ab.gate import look_level
from radar.evolve import live
from radar.evolve import records as evolve
from radar.evolve.records import Action, Round
from radar.evolve.result import Evolution
from radar.evolve.rounds import play
from radar.evolve.setup import Config, Setup
from radar.evolve.trial import AtTheCap, Trial
from radar.hashing import digest
from radar.llm.costs import require_prices
from radar.outcome import count
from radar.params import RunDate, checked
from radar.store import Store
from radar.workspace import Workspace

UNDETERMINED_IN_A_ROW = 3
WORN_OUT_LOOKS = 10


@checked
def run_evolution(
    *,
    rounds: Annotated[int, Field(ge=0)] = 1,
    max_cost: Annotated[float, Field(ge=0)] | None = None,
    date: RunDate | None = None,
    workspace: str | Path | None = None,
) -> Evolution:
    """Propose and test prompts as `params/evolve.yaml` describes, and deploy only on a real win.

    With `rounds=0` it only reports. `max_cost` is in dollars, for all the rounds together; a round
    that it stops goes on in the next run.
    """
    home = Workspace(workspace)
    config = Config.of(home)
    with home.lock("evolve"), home.store(create=False) as store:
        live.publish(home, store, config.name)
        if not rounds:
            history = evolve.rounds(store, config.name)
            return Evolution.of(config.name, history, evolve.deployments(store, config.name))
        setup = Setup.of(config, home, store)
        if max_cost is not None:
            require_prices(setup.models)
        with llm.budget(max_cost):
            return _Loop(home, store, setup, date or dt.date.today()).run(rounds)


@dataclass
class _Loop:
    home: Workspace
    store: Store
    setup: Setup
    date: dt.date

    def __post_init__(self) -> None:
        self.name = self.setup.config.name
        self.history = evolve.rounds(self.store, self.name)
        self.attention = [self.setup.shortfall] if self.setup.shortfall else []
        self.exit_code = 0

    def run(self, rounds: int) -> Evolution:
        self._start()
        played: list[Round] = []
        while len(played) < rounds:
            played.append(self._round())
            last = [past.decision for past in played[-UNDETERMINED_IN_A_ROW:]]
            if last[-1] is None or self.exit_code or self.setup.shortfall:
                break
            if len(played) < rounds and last == [Decision.UNDETERMINED] * UNDETERMINED_IN_A_ROW:
                self.attention.append(f"Stopped after {len(last)} undetermined rounds in a row.")
                break
        looks = evolve.looks_at(self.store, self.setup.held_out["hash"].to_list())
        if looks >= WORN_OUT_LOOKS:
            self.attention.append(
                f"The held-out set is worn out: after {looks} looks the next needs p < "
                f"{look_level(looks + 1):.2g}. Replace all its scenarios with new ones."
            )
        return Evolution.of(
            self.name,
            self.history,
            evolve.deployments(self.store, self.name),
            played,
            notes=self._notes(looks),
            attention=list(dict.fromkeys(self.attention)),
            exit_code=self.exit_code,
        )

    def _start(self) -> None:
        """Until a round has won, the live prompt is whatever the user's file says."""
        changes = evolve.deployments(self.store, self.name)
        if not changes or (
            changes[-1].action == Action.START and changes[-1].prompt != self.setup.written
        ):
            evolve.add_deployment(
                self.store, self.name, self.date, Action.START, self.setup.written
            )
            live.publish(self.home, self.store, self.name)

    def _round(self) -> Round:
        changes = evolve.deployments(self.store, self.name)
        now = self._open(changes[-1].prompt)
        trial = Trial(self.store, self.setup, self.home.root, now, self.date)
        try:
            decision, reason, evidence = play(trial, self.history[:-1], changes)
            self._close(decision, reason, evidence, trial.problems())
        except AtTheCap:
            self.attention.append(
                f"Round {now.number} stopped at the cost cap. Run again to go on."
            )
        self.exit_code = trial.tally.exit_code
        now = self._reload(now.number)
        if not (trial.tally.few_u and now.candidate) or trial.crashes or self.exit_code:
            self.attention += trial.problems()
        self.attention += trial.tally.changes
        return now

    def _open(self, incumbent: str) -> Round:
        """The unfinished round, if nothing that it depends on has changed, or else a new one."""
        basis = digest(incumbent, self.setup.conditions)
        if self.history and self.history[-1].decision is None:
            if self.history[-1].basis == basis:
                return self.history[-1]
            changed = "prompt, scenarios, target, tasks or panel"
            reason = f"Left unfinished, and then the {changed} changed."
            self._close(Decision.UNDETERMINED, reason, {}, [])
        number = len(self.history) + 1
        simulated = any(model.mode == "simulated" for model in self.setup.models)
        row = {"number": number, "basis": basis, "incumbent": incumbent, "simulated": simulated}
        evolve.add_round(self.store, self.name, self.date, list(self.setup.working["hash"]), **row)
        return self._reload(number)

    def _close(
        self, decision: Decision, reason: str, evidence: dict[str, Any], problems: Sequence[str]
    ) -> None:
        now = self._reload(self.history[-1].number)
        if decision == Decision.UNDETERMINED:
            reason = " ".join([reason, *problems[:2]])
        evolve.add_result(self.store, now, self.date, decision, reason, evidence)
        live.publish(self.home, self.store, self.name)
        self._reload(now.number)

    def _reload(self, number: int) -> Round:
        self.history[number - 1 :] = evolve.rounds(self.store, self.name, number)
        return self.history[-1]

    def _notes(self, looks: int) -> list[str]:
        setup = self.setup
        return [
            f"{count(setup.working.height, 'scenario')} to work on and {setup.held_out.height:,} "
            f"held out, which have had {count(looks, 'look')}. The next look needs p < "
            f"{look_level(looks + 1):.2g}.",
            *setup.notes,
        ]
