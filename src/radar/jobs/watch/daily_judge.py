"""The daily radar's judge: its U rate, its invented quotes, and its flips on frozen snapshots."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from radar.daily import judge as daily_judge
from radar.daily.settings import Profile
from radar.daily.verdict import Judgment
from radar.errors import RadarError
from radar.jobs.watch.standing import TRAIL, Standing
from radar.llm import Answer, Tally
from radar.stats.drift import Checks, Limits, Rate
from radar.store import Store, watch
from radar.u_reasons import OUTAGES
from radar.workspace import Workspace

TASK = "daily radar"
SNAPSHOTS = 10
# A judge that has been idle for longer is not in use, and is neither called nor shown.
IDLE = dt.timedelta(days=7)


def recheck(
    home: Workspace, store: Store, date: dt.date, size: int, max_cost: float | None
) -> tuple[Tally, list[str]]:
    """Ask again about the first snapshots that this version judged; say why not, if it cannot."""
    last = _in_use(store, date)
    due = last and watch.due_rechecks(store, last["judge_version"], date, min(size, SNAPSHOTS))
    if not last or not due:
        return Tally(), []
    try:
        model = daily_judge.choose(home, last["judge"])
        profile = Profile.load(home.params / "profile.yaml")
        if daily_judge.judge_version(model, profile) != last["judge_version"]:
            raise RadarError("Its entry or the profile has changed.")
    except RadarError as error:
        return Tally(), [f"{last['judge']} was not asked about its frozen snapshots. {error}"]

    def record(snapshot: str, answer: Answer[Judgment]) -> None:
        said = answer.value and f"{answer.value.truth} {answer.value.q1} {answer.value.q2:d}"
        row = {"verdict_id": due[snapshot], "call_id": answer.call_id, "answer": said}
        store.insert("rechecks", date=date.isoformat(), **row)

    how: dict[str, Any] = {"date": date, "purpose": "anchor", "max_cost": max_cost}
    return daily_judge.ask_afresh(store, model, profile, list(due), record, **how), []


def follow(
    store: Store, date: dt.date, accepted: Sequence[watch.Acceptance], limits: Limits
) -> tuple[list[Standing], pl.DataFrame]:
    if not (last := _in_use(store, date)):
        return [], TRAIL.to_frame()
    name, version = last["judge"], last["judge_version"]
    resets = [d for d, judge, task in accepted if judge == name and task in (None, TASK)]
    start = max((day for day in resets if day <= date), default=dt.date.min)
    nights, refused = defaultdict(list), set()
    for call in watch.daily_calls(store, version, date):
        if call["edition_id"] not in refused:
            nights[call["date"]].append(call)
        if call["u_reason"] and call["u_reason"] not in OUTAGES:
            refused.add(call["edition_id"])
    flips = watch.flips(store, version, date)
    rates = {check: Rate(limits) for check in ("no_score", "invented", "flips")}
    checks: Checks = {}
    trail = []
    for night in sorted(n for n in {*nights, *flips} if n > start.isoformat()):
        reasons = [call["u_reason"] for call in nights.get(night, ())]
        quotes = [call["quote_status"] for call in nights.get(night, ()) if not call["u_reason"]]
        counts: dict[str, tuple[int, ...]] = {
            "no_score": (
                len(reasons) - len(quotes),
                len(reasons),
                sum(r in OUTAGES for r in reasons),
            ),
            "invented": (quotes.count("invented"), len(quotes)),
            "flips": flips.get(night, (0, 0)),
        }
        for check, tally in counts.items():
            if tally[1]:
                checks[check] = reading = rates[check].add(*tally)
                point = reading.value, reading.limit, reading.level
                trail.append((dt.date.fromisoformat(night), TASK, name, check, *point))
    unanswered = [bool(call["u_reason"]) for call in nights[max(nights)]]
    standing = Standing(
        TASK,
        name,
        version,
        last["judge_mode"],
        lab=None,
        first=dt.date.fromisoformat(min(nights)),
        last=dt.date.fromisoformat(max(nights)),
        judged=unanswered.count(False),
        undetermined=unanswered.count(True),
        checks=checks,
        warm_up=rates["no_score"].lacking,
    )
    return [standing], pl.DataFrame(trail, TRAIL, orient="row")


def _in_use(store: Store, date: dt.date) -> dict[str, Any] | None:
    last = watch.daily_judge(store, date)
    return last if last and date - dt.date.fromisoformat(last["date"]) <= IDLE else None
