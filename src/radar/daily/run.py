"""One date's run, from the sources to the digest, and a reader's labels."""

import datetime as dt
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from pydantic import Field

from radar import llm
from radar.daily import cards, digest, selection, signals
from radar.daily import judge as daily_judge
from radar.daily import records as verdicts
from radar.daily.digest import Accuracy, Digest
from radar.daily.identity import identify, post_id
from radar.daily.markdown import markdown
from radar.daily.records import Verdict
from radar.daily.selection import Candidate, Selection
from radar.daily.settings import Profile, Sources
from radar.daily.signals import Fetch
from radar.daily.snapshot import line
from radar.daily.sources import collect
from radar.errors import RadarError
from radar.llm import Answer, Batch, Tally
from radar.models import Model
from radar.outcome import listing
from radar.params import RunDate, checked
from radar.secrets import write_atomically
from radar.store import Store
from radar.workspace import Workspace

MAX_BUDGET = 500


@checked
def run_daily(
    workspace: str | Path | None = None,
    date: RunDate | None = None,
    mode: Literal["rules", "llm"] = "rules",
    judge: str | None = None,
    budget: Annotated[int, Field(ge=0, le=MAX_BUDGET)] = 15,
    max_cost: Annotated[float, Field(ge=0)] | None = None,
) -> Digest:
    """Fetch the sources, judge up to `budget` signals for the date, and write the Markdown digest.

    Rules mode needs no key, and leaves every value U. LLM mode makes one call a signal to `judge`,
    an entry of `models.yaml` and by default its first. It stops before spending more than
    `max_cost` dollars. Running a date again pays only for what is still U.
    """
    home, date = Workspace(workspace), date or dt.date.today()
    model = daily_judge.choose(home, judge) if mode == "llm" else None
    sources = Sources.load(home.params / "sources.yaml").sources
    profile = Profile.load(home.params / "profile.yaml")
    with home.lock("daily"), home.store() as store, llm.budget(max_cost):
        ledger = collect(store, sources, home.root, date)
        day = _Day(store, profile, model, date)
        day.reject_withdrawn()
        chosen = selection.select(store, profile, date, budget, rules=model is None)
        result = day.digest(ledger, chosen, day.judge(chosen.chosen))
        write_atomically(home.outputs / f"{result.outcome.report}.md", markdown(result))
    return result


class _Day:
    def __init__(self, store: Store, profile: Profile, model: Model | None, date: dt.date) -> None:
        self.store, self.profile, self.model, self.date = store, profile, model, date
        ruled = daily_judge.rules_version(profile)
        self.version = daily_judge.judge_version(model, profile) if model else ruled
        self.by_rules = partial(
            daily_judge.by_rules, profile=profile, date=str(date), version=ruled
        )

    def reject_withdrawn(self) -> None:
        """A rule settles a withdrawal in either mode, with no call and no place in the budget."""
        with self.store.transaction():
            for edition in verdicts.unrejected_withdrawals(self.store):
                verdicts.add(self.store, self.by_rules(edition, position=None, matched=[]))

    def judge(self, chosen: list[Candidate]) -> Tally:
        """Judge those that this version has not yet settled on this date."""
        earlier = verdicts.current(self.store, str(self.date), self.version)
        settled = {edition.signal for edition, said in earlier if said.truth_level != "U"}
        places = {edition.signal: said.position for edition, said in earlier}
        due = []
        for n, one in enumerate(chosen, 1):
            if (edition := one.edition).signal not in settled:
                position = places.get(edition.signal, n)
                due.append(
                    (edition, self.by_rules(edition, position=position, matched=one.matched))
                )
        if not (model := self.model):
            with self.store.transaction():
                for _, ruled in due:
                    verdicts.add(self.store, ruled)
            return Tally()

        def record(ruled: Verdict, answer: Answer[daily_judge.Judgment]) -> None:
            own = replace(
                ruled, judge=model.name, judge_mode=model.mode, judge_version=self.version
            )
            verdicts.add(self.store, daily_judge.by_judge(own, answer))

        questions = [
            daily_judge.question(edition.text, edition.kind, self.profile, partial(record, ruled))
            for edition, ruled in due
        ]
        batch = Batch(model, questions, len(questions))
        return llm.ask(self.store, [batch], date=self.date, purpose="daily")

    def digest(self, ledger: dict[str, Fetch], chosen: Selection, tally: Tally) -> Digest:
        store, date = self.store, str(self.date)
        judged = verdicts.current(store, date, self.version)
        retries = selection.retries(store, self.date) if tally.undetermined else {}
        withdrawals = verdicts.withdrawals(store, date)
        new, weights = signals.new_by_source(store, date), selection.source_weights(store)
        sources = [
            vars(fetch)
            | {"source": name, "new": new.get(name, 0)}
            | dict(zip(("weight", "weighed"), weights.get(name, (None, 0)), strict=True))
            for name, fetch in ledger.items()
        ]
        rows = [
            vars(edition)
            | vars(said)
            | {"section": cards.section(edition, said).value, "revision": cards.revision(edition)}
            | {"snapshot_hash": edition.snapshot_hash}
            for edition, said in judged
        ]
        best_first = [
            cards.card(edition, said, retries.get(edition.signal) if said.u_reason else None)
            for edition, said in sorted(judged, key=lambda pair: _rank(pair[1]))
        ]
        following = [
            vars(one.edition) | {"matches": ", ".join(one.matched)} for one in chosen.following
        ]
        return Digest(
            date=self.date,
            judge=self.model.name if self.model else None,
            judge_mode=self.model.mode if self.model else "rules",
            judge_version=self.version,
            labels=accuracy(store, self.version, "human"),
            model_labels=accuracy(store, self.version, "model_labelled"),
            waiting=chosen.waiting,
            expired=chosen.expired,
            excluded=chosen.excluded,
            withdrawn=len(withdrawals),
            sources=pl.DataFrame(sources, digest.SOURCES),
            verdicts=pl.DataFrame(rows, digest.VERDICTS),
            cards=pl.DataFrame([*map(vars, best_first)], digest.CARDS),
            next_in_line=pl.DataFrame(following, digest.NEXT_IN_LINE),
            retracted=pl.DataFrame([vars(w) for w in withdrawals if w.shown], digest.RETRACTED),
            tally=tally,
        )


def _rank(said: Verdict) -> tuple[int, str]:
    """The most valuable first, then the best supported. Those with no value keep their order."""
    return (1, "") if said.value_level == "U" else (-int(said.value_level[1]), said.truth_level)


LEVELS = ("L0", "L1", "L2", "L3", "L4")


def accuracy(store: Store, version: str, mode: str) -> Accuracy:
    pairs = verdicts.labelled(store, version, mode)
    valued = [given == label for label, given in pairs if given != "U"]
    return Accuracy(sum(valued), len(valued), len(pairs) - len(valued))


@checked
def label(
    signal: str,
    value: str,
    by: str,
    labeller: Literal["human", "model"],
    workspace: str | Path | None = None,
    date: RunDate | None = None,
) -> str:
    """Record what a signal was worth, to measure the judge by, and return the signal's title.

    `signal` is its id, link or arXiv id, and `value` is L0 to L4. `by` names the rater, and
    `labeller` says whether that is a person: only people's labels count in value accuracy.
    """
    value = value.strip()
    if value.upper() not in LEVELS:
        raise RadarError(f"A value is one of {', '.join(LEVELS)}, not '{value}'.")
    if not line(by):
        raise RadarError("A label needs its rater's name: give --by NAME, or `by` in Python.")
    with Workspace(workspace).store(create=False) as store:
        edition = _find(store, line(signal, 2000))
        mode = "human" if labeller == "human" else "model_labelled"
        day = str(date or dt.date.today())
        verdicts.add_label(store, day, edition.signal, value.upper(), line(by), mode)
    return edition.title


def _find(store: Store, given: str) -> signals.Edition:
    names = [given, *(identify(given) or ())[:1]]
    if len(linked := signals.with_url(store, given)) == 1:
        names += linked
    elif linked:
        raise RadarError(f"Several signals have that link. Give an id: {listing(linked)}.")
    elif given.startswith(("http://", "https://")) and "[" not in given:
        names.append(post_id(given))
    for name in names:
        if edition := signals.current_edition(store, name):
            return edition
    raise RadarError(
        f"No signal '{given}' is stored in this workspace. Give the id that the digest shows "
        "under it, or its link; `radar export signals` lists them all."
    )
