"""Fetching every source, and storing the ledger and the signals that are new."""

import dataclasses
import datetime as dt
import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from radar.daily import gates
from radar.daily.settings import Source
from radar.daily.snapshot import Entry, line
from radar.daily.sources import feeds, markup, tables
from radar.daily.sources.feeds import Haul
from radar.daily.sources.web import Failure, Page, Web, polite_domain, read_file, same_host
from radar.hashing import digest
from radar.progress import progress
from radar.store import Store, signals

THREADS = 8
MAX_PAGES = 3
FULL_TEXT_SECONDS = 120

_READERS = {
    "feed": feeds.feed,
    "github_releases": feeds.github_releases,
    "hf_papers": feeds.hf_papers,
    "inbox": tables.inbox,
}


@dataclass
class _Fetch:
    ledger: dict[str, Any]
    entries: list[Entry] = field(default_factory=list)
    board: tables.Board | None = None


def collect(
    store: Store, sources: Sequence[Source], root: Path, date: dt.date
) -> list[dict[str, Any]]:
    """Fetch and store, and return the ledger's new rows."""
    reader = _Reader(store, root, date)
    fetches = []
    # This pool's threads do not hold the process after Ctrl-C.
    with ThreadPool(THREADS) as pool, progress("fetching", len(sources), "sources") as bar:
        for fetch in pool.imap(reader.fetch, sources):
            fetches.append(fetch)
            bar.update()
    with store.transaction():
        for source, fetch in zip(sources, fetches, strict=True):
            named = {"date": date.isoformat(), "source": source.name}
            fetch.ledger |= named
            store.insert("fetches", settings=_settings(source), **fetch.ledger)
            if fetch.board:
                rows = json.dumps(fetch.board)
                store.insert("boards", date=named["date"], board=source.name, rows=rows)
            for entry in fetch.entries:
                _keep(store, entry, named)
    return [fetch.ledger for fetch in fetches]


def _settings(source: Source) -> str:
    return digest(source.model_dump())[:16]


def _keep(store: Store, entry: Entry, named: dict[str, str]) -> None:
    """A known signal gets a new edition for a later version, a withdrawal or better support."""
    text = entry.snapshot()
    if known := signals.current_edition(store, entry.signal):
        new, old = (entry.version, entry.withdrawn), (known["version"], known["withdrawn"])
        if new < old or (new == old and not _better(text, known["text"], entry.kind)):
            return
    signals.add_edition(
        store,
        kind=entry.kind,
        text=text,
        signal=entry.signal,
        snapshot_hash=hashlib.sha256(text.encode()).hexdigest(),
        title=entry.title,
        url=entry.url,
        published=entry.published and entry.published.isoformat(),
        version=entry.version,
        withdrawn=entry.withdrawn,
        **named,
    )


def _better(text: str, other: str, kind: str) -> bool:
    if text == other:
        return False
    return gates.level(gates.check(text, kind)) < gates.level(gates.check(other, kind))


class _Reader:
    def __init__(self, store: Store, root: Path, date: dt.date) -> None:
        self.store, self.root, self.date = store, root, date
        self.web = Web()

    def fetch(self, source: Source) -> _Fetch:
        """Whatever a source sends, and whatever a parser makes of it, costs only that source."""
        last = signals.last_fetch(self.store, _settings(source))
        try:
            return self._remote(source, last or {}) if source.remote else self._local(source)
        except Exception as error:
            code = error.code if isinstance(error, Failure) else "unreadable"
            detail = line(str(error), 300) or type(error).__name__
            return _Fetch({"fetch_status": "failed", "error_code": code, "detail": detail})

    def _local(self, source: Source) -> _Fetch:
        path = self.root / Path(source.url.removeprefix("file://")).expanduser()
        if not (source.kind == "inbox" and path.is_dir()):
            return self._read(source, read_file(path))
        haul = Haul()
        for file in sorted(path.iterdir()):
            if file.name.startswith((".", "~$")) or file.is_dir():
                continue
            try:
                if file.suffix.lower() not in tables.NOTES + tables.TABLES:
                    raise Failure("not_a_table", "it is neither a note (.md, .txt) nor a table")
                haul += tables.inbox(read_file(file))
            except (Failure, OSError) as failure:
                haul.damage = "bad_entries", line(f"{file.name} was left out: {failure}")
        if haul.damage and not haul.entries:
            raise Failure(*haul.damage)
        return self._finish(source, haul)

    def _remote(self, source: Source, last: dict[str, Any]) -> _Fetch:
        kept = {name: last.get(name) for name in ("etag", "modified", "moved_to")}
        unchanged = {"fetch_status": "not_modified", **kept}
        done_today = last.get("date") == self.date.isoformat() and not last["error_code"]
        if done_today and polite_domain(source.url) == "arxiv.org":
            return _Fetch(unchanged | {"detail": "not asked again: arXiv changes once a day"})
        conditions = {"if-none-match": kept["etag"], "if-modified-since": kept["modified"]}
        headers = {name: value for name, value in conditions.items() if value}
        page = self.web.get(kept["moved_to"] or source.url, source.timeout, headers)
        if page.status == 304:
            return _Fetch(unchanged)
        fetch = self._read(source, page)
        fetch.ledger["moved_to"] = page.moved_to or kept["moved_to"]
        # After damage, the next run must be sent the whole feed again.
        if not fetch.ledger["error_code"]:
            fetch.ledger["etag"] = page.headers.get("etag")
            fetch.ledger["modified"] = page.headers.get("last-modified")
        return fetch

    def _read(self, source: Source, page: Page) -> _Fetch:
        if source.kind == "leaderboard":
            return self._board(source, page)
        haul = _READERS[source.kind](page)
        try:
            for _ in range(MAX_PAGES - 1 if source.kind == "github_releases" else 0):
                behind = haul.entries and self._wanted(source, haul.entries[-1])
                if not (behind and page.next_url and same_host(page.url, page.next_url)):
                    break
                page = self.web.get(page.next_url, source.timeout, stay=True)
                haul += feeds.github_releases(page)
        except Failure as failure:
            haul.damage = failure.code, f"a later page was lost: {failure}"
        if source.full_text and source.remote:
            self._read_pages(source, haul)
        return self._finish(source, haul)

    def _board(self, source: Source, page: Page) -> _Fetch:
        before, after = signals.last_board(self.store, source.name), tables.board(page)
        news = tables.board_news(source, before, after) if before else None
        ledger = {
            "fetch_status": "ok" if after else "empty",
            "error_code": None,
            "entries": len(after),
            "detail": None if before or not after else "the baseline for later changes",
        }
        return _Fetch(ledger, [news] if news else [], None if after == before else after)

    def _finish(self, source: Source, haul: Haul) -> _Fetch:
        code, detail = haul.damage or (None, None)
        status = "ok" if haul.entries else "empty"
        ledger = {"fetch_status": status, "error_code": code, "detail": detail}
        recent = [entry for entry in haul.entries if self._recent(source, entry)]
        return _Fetch(ledger | {"entries": len(haul.entries)}, recent)

    def _recent(self, source: Source, entry: Entry) -> bool:
        """A withdrawal carries the date of the paper's first version, and is news at any age."""
        if source.max_age_days is None or entry.published is None or entry.withdrawn:
            return True
        return (self.date - entry.published).days <= source.max_age_days

    def _wanted(self, source: Source, entry: Entry) -> bool:
        return self._recent(source, entry) and not signals.current_edition(self.store, entry.signal)

    def _read_pages(self, source: Source, haul: Haul) -> None:
        """Put each new entry's page in place of its excerpt, where the page can be had."""
        import trafilatura

        deadline, lost = time.monotonic() + FULL_TEXT_SECONDS, 0
        for n, entry in enumerate(haul.entries):
            if not (entry.url and same_host(source.url, entry.url) and self._wanted(source, entry)):
                continue
            try:
                if (left := deadline - time.monotonic()) <= 0:
                    raise Failure("timeout", "no time is left")
                page = self.web.get(entry.url, min(source.timeout, left), stay=True)
                read = trafilatura.bare_extraction(
                    page.data, with_metadata=True, include_comments=False, include_links=True
                )
            except Failure:
                read = None
            if isinstance(read, trafilatura.settings.Document) and read.text:
                text = markup.from_markdown(read.text.replace("\n", "\n\n"))
                facts = entry.facts | {"Authors": entry.facts.get("Authors") or read.author}
                fuller = {"body": text.text, "links": text.links, "facts": facts}
                haul.entries[n] = dataclasses.replace(entry, **fuller)  # type: ignore[arg-type]
            else:
                lost += 1
        if lost:
            detail = f"{lost:,} of its pages could not be read; the feed's own text is kept"
            haul.damage = haul.damage or ("pages_unread", detail)
