"""The record of calls to models."""

from typing import Any

from radar.store.database import Store
from radar.u_reasons import UNUSABLE

#: An aggregate over one verdict's U rows in `gradings` or `comparisons`: the nights of retrying
#: that they have used up. A text's fault uses a night, and an outage uses none. A timeout or a
#: server's error on a night when the judge went on to answer others may be either, and uses half.
SPENT_NIGHTS = f"""(
    count(DISTINCT date) FILTER (WHERE u_reason IN {tuple(UNUSABLE)})
    + 0.5 * count(DISTINCT date) FILTER (
        WHERE u_reason IN ('timeout', 'server_error', 'connection') AND EXISTS (
            SELECT 1 FROM calls failed JOIN calls later USING (judge, date)
            WHERE failed.id = call_id AND later.id > failed.id AND later.u_reason IS NULL)))"""


def reusable(store: Store, key: str) -> dict[str, Any] | None:
    """The `id` and `reply` of the first usable call with this key."""
    sql = "SELECT id, reply FROM calls WHERE reuse_key = ? ORDER BY id LIMIT 1"
    return next(store.rows(sql, (key,)), None)


def dropped_parameters(store: Store, endpoint: str) -> set[str]:
    sql = "SELECT parameter FROM dropped_parameters WHERE endpoint = ?"
    return {row["parameter"] for row in store.rows(sql, (endpoint,))}


def usual_reply_tokens(store: Store, judge: str, purpose: str) -> float | None:
    return _recent_mean(store, "tokens_out", judge, purpose)


def any_call(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM calls LIMIT 1"))


def mean_cost(store: Store, judge: str, purpose: str) -> float | None:
    return _recent_mean(store, "cost", judge, purpose)


def _recent_mean(store: Store, column: str, judge: str, purpose: str) -> float | None:
    sql = f"""SELECT avg({column}) FROM calls
              WHERE id > (SELECT max(id) - 20000 FROM calls) AND judge = ? AND purpose = ?"""
    mean: float | None = store.value(sql, (judge, purpose))
    return mean
