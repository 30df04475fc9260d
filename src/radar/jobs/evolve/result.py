"""What a run of the evolution loop returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from radar.jobs.evolve import live
from radar.outcome import Outcome, count
from radar.store.evolve import Deployment, Round


@dataclass(frozen=True)
class Evolution:
    """`rounds` are this run's; `history` and `changes` go back to the first."""

    name: str
    history: Sequence[Round]
    changes: Sequence[Deployment]
    rounds: Sequence[Round] = ()
    notes: Sequence[str] = ()
    attention: Sequence[str] = ()
    exit_code: int = 0

    @property
    def prompt(self) -> str | None:
        """The live text; None before the first round."""
        return self.changes[-1].prompt if self.changes else None

    @property
    def deployed(self) -> int:
        return sum(played.decision == "deploy" for played in self.rounds)

    @property
    def outcome(self) -> Outcome:
        simulated = any(past.simulated for past in self.history)
        title, attention = f"Evolution of {self.name}", tuple(self.attention)
        return Outcome(title, self._headline(), "evolution", attention, self.exit_code, simulated)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rounds": [_round_json(played) for played in self.rounds],
            "deployed": self.deployed,
            "prompt": self.prompt,
            "prompt_file": live.live_file(self.name),
            "simulated": self.outcome.simulated,
            "notes": list(self.notes),
        }

    def _headline(self) -> str:
        if not self.history:
            return "No round has run yet."
        winner = live.lineage(self.changes)[-1].round
        if winner and self.deployed:
            return f"Round {winner}'s prompt is now live. {self.history[winner - 1].reason}"
        whose = f"Round {winner}'s prompt" if winner else "Your own prompt"
        if not self.rounds:
            return f"{whose} is live, after {count(len(self.history), 'round')}."
        last = self.rounds[-1]
        why = last.reason or "It is not finished."
        return f"Nothing was deployed. {whose} stays live. Round {last.number}: {why}"

    def _ipython_display_(self) -> None:
        from radar.jobs.evolve import views

        views.everything(self)._ipython_display_()


def _round_json(played: Round) -> dict[str, Any]:
    return {
        "round": played.number,
        "decision": played.decision or "undetermined",
        "reason": played.reason or "Stopped at the cost cap.",
        "finished": played.decision is not None,
        "candidate": played.candidate,
        "source": played.source,
        "arms": [played.arm("incumbent"), played.arm("candidate")],
        "working": played.evidence.get("working"),
        "held_out": played.evidence.get("held_out"),
        "calls": played.calls,
        "cost": played.cost,
    }
