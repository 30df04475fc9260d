"""The rounds of the evolution loop, its held-out looks and its deployments."""

import datetime as dt
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import polars as pl

from radar.store.database import Store, listed

VERDICTS = pl.Schema(
    {"output_id": pl.Int64, "rater": pl.String, "score": pl.Float64, "reason": pl.String}
)


class Source(StrEnum):
    GENERATOR = "generator"
    PROMPT_FILE = "prompt_file"
    #: The previous round's candidate, whose test gave no answer.
    RETRY = "retry"


class Action(StrEnum):
    START = "start"
    DEPLOY = "deploy"
    ROLLBACK = "rollback"


@dataclass(frozen=True)
class Round:
    """What a round has not reached yet is None, and so is a cost that is not known in full."""

    id: int
    name: str
    number: int
    date: str
    basis: str
    incumbent: str
    simulated: int
    candidate: str | None
    source: str | None
    rationale: str | None
    look: int | None
    decision: str | None
    reason: str | None
    evidence: dict[str, Any]
    calls: int
    cost: float | None

    def arm(self, side: str) -> str:
        """The `model` of one arm's outputs and gradings."""
        return f"{self.name}.{self.number}.{side}"


@dataclass(frozen=True)
class Deployment:
    date: str
    action: str
    prompt: str
    round_id: int | None
    round: int | None


def rounds(store: Store, name: str, first: int = 1) -> list[Round]:
    """A prompt's rounds from number `first` on."""
    sql = """SELECT rounds.*, candidate, source, rationale, look, decision, reason, evidence,
                 count(iif(attempts > 0, 1, NULL)) AS calls,
                 iif(max(status = 200 AND cost IS NULL), NULL, total(cost)) AS cost
             FROM rounds
             LEFT JOIN proposals ON proposals.round_id = rounds.id
             LEFT JOIN looks ON looks.round_id = rounds.id
             LEFT JOIN round_results ON round_results.round_id = rounds.id
             LEFT JOIN round_calls ON round_calls.round_id = rounds.id
             LEFT JOIN calls ON calls.id = round_calls.call_id
             WHERE name = ? AND number >= ? GROUP BY number ORDER BY number"""
    found = store.rows(sql, (name, first))
    return [Round(**row | {"evidence": json.loads(row["evidence"] or "{}")}) for row in found]


def round_of(store: Store, arm: str) -> Round | None:
    """The round that has an arm of this name."""
    named = re.fullmatch(r"(.+)\.([0-9]{1,9})\.(?:incumbent|candidate)(?:\.held-out)?", arm)
    found = rounds(store, named[1], int(named[2])) if named else []
    return next((past for past in found if arm.startswith(past.arm(""))), None)


def add_round(store: Store, name: str, date: dt.date, hashes: Sequence[str], **row: object) -> None:
    """Open a round on the scenarios of these hashes, which can then never be held out."""
    sql = "INSERT INTO worked_scenarios VALUES (?, ?) ON CONFLICT DO NOTHING"
    with store.transaction():
        store.insert("rounds", name=name, date=date.isoformat(), **row)
        store.db.executemany(sql, [(name, hashed) for hashed in hashes])


def add_proposal(
    store: Store,
    now: Round,
    source: Source,
    candidate: str,
    rationale: str | None = None,
    call_id: int | None = None,
) -> None:
    row = {"source": source, "candidate": candidate, "rationale": rationale, "call_id": call_id}
    store.insert("proposals", round_id=now.id, **row)


def add_look(store: Store, now: Round, hashes: Sequence[str]) -> int:
    """Count one more look at these scenarios, and return its number."""
    k = looks_at(store, hashes) + 1
    store.insert("looks", round_id=now.id, look=k, scenarios=listed(hashes))
    return k


def add_result(
    store: Store, now: Round, date: dt.date, decision: str, reason: str, evidence: dict[str, Any]
) -> None:
    """Close a round, and in the same transaction deploy a winner."""
    row = {"decision": decision, "reason": reason, "evidence": json.dumps(evidence)}
    with store.transaction():
        store.insert("round_results", round_id=now.id, **row)
        if decision == "deploy" and now.candidate:
            add_deployment(store, now.name, date, Action.DEPLOY, now.candidate, now.id)


def add_deployment(
    store: Store, name: str, date: dt.date, action: Action, prompt: str, round_id: int | None = None
) -> None:
    row = {"action": action, "prompt": prompt, "round_id": round_id}
    store.insert("deployments", name=name, date=date.isoformat(), **row)


def charge(store: Store, round_id: int, call_id: int) -> None:
    """Book a call to a round, unless an earlier round or another job paid for it."""
    sql = """INSERT INTO round_calls SELECT id, ? FROM calls WHERE id = ? AND purpose = 'evolution'
             ON CONFLICT DO NOTHING"""
    store.db.execute(sql, (round_id, call_id))


def worked(store: Store, name: str) -> set[str]:
    sql = "SELECT hash FROM worked_scenarios WHERE name = ?"
    return {row["hash"] for row in store.rows(sql, (name,))}


def looks_at(store: Store, hashes: Sequence[str]) -> int:
    """The looks so far at any of these scenarios, so adding or renaming some resets nothing."""
    sql = """SELECT count(DISTINCT round_id) FROM looks, json_each(scenarios)
             WHERE value IN (SELECT value FROM json_each(?))"""
    return int(store.value(sql, (listed(hashes),)))


def deployments(store: Store, name: str) -> list[Deployment]:
    sql = """SELECT deployments.date, action, prompt, round_id, number AS round
             FROM deployments LEFT JOIN rounds ON rounds.id = round_id
             WHERE deployments.name = ? ORDER BY deployments.id"""
    return [Deployment(**row) for row in store.rows(sql, (name,))]


def names(store: Store) -> list[str]:
    return [row["name"] for row in store.rows("SELECT DISTINCT name FROM deployments")]


def arm_outputs(store: Store, arm: str, items: Sequence[str]) -> pl.DataFrame:
    sql = """SELECT task, item, id FROM outputs
             WHERE item IN (SELECT value FROM json_each(?)) AND model = ? ORDER BY id"""
    schema = {"task": pl.String, "item": pl.String, "output_id": pl.Int64}
    return store.frame(sql, schema, (listed(items), arm))


def verdicts(store: Store, outputs: Sequence[int]) -> pl.DataFrame:
    """Each judge's last verdict on these outputs: only a U is ever asked again."""
    sql = """SELECT output_id, name, score, reason
             FROM gradings JOIN judges ON judges.id = judge_id
             LEFT JOIN reasons ON grading_id = gradings.id
             WHERE output_id IN (SELECT value FROM json_each(?)) AND purpose = 'evolution'
             ORDER BY gradings.id"""
    attempts = store.frame(sql, VERDICTS, (listed(outputs),))
    return attempts.unique(["output_id", "rater"], keep="last", maintain_order=True)
