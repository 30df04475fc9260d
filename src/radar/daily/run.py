"""One date's run, from the sources to the digest."""

import datetime as dt
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from radar import llm
from radar.daily import feedback, selection, verdict
from radar.daily import judge as daily_judge
from radar.daily.digest import Digest
from radar.daily.markdown import markdown
from radar.daily.settings import Profile, Sources
from radar.daily.sources import collect
from radar.llm import Answer, Batch, Tally
from radar.models import Model
from radar.params import RunDate, checked
from radar.saving import write_atomically
from radar.store import Store, signals, verdicts
from radar.store.signals import Row
from radar.workspace import Workspace

MAX_BUDGET = 500


@checked
def run_daily(
    workspace: str | Path = ".",
    date: RunDate | None = None,
    mode: Literal["rules", "llm"] = "rules",
    judge: str | None = None,
    budget: Annotated[int, Field(ge=0, le=MAX_BUDGET)] = 15,
) -> Digest:
    """Fetch the sources, judge up to `budget` signals for the date, and write the Markdown digest.

    `judge` names an entry of `models.yaml` for LLM mode; the default is its first.
    """
    home, date = Workspace(workspace), date or dt.date.today()
    model = daily_judge.choose(home, judge) if mode == "llm" else None
    sources = Sources.load(home.params / "sources.yaml").sources
    profile = Profile.load(home.params / "profile.yaml")
    with home.lock("daily"), home.store() as store:
        ledger = collect(store, sources, home.root, date)
        run = _Judging(store, profile, model, date)
        run.reject_withdrawn()
        chosen = selection.select(store, profile, date, budget, rules=model is None)
        tally = run.judge(chosen.chosen)
        digest = Digest(
            date=date,
            judge=model.name if model else None,
            judge_mode=model.mode if model else "rules",
            judge_version=run.version,
            rows=verdicts.current(store, str(date), run.version),
            ledger=_with_yields(store, ledger, date),
            selection=chosen,
            withdrawn=verdicts.withdrawals(store, str(date)),
            accuracy=feedback.accuracy(store, run.version, "human"),
            model_agreement=feedback.accuracy(store, run.version, "model_labelled"),
            tally=tally,
        )
        write_atomically(home.outputs / f"{digest.outcome.report}.md", markdown(digest))
    return digest


class _Judging:
    def __init__(self, store: Store, profile: Profile, model: Model | None, date: dt.date) -> None:
        self.store, self.profile, self.model, self.date = store, profile, model, date
        self.rules_version = verdict.rules_version(profile)
        self.version = daily_judge.judge_version(model, profile) if model else self.rules_version

    def reject_withdrawn(self) -> None:
        """A rule settles a withdrawal in either mode, with no call and no place in the budget."""
        with self.store.transaction():
            for row in verdicts.unrejected_withdrawals(self.store):
                verdicts.add(self.store, self._by_rules(row | {"matched": []}, None))

    def judge(self, chosen: list[Row]) -> Tally:
        """Judge those that this version has not yet settled on this date."""
        earlier = verdicts.current(self.store, str(self.date), self.version)
        settled = {row["signal"] for row in earlier if row["truth_level"] != "U"}
        places = {row["signal"]: row["position"] for row in earlier}
        due = [
            (row, self._by_rules(row, places.get(row["signal"], position)))
            for position, row in enumerate(chosen, 1)
            if row["signal"] not in settled
        ]
        if not (model := self.model):
            with self.store.transaction():
                for _, ruled in due:
                    verdicts.add(self.store, ruled)
            return Tally()

        def record(ruled: dict[str, Any], answer: Answer[verdict.Judgment]) -> None:
            by = {"judge": model.name, "judge_mode": model.mode, "judge_version": self.version}
            verdicts.add(self.store, verdict.by_judge(ruled, answer, model.mode) | by)

        questions = [
            daily_judge.question(row["text"], row["kind"], self.profile, partial(record, ruled))
            for row, ruled in due
        ]
        batch = Batch(model, questions, len(questions))
        return llm.ask(self.store, [batch], date=self.date, purpose="daily")

    def _by_rules(self, row: Row, position: int | None) -> dict[str, Any]:
        ruled = verdict.by_rules(row["text"], row["kind"], self.profile, withdrawn=position is None)
        return ruled | {
            "date": str(self.date),
            "edition_id": row["edition_id"],
            "judge": "rules",
            "judge_mode": "rules",
            "judge_version": self.rules_version,
            "position": position,
            "matched": row["matched"],
        }


def _with_yields(store: Store, ledger: list[Row], date: dt.date) -> list[Row]:
    new, weights = Counter(signals.new_by_source(store, str(date))), selection.source_weights(store)
    rows = []
    for fetch in ledger:
        weight, verdicts_counted = weights.get(fetch["source"], (None, 0))
        facts = {
            n: fetch.get(n) for n in ("source", "fetch_status", "error_code", "detail", "entries")
        }
        rows.append(
            facts | {"new": new[fetch["source"]], "weight": weight, "weighed": verdicts_counted}
        )
    return rows
