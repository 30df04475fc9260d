"""What a run of the evolution loop returns, and what became of each round."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from radar.ab.comparison import ARMS, Decision
from radar.ab.result import INTERVAL, reach
from radar.evolve import live
from radar.evolve.records import Action, Deployment, Round
from radar.outcome import Outcome, count
from radar.result import Result, bools, floats, frame, hidden, ints, strings

_TEXTS = "decision", "outcome", "source", "rationale", "added", "removed", "candidate", "reach"


@dataclass(frozen=True, repr=False, kw_only=True)
class Evolution(Result):
    """`rounds` are this run's. The frames go back to the first round."""

    name: str
    rounds: list[dict[str, Any]]
    deployed: int
    #: The live text; None before the first round.
    prompt: str | None
    prompt_file: Path
    simulated: bool
    notes: Sequence[str] = ()
    history: pl.DataFrame = frame(
        {"round": pl.Int64, "date": pl.Date, "calls": pl.Int64, "cost": pl.Float64}
        | strings(*_TEXTS)
    )
    #: A row for each round, stage (`working` or `held_out`) and task.
    tests: pl.DataFrame = frame(
        {"round": pl.Int64, "stage": pl.String, "task": pl.String}
        | bools("guard", "rate")
        | floats(*ARMS)
        | INTERVAL
        | ints("scenarios", "unscored")
    )
    changes: pl.DataFrame = frame({"date": pl.Date, "action": pl.String, "round": pl.Int64})
    headline: str = hidden()
    attention: Sequence[str] = hidden(default=())
    exit_code: int = hidden(default=0)

    @classmethod
    def of(
        cls,
        name: str,
        history: Sequence[Round],
        changes: Sequence[Deployment],
        played: Sequence[Round] = (),
        **told: Any,
    ) -> "Evolution":
        return cls(
            name=name,
            rounds=[_figures(past) for past in played],
            deployed=sum(past.decision == Decision.DEPLOY for past in played),
            prompt=changes[-1].prompt if changes else None,
            prompt_file=live.live_file(name),
            simulated=any(past.simulated for past in history),
            history=_frame([_story(past, changes) for past in history]),
            tests=_frame([row for past in history for row in _tests(past)]),
            changes=_frame(
                [{"date": c.date, "action": c.action, "round": c.round} for c in changes]
            ),
            headline=_headline(history, changes, played),
            **told,
        )

    @property
    def outcome(self) -> Outcome:
        title, attention = f"Evolution of {self.name}", tuple(self.attention)
        return Outcome(title, self.headline, "evolution", attention, self.exit_code, self.simulated)

    @property
    def subtitle(self) -> str:
        return f"{count(len(self.history), 'round')}, {len(self.rounds):,} in this run"

    @property
    def findings(self) -> Sequence[str]:
        return self.notes


def fate(past: Round, changes: Sequence[Deployment]) -> tuple[Decision, str]:
    """What has become of a round by now, and the same in dated sentences."""
    dates = {change.action: change.date for change in changes if change.round == past.number}
    name, look = f"Round {past.number}", past.evidence.get("held_out")
    if Action.ROLLBACK in dates:
        told = f"{name} was deployed on {dates['deploy']}, and rolled back on {dates['rollback']}."
        return Decision.ROLLED_BACK, told
    if Action.DEPLOY in dates:
        return Decision.DEPLOY, f"{name} was deployed on {dates['deploy']}. {past.reason}"
    if past.decision is None:
        return Decision.UNDETERMINED, f"{name}, begun on {past.date}, is not finished."
    refused = f"{name} of {past.date} was not deployed."
    if not look:
        return Decision(past.decision), f"{refused} {past.reason}"
    refused += " It won on the scenarios that it was written for."
    # A format 1 store holds a held-out loss as no significant difference.
    if past.decision == Decision.NO_DIFFERENCE and "rate" not in look and (look["high"] or 0) < 0:
        return Decision.WORSE, f"{refused} But on the held-out scenarios it is significantly worse."
    return Decision(past.decision), f"{refused} {look['reason']}"


def _headline(
    history: Sequence[Round], changes: Sequence[Deployment], played: Sequence[Round]
) -> str:
    if not history:
        return "No round has run yet."
    winner = live.lineage(changes)[-1].round
    if winner in [past.number for past in played]:
        return f"Round {winner}'s prompt is now live. {history[winner - 1].reason}"
    whose = f"Round {winner}'s prompt" if winner else "Your own prompt"
    if not played:
        return f"{whose} is live, after {count(len(history), 'round')}."
    return f"{whose} stays live. {fate(played[-1], changes)[1]}"


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    made = pl.DataFrame(rows, infer_schema_length=None)
    return made.with_columns(pl.col("^date$").str.to_date())


def _figures(past: Round) -> dict[str, Any]:
    return {
        "round": past.number,
        "decision": past.decision or Decision.UNDETERMINED,
        "reason": past.reason or "Stopped at the cost cap.",
        "finished": past.decision is not None,
        "candidate": past.candidate,
        "source": past.source,
        "arms": [past.arm(side) for side in ARMS],
        "working": past.evidence.get("working"),
        "held_out": past.evidence.get("held_out"),
        "calls": past.calls,
        "cost": past.cost,
    }


def _story(past: Round, changes: Sequence[Deployment]) -> dict[str, Any]:
    decision, outcome = fate(past, changes)
    old, new = past.incumbent.split(), (past.candidate or past.incumbent).split()
    edits = [e for e in difflib.SequenceMatcher(None, old, new).get_opcodes() if e[0] != "equal"]
    working = past.evidence.get("working")
    return vars(past) | {
        "round": past.number,
        "evidence": None,
        "decision": str(decision),
        "outcome": outcome,
        "removed": "\n".join(" ".join(old[i:j]) for _, i, j, _, _ in edits if j > i) or None,
        "added": "\n".join(" ".join(new[i:j]) for _, _, _, i, j in edits if j > i) or None,
        "reach": " ".join(reach(working) if working else ()) or None,
    }


def _tests(past: Round) -> list[dict[str, Any]]:
    return [
        {"round": past.number, "stage": stage, "task": seen.get("task", past.evidence["task"])}
        | {"guard": seen is not main, "rate": seen.get("rate", False), **seen["means"]}
        | {name: seen[name] for name in (*INTERVAL, "scenarios")}
        | {"unscored": sum(seen["unscored"].values())}
        for stage in ("working", "held_out")
        if (main := past.evidence.get(stage))
        for seen in (main, *main["guards"])
    ]
