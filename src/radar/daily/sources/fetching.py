"""Reading one source: its pages, its entries, and the state of the fetch."""

import datetime as dt
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from radar.daily import signals
from radar.daily.identity import Recogniser
from radar.daily.settings import Source
from radar.daily.signals import Board, Fetch
from radar.daily.snapshot import Entry, line
from radar.daily.sources import apis, boards, feeds, inbox, markup
from radar.daily.sources.haul import Haul
from radar.daily.sources.web import Failure, Page, Web, polite_domain, read_file, same_host
from radar.secrets import scrub
from radar.store import Store

# A source's first fetch takes a little of its past; later ones read on to where the last ended.
FIRST_RELEASE_PAGES, MAX_PAGES = 3, 20
FULL_TEXT_SECONDS = 120

_READERS = {
    "feed": feeds.feed,
    "github_releases": apis.github_releases,
    "hf_papers": apis.hf_papers,
    "inbox": inbox.items,
}


@dataclass(frozen=True)
class Fetched:
    """`pages` holds the entries whose own page was read, by their place in `entries`."""

    state: Fetch
    entries: list[Entry] = field(default_factory=list)
    pages: dict[int, Entry] = field(default_factory=dict)
    board: Board | None = None


class Reader:
    def __init__(self, store: Store, web: Web, source: Source, root: Path, date: dt.date) -> None:
        self.store, self.web, self.source, self.root, self.date = store, web, source, root, date
        self.last = signals.last_fetch(store, source.fingerprint)
        self.last_whole = signals.last_whole_fetch(store, source.fingerprint)

    def fetch(self) -> Fetched:
        """Whatever a source sends, and whatever a parser makes of it, costs only that source."""
        try:
            return self._remote() if self.source.remote else self._local()
        except Exception as error:
            code = error.code if isinstance(error, Failure) else "unreadable"
            return Fetched(Fetch("failed", code, line(str(error), 300) or type(error).__name__))

    def _local(self) -> Fetched:
        path = self.root / Path(self.source.url.removeprefix("file://")).expanduser()
        if self.source.kind == "inbox" and path.is_dir():
            return self._finish(inbox.folder(path))
        return self._read(read_file(path))

    def _remote(self) -> Fetched:
        last = self.last or Fetch("failed")
        unchanged = Fetch("not_modified", None, None, None, last.etag, last.modified, last.moved_to)
        if self.last_whole == str(self.date) and polite_domain(self.source.url) == "arxiv.org":
            return Fetched(replace(unchanged, detail="not asked again: arXiv changes once a day"))
        conditions = {"if-none-match": last.etag, "if-modified-since": last.modified}
        headers = {name: value for name, value in conditions.items() if value}
        page = self.web.get(last.moved_to or self.source.url, self.source.timeout, headers)
        if page.status == 304:
            return Fetched(unchanged)
        fetched = self._read(page)
        moved_to = page.moved_to or last.moved_to
        if moved_to and scrub(moved_to) != moved_to:
            moved_to = None  # The store keeps no token, so such a move is followed each time.
        state = replace(fetched.state, moved_to=moved_to)
        if not state.error_code:  # After damage, the next run must be sent the whole feed again.
            etag, modified = page.headers.get("etag"), page.headers.get("last-modified")
            state = replace(state, etag=etag, modified=modified)
        return replace(fetched, state=state)

    def _read(self, page: Page) -> Fetched:
        if self.source.kind == "leaderboard":
            return self._board(page)
        read = _READERS[self.source.kind]
        haul = latest = read(page)
        try:
            for number in range(1, MAX_PAGES + 1):
                if not (url := latest.entries and self._next_page(page, number, haul)):
                    break
                if number == MAX_PAGES:
                    raise Failure("too_many_entries", f"radar reads at most {MAX_PAGES} pages")
                page = self.web.get(url, self.source.timeout, stay=True)
                if (latest := read(page)).entries[-1:] == haul.entries[-1:]:
                    break  # The server takes no notice of the page's number.
                haul += latest
        except Failure as failure:
            haul.damage = failure.code, f"a later page was lost: {failure}"
        return self._finish(haul)

    def _next_page(self, page: Page, number: int, haul: Haul) -> str | None:
        """The address of the next page, unless the entries so far reach back far enough."""
        first, last, url = haul.entries[0], haul.entries[-1], None
        if not (self.source.remote and self._recent(last)):
            return None
        if self.source.kind == "github_releases":
            behind = not signals.current_edition(self.store, last.signal)
            more = behind and (self.last_whole or number < FIRST_RELEASE_PAGES)
            url = page.next_url if more else None
        elif self.source.kind == "hf_papers":
            # Its papers may be known from arXiv's feed, so only their dates tell how far back.
            bounded = {"date", "week", "month"} & set(parse_qs(urlsplit(page.url).query))
            since = min(self.last_whole or str(self.date), str(first.published or self.date))
            more = bool(bounded) or str(last.published or since) >= since
            url = apis.next_hf_page(page) if more else None
        return url if url and same_host(page.url, url) else None

    def _board(self, page: Page) -> Fetched:
        before, after = signals.last_board(self.store, self.source.name), boards.board(page)
        news = boards.news(self.source, before, after) if before else None
        detail = None if before or not after else "the baseline for later changes"
        state = Fetch("ok" if after else "empty", None, detail, len(after))
        return Fetched(state, [news] if news else [], board=None if after == before else after)

    def _finish(self, haul: Haul) -> Fetched:
        recent = [entry for entry in haul.entries if self._recent(entry)]
        pages, lost = self._full_texts(recent) if self.source.full_text else ({}, 0)
        unread = f"{lost:,} of its pages could not be read; the feed's own text is kept"
        code, detail = haul.damage or (("pages_unread", unread) if lost else (None, None))
        state = Fetch("ok" if haul.entries else "empty", code, detail, len(haul.entries))
        return Fetched(state, recent, pages)

    def _recent(self, entry: Entry) -> bool:
        """A withdrawal carries the date of the paper's first version, and is news at any age."""
        if self.source.max_age_days is None or entry.published is None or entry.withdrawn:
            return True
        return (self.date - entry.published).days <= self.source.max_age_days

    def _full_texts(self, entries: list[Entry]) -> tuple[dict[int, Entry], int]:
        """New entries with their page in place of their excerpt, and how many pages were lost."""
        import trafilatura

        known = Recogniser(self.store, self.source.name, entries)
        deadline, pages, lost = time.monotonic() + FULL_TEXT_SECONDS, {}, 0
        for n, entry in enumerate(entries):
            if not (entry.url and same_host(self.source.url, entry.url)):
                continue
            if signals.current_edition(self.store, known.signal(entry)):
                continue
            try:
                if (left := deadline - time.monotonic()) <= 0:
                    raise Failure("timeout", "no time is left")
                page = self.web.get(entry.url, min(self.source.timeout, left), stay=True)
                read = trafilatura.bare_extraction(
                    page.data, with_metadata=True, include_comments=False, include_links=True
                )
            except Failure:
                read = None
            if isinstance(read, trafilatura.settings.Document) and read.text:
                text = markup.from_markdown(read.text.replace("\n", "\n\n"))
                facts = entry.facts | {"Authors": entry.facts.get("Authors") or read.author}
                pages[n] = replace(entry, body=text.text, links=text.links, facts=facts)
            else:
                lost += 1
        return pages, lost
