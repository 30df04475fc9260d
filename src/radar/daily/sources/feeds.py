"""RSS and Atom, GitHub's releases API and Hugging Face's daily papers, as entries."""

import contextlib
import dataclasses
import datetime as dt
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import feedparser
from feedparser.encodings import convert_to_utf8

from radar.daily.snapshot import Entry, arxiv_id, identify, line, post_id
from radar.daily.sources import markup
from radar.daily.sources.web import Failure, Page

MAX_ENTRIES = 5_000

_ROOT = re.compile(rb"<((?:\w+:)?(?:rss|feed|RDF))[\s>]")
_ENTRY_END = re.compile(rb"</(?:\w+:)?(?:item|entry)\s*>")
_ANNOUNCEMENT = re.compile(r"arXiv:\S{1,40} +Announce Type: *[\w-]+\s*Abstract:")
_WITHDRAWN = re.compile(
    r"^\W*(?:(?:paper|article|manuscript|submission) )?(?:withdraw(?:n|al|ing)?|retracted)\b"
    r"(?! (?:symptom|syndrome))|\b(?:is|was|been|being|be|are) (?:\w+ly )?(?:withdrawn|retracted)\b"
    r"(?! from (?!arxiv))|\b(?:withdraw(?:s|n|ing|al of)?|retract(?:ing)?) (?:this|the|our|my|it)\b"
    r"|\bwithdrawn (?:by|due|because|for|pending)\b|\b(?:request\w*|need|want|like|decided) "
    r"(?:\w+ ){0,2}withdraw",
    re.I,
)
_ANOTHER_WORK = re.compile(
    r"\b(?:supersedes|replaces|previous(?:ly)?|earlier|not)\b(?: \S+){0,5} withdrawn", re.I
)


@dataclass
class Haul:
    """What a source gave. `damage` is a code and a sentence, if some of it was lost."""

    entries: list[Entry] = field(default_factory=list)
    damage: tuple[str, str] | None = None

    def __add__(self, other: "Haul") -> "Haul":
        return Haul(self.entries + other.entries, self.damage or other.damage)


def gather(records: Iterable[Any], read: Callable[[Any], Entry | None]) -> Haul:
    """One bad entry costs only itself."""
    haul, bad = Haul(), 0
    for n, record in enumerate(records):
        if n == MAX_ENTRIES:
            haul.damage = "too_many_entries", f"only the first {MAX_ENTRIES:,} entries were read"
            break
        try:
            if entry := read(record):
                entry.snapshot()
                haul.entries.append(entry)
        except (AttributeError, LookupError, TypeError, ValueError, AssertionError):
            bad += 1
    if bad and not haul.entries:
        raise Failure("bad_entries", "no entry could be read; check the source's kind")
    if bad:
        haul.damage = haul.damage or ("bad_entries", f"{bad:,} of its entries could not be read")
    return haul


def feed(page: Page) -> Haul:
    data, broken = _whole_entries(page)
    # A stream, never a string, which feedparser would fetch or open. Markup is only read as text.
    parsed = feedparser.parse(io.BytesIO(data), sanitize_html=False, resolve_relative_uris=False)
    for item in parsed.entries:
        if re.search(r"arxiv\.org/api/errors", item.get("id", "")):
            raise Failure("api_error", f"arXiv reported an error: {line(item.get('summary'))}")
    home = markup.web_address(parsed.feed.get("link"), page.url) or ""
    titles = defaultdict(set, {post_id(home): {None}})
    for item in parsed.entries:
        titles[post_id(_link(item, home) or home)].add(item.get("title", ""))
    shared = {address for address, named in titles.items() if len(named) > 1}
    haul = gather(parsed.entries, lambda item: _feed_entry(item, parsed.feed, home, shared))
    if broken and not haul.entries:
        raise Failure("truncated", "the feed breaks off before its first whole entry")
    if broken:
        haul.damage = haul.damage or (
            "truncated",
            "the feed breaks off; its whole entries are kept",
        )
    elif parsed.bozo and not haul.entries:
        raise Failure("malformed", "the feed is not well-formed XML, and no entry could be read")
    elif parsed.bozo:
        haul.damage = haul.damage or ("malformed", "it is not well-formed XML, but could be read")
    return haul


def _whole_entries(page: Page) -> tuple[bytes, bool]:
    """The feed as UTF-8 from its root to its last whole entry, and whether it broke off."""
    headers = {"content-type": page.headers.get("content-type", "application/xml")}
    data = convert_to_utf8(headers, page.data, {})
    if not (root := _ROOT.search(data)):
        raise Failure("not_a_feed", "it is neither RSS nor Atom; check the address and the kind")
    if b"<!ENTITY" in data[: root.start()]:
        raise Failure("entities", "the feed declares XML entities, which radar never expands")
    ends = [found.end() for found in _ENTRY_END.finditer(data)]
    last = ends[-1] if ends else root.end()
    broken = b"</" + root[1] not in data[last:]
    if len(ends) > MAX_ENTRIES:
        return data[root.start() : ends[MAX_ENTRIES]], broken
    return data[root.start() : last if broken else None], broken


def _link(item: Any, home: str) -> str | None:
    link = item.get("feedburner_origlink") or item.get("link")
    # feedparser takes an entry's id for its link, though it may be no address at all.
    return markup.web_address(link, "" if item.get("guidislink") and link == item.id else home)


def _feed_entry(item: Any, channel: Any, home: str, shared: set[str]) -> Entry:
    url = _link(item, home)
    # An id with no scheme, such as "posts/1234567", only looks like one of arXiv's.
    ids = (item.get(key, "") for key in ("id", "dc_identifier"))
    names = [url or "", *(name for name in ids if ":" in name), item.get("prism_doi", "")]
    raw = max([item.get("summary", ""), *(part.value for part in item.get("content", ()))], key=len)
    # What a relay puts before arXiv's announcement is not the authors' text.
    text = markup.Text(_ANNOUNCEMENT.split(raw)[-1], url or home)
    title = line(markup.title(item.get("title", ""))) or line(text.text, 100)
    if not title:
        raise ValueError("an entry with no title and no text")
    address = post_id(url or home)
    if address in shared:  # A changelog's entries all link to one page.
        address = post_id(url or home, item.get("id") or title)
    signal, kind = identify(*names) or (address, "post")
    people = ", ".join(filter(None, (who.get("name") for who in item.get("authors", ()))))
    authors = people or item.get("author") or text.author or channel.get("author")
    when = item.get("published_parsed") or ("updated_parsed" in item and item["updated_parsed"])
    entry = Entry(
        signal,
        kind,
        title,
        text.text,
        {"Authors": authors, "Origin": urlsplit(url or home).hostname or channel.get("title")},
        url,
        text.links,
        dt.date(*when[:3]) if when and when[0] > 1 else None,
    )
    if kind == "release":
        return _as_release(entry)
    if paper := arxiv_id(*names):
        entry = _as_arxiv(entry, *paper, comment=item.get("arxiv_comment"))
    elif kind == "paper":
        entry.facts["Identifier"] = signal
    return entry


def _as_arxiv(entry: Entry, number: str, version: int, comment: str | None = None) -> Entry:
    """The same paper gives the same header, whichever source brought it."""
    facts = {"Origin": "arXiv", "Identifier": f"arXiv:{number}", "Comment": comment}
    notice = line(comment)
    # Some authors replace the abstract with the notice, and the daily feeds carry no comment.
    replaced = re.match(r"\s*This \w+ (has been|is|was) withdrawn", entry.body)
    return dataclasses.replace(
        entry,
        url=f"https://arxiv.org/abs/{number}",
        facts=entry.facts | facts,
        version=version,
        withdrawn=bool(
            replaced or (_WITHDRAWN.search(notice) and not _ANOTHER_WORK.search(notice))
        ),
    )


def _as_release(entry: Entry) -> Entry:
    repository, _, tag = entry.signal.partition("@")
    named = repository.partition("/")[2] in entry.title.lower()
    return dataclasses.replace(
        entry,
        title=entry.title if named else f"{repository} {entry.title}",
        facts={"Release": f"{repository} {tag}", "Origin": entry.facts.get("Origin")},
    )


def github_releases(page: Page) -> Haul:
    def read(release: dict[str, Any]) -> Entry | None:
        if release.get("draft"):
            return None
        url = markup.web_address(release["html_url"]) or ""
        repository = "/".join(urlsplit(url).path.lower().split("/")[1:3])
        text, tag = markup.from_markdown(release.get("body") or ""), line(release["tag_name"])
        entry = Entry(
            f"{repository}@{tag}",
            "release",
            line(release.get("name")) or tag,
            text.text,
            {"Origin": urlsplit(url).hostname},
            url or None,
            text.links,
            day(release.get("published_at")),
        )
        return _as_release(entry)

    return feed(page) if page.data.lstrip().startswith(b"<") else gather(_records(page), read)


def hf_papers(page: Page) -> Haul:
    def read(listed: dict[str, Any]) -> Entry:
        paper = listed.get("paper", listed)
        if not (found := arxiv_id(paper["id"])):
            raise ValueError("no arXiv id")
        facts = {
            "Authors": ", ".join(author["name"] for author in paper.get("authors") or ()),
            "Code": markup.web_address(paper.get("githubRepo")),
            "Project": markup.web_address(paper.get("projectPage")),
        }
        # `ai_summary` is a machine's text, not the authors'.
        body = markup.unwrapped(paper.get("summary") or "")
        when = day(paper.get("submittedOnDailyAt") or paper.get("publishedAt"))
        title = line(paper["title"]) or found[0]
        return _as_arxiv(
            Entry(f"arxiv:{found[0]}", "paper", title, body, facts, None, (), when), *found
        )

    return gather(_records(page), read)


def day(text: object) -> dt.date | None:
    with contextlib.suppress(ValueError):
        return dt.date.fromisoformat(str(text)[:10])
    return None


def _records(page: Page) -> list[Any]:
    try:
        records = json.loads(page.data)
    except (ValueError, RecursionError):
        raise Failure("not_json", "it is not whole JSON; check the address and the kind") from None
    return records if isinstance(records, list) else [records]
