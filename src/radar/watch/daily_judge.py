"""The daily radar's judge: its U rate, its invented quotes, and its flips on frozen snapshots."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from radar.daily import judge as daily_judge
from radar.daily.judge import Judgment
from radar.daily.settings import Profile
from radar.errors import RadarError
from radar.llm import Answer, Tally
from radar.store import Store
from radar.u_reasons import OUTAGES
from radar.watch import records as watch
from radar.watch.alarms import Standing
from radar.watch.drift import Checks, Limits, Rate
from radar.watch.follow import SHOWN, Followed, measurement, onset
from radar.workspace import Workspace

TASK = "daily radar"
SNAPSHOTS = 10
# A judge that has been idle for longer is not in use, and is neither called nor shown.
IDLE = dt.timedelta(days=7)


def recheck(home: Workspace, store: Store, date: dt.date, size: int) -> tuple[Tally, list[str]]:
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
        value = answer.value
        said = f"{value.truth} {value.q1} {value.q2:d}" if value else None
        watch.add_recheck(store, date, due[snapshot], answer.call_id, said)

    asked = daily_judge.ask_afresh(
        store, model, profile, list(due), record, date=date, purpose="anchor"
    )
    return asked, []


def follow(
    store: Store, date: dt.date, accepted: Sequence[watch.Acceptance], limits: Limits
) -> Followed:
    """Where the judge in use stood on `date`. A signal that it could not handle counts once."""
    if not (last := _in_use(store, date)):
        return Followed()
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
    days = [dt.date.fromisoformat(n) for n in sorted({*nights, *flips}) if n > str(start)]
    trail = []
    for number, day in enumerate(days, 1):
        calls = nights.get(str(day), [])
        quotes = [call["quote_status"] for call in calls if not call["u_reason"]]
        outages = sum(call["u_reason"] in OUTAGES for call in calls)
        counts: dict[str, tuple[int, ...]] = {
            "no_score": (len(calls) - len(quotes), len(calls), outages),
            "invented": (quotes.count("invented"), len(quotes)),
            "flips": flips.get(str(day), (0, 0)),
        }
        for check, tally in counts.items():
            if tally[1]:
                checks[check] = rates[check].add(*tally, night=number)
                if number > len(days) - SHOWN:
                    point = measurement(check, checks[check], None)
                    trail.append((day, TASK, name, version, *point))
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
        since=onset(checks, days),
    )
    return Followed([standing], trail)


def _in_use(store: Store, date: dt.date) -> dict[str, Any] | None:
    last = watch.daily_judge(store, date)
    return last if last and date - dt.date.fromisoformat(last["date"]) <= IDLE else None
