"""Which signal an entry is: by its arXiv id, DOI or release tag, or by what a feed calls it."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from radar.daily import signals
from radar.daily.signals import Sighting
from radar.daily.snapshot import Entry, line
from radar.hashing import digest
from radar.secrets import scrub
from radar.store import Store

_ARXIV = re.compile(
    r"(?:^https?://(?:[\w.]+\.)?(?:(?:arxiv|alphaxiv)\.org/(?:abs|pdf|html)|huggingface\.co/papers)/"
    r"|^(?:oai:)?arxiv(?:\.org)?:(?:oai:arxiv\.org:)?|10\.48550/arxiv\.|^)"
    r"(\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(?:v(\d{1,3}))?(?:\.pdf)?/?(?:$|[?#])",
    re.IGNORECASE,
)
_DOI = re.compile(r"(?:^|^doi:|^info:doi/|doi\.org/|/doi/(?:\w+/)?)(10\.\d{4,9}/[^\s?#]+)", re.I)
_RELEASE = re.compile(r"^https?://[^/]+/([^/]+/[^/]+)/releases/tag/([^?#]+)")
_TRACKING = re.compile(r"utm_\w+|mc_[ce]id|fbclid|gclid|ref|ref_src|source|rss|cmpid", re.I)


def arxiv_id(*names: str) -> tuple[str, int] | None:
    """The arXiv id that one of these links or ids gives, and the highest version among them."""
    found = [match for name in names if (match := _ARXIV.search(name))]
    return (found[0][1], max(int(match[2] or 1) for match in found)) if found else None


def identify(*names: str) -> tuple[str, str] | None:
    """The id and kind of a paper or a release, from an entry's links and ids."""
    if paper := arxiv_id(*names):
        return f"arxiv:{paper[0]}", "paper"
    for name in map(unquote, names):
        if doi := _DOI.search(name):
            return line(f"doi:{doi[1].lower().rstrip('/')}"), "paper"
        if release := _RELEASE.match(name):
            return line(f"{release[1].lower()}@{release[2].rstrip('/')}"), "release"
    return None


def post_id(url: str, *distinction: str) -> str:
    """The same for all spellings of an address: scheme, www, tracking and fragment aside."""
    address = urlsplit(url)
    host = re.sub(r"^www\.|:(80|443)$", "", address.netloc.lower())
    path = re.sub(r"/(index\.html?)?$", "", unquote(address.path))
    query = parse_qsl(address.query, keep_blank_values=True)
    kept = sorted(pair for pair in query if not _TRACKING.fullmatch(pair[0]))
    return f"post:{digest(host, path, urlencode(kept), *distinction)[:12]}"


class Recogniser:
    """Tells which of a source's entries are stored signals.

    A post's GUID and its link are both evidence, and either may change or be used again. Neither
    tells entries apart where different entries of this fetch share it.
    """

    def __init__(self, store: Store, source: str, entries: Sequence[Entry]) -> None:
        self._store, self._source = store, source
        holders: dict[str | None, set[object]] = defaultdict(set)
        for seen in (self._sighting(entry) for entry in entries if entry.kind == "post"):
            holders[seen.guid].add((seen.address, seen.title, seen.body))
            holders[seen.address].add((seen.title, seen.body))
            holders[seen.title].add((seen.guid, seen.address))
        self._shared = {mark for mark, held in holders.items() if len(held) > 1}

    def signal(self, entry: Entry) -> str:
        """The id of the stored signal that the entry is, or else an id that no signal has."""
        if entry.kind != "post":
            return entry.signal
        seen = self._sighting(entry)
        earlier = signals.sightings_like(self._store, seen)
        for evidence in (self._same_guid, self._same_link, self._same_words):
            if known := next((old for old in earlier if evidence(seen, old)), None):
                return known.signal
        ids = (seen.address, seen.signal, f"post:{digest(vars(seen))[:12]}")
        return next((n for n in ids if not signals.current_edition(self._store, n)), ids[-1])

    def remember(self, entry: Entry, signal: str) -> None:
        """Keep the names under which a stored post has come."""
        if entry.kind == "post":
            seen = dataclasses.replace(self._sighting(entry), signal=signal)
            if seen not in signals.sightings_like(self._store, seen):
                signals.add_sighting(self._store, seen)

    def _sighting(self, entry: Entry) -> Sighting:
        """Its `signal` is the id that it takes if another post has its link."""
        return Sighting(
            signal=post_id(entry.url or "", entry.guid or entry.title),
            source=self._source,
            guid=entry.guid and digest(entry.guid)[:16],
            address=entry.signal,
            url=entry.url and scrub(entry.url),
            title=entry.title,
            published=entry.day,
            body=digest(entry.body.split())[:16],
        )

    def _same_guid(self, new: Sighting, old: Sighting) -> bool:
        if not new.guid or new.guid in self._shared or new.source != old.source:
            return False
        if old.guid is None:
            return old.signal == new.signal
        # A GUID that comes back with everything else changed has been used again.
        alike = new.address == old.address or new.title == old.title or new.body == old.body
        return new.guid == old.guid and (alike or bool(new.published == old.published is not None))

    def _same_link(self, new: Sighting, old: Sighting) -> bool:
        own = new.source == old.source
        if new.address != old.address or not (new.url or own):
            return False
        edited = own and old.body not in (None, new.body)
        redated = own and new.published != old.published
        if new.address in self._shared:
            return new.title == old.title and not (
                edited and (redated or new.title in self._shared)
            )
        renamed = own and None not in (new.guid, old.guid) and new.guid != old.guid
        elsewhere = urlsplit(new.url or "").fragment != urlsplit(old.url or "").fragment
        if new.title == old.title:  # "Weekly notes", always on one page, are new with each text.
            return not (edited and (elsewhere or (renamed and redated)))
        return not (renamed or elsewhere or (redated and old.body != new.body))

    def _same_words(self, new: Sighting, old: Sighting) -> bool:
        """A site that moves changes both GUID and link, and leaves title, date and text."""
        alike = (new.source, new.title, new.published) == (old.source, old.title, old.published)
        same_text = old.body is None or (old.body == new.body and new.published is not None)
        return alike and same_text and new.title not in self._shared
