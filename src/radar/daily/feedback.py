"""A reader's labels, and how often the judge's value agrees with them."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from radar.daily import records as verdicts
from radar.daily import signals
from radar.daily.identity import identify, post_id
from radar.daily.snapshot import line
from radar.errors import RadarError
from radar.outcome import listing
from radar.params import RunDate, checked
from radar.store import Store
from radar.workspace import Workspace

LEVELS = ("L0", "L1", "L2", "L3", "L4")


@dataclass(frozen=True)
class Accuracy:
    """Of the labels on signals that a version has seen: those it valued, those it left U."""

    agreed: int
    judged: int
    undetermined: int

    @property
    def share(self) -> float | None:
        return self.agreed / self.judged if self.judged else None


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
