"""Fetching every source, and storing the ledger and the signals that are new."""

import datetime as dt
from collections.abc import Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path

from radar.daily import gates, signals
from radar.daily.identity import Recogniser
from radar.daily.settings import Source
from radar.daily.signals import Edition, Fetch
from radar.daily.snapshot import Entry
from radar.daily.sources.fetching import Reader
from radar.daily.sources.web import Web
from radar.outcome import progress
from radar.secrets import remember_url, scrub
from radar.store import Store

THREADS = 8


def collect(store: Store, sources: Sequence[Source], root: Path, date: dt.date) -> dict[str, Fetch]:
    """Fetch and store, and return the state of each source."""
    for source in sources:
        remember_url(source.url)
    web, day, results = Web(), date.isoformat(), []
    readers = [Reader(store, web, source, root, date) for source in sources]
    # This pool's threads do not hold the process after Ctrl-C.
    with ThreadPool(THREADS) as pool, progress("fetching", len(sources), "sources") as bar:
        for source, fetched in zip(sources, pool.imap(Reader.fetch, readers), strict=True):
            results.append((source, fetched))
            bar.update()
    with store.transaction():
        for source, fetched in results:
            signals.add_fetch(store, day, source.name, source.fingerprint, fetched.state)
            if fetched.board:
                signals.add_board(store, day, source.name, fetched.board)
            known = Recogniser(store, source.name, fetched.entries)
            for n, entry in enumerate(fetched.entries):
                signal = known.signal(entry)
                _keep(store, fetched.pages.get(n, entry), signal, source.name, day)
                known.remember(entry, signal)
    return {source.name: fetched.state for source, fetched in results}


def _keep(store: Store, entry: Entry, signal: str, source: str, date: str) -> None:
    """A known signal gets a new edition for a later version, a withdrawal or better support."""
    text, new = entry.snapshot(), (entry.version, entry.withdrawn)
    if known := signals.current_edition(store, signal):
        old = known.version, known.withdrawn
        if new < old or (new == old and not _better(text, known.text, entry.kind)):
            return
    url = entry.url and scrub(entry.url)
    signals.add_edition(
        store,
        Edition(signal, entry.kind, date, source, entry.title, text, url, entry.day, *new),
    )


def _better(text: str, other: str, kind: str) -> bool:
    if text == other:
        return False
    return gates.level(gates.check(text, kind)) < gates.level(gates.check(other, kind))
