"""RSS and Atom, as entries."""

import dataclasses
import datetime as dt
import io
import re
from typing import Any
from urllib.parse import urlsplit
from xml.sax import SAXException

import feedparser

from radar.daily.identity import arxiv_id, identify, post_id
from radar.daily.snapshot import Entry, line
from radar.daily.sources import markup
from radar.daily.sources.haul import MAX_ENTRIES, Haul, gather
from radar.daily.sources.web import Failure, Page, without_secrets

_ROOT = re.compile(rb"<((?:\w+:)?(?:rss|feed|RDF))[\s>]")
_ENTRY_END = re.compile(rb"</(?:\w+:)?(?:item|entry)\s*>")
_ANNOUNCEMENT = re.compile(r"(arXiv:\S{1,40}) +Announce Type: *[\w-]+\s*Abstract:")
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


def feed(page: Page) -> Haul:
    whole_entries, broken = _extent(page)
    base = without_secrets(page.url) if "://" in page.url else ""
    kind = page.headers.get("content-type", "application/xml")
    # A stream, never a string, which feedparser would fetch or open. Markup is only read as text.
    parsed = feedparser.parse(
        io.BytesIO(page.data),
        response_headers={"content-type": kind, "content-location": base},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    for item in parsed.entries:
        if re.search(r"arxiv\.org/api/errors", item.get("id", "")):
            raise Failure("api_error", f"arXiv reported an error: {line(item.get('summary'))}")
    items = parsed.entries[:whole_entries] if broken else parsed.entries
    haul = gather(items, lambda item: _entry(item, parsed.feed, page))
    if broken:
        damage = "truncated", "the feed breaks off"
    elif isinstance(parsed.get("bozo_exception"), SAXException):
        damage = "malformed", "the feed is not well-formed XML"
    else:
        return haul
    if not haul.entries:
        raise Failure(damage[0], f"{damage[1]}, and no entry could be read")
    return haul + Haul(damage=(damage[0], f"{damage[1]}; its whole entries are kept"))


def _extent(page: Page) -> tuple[int, bool]:
    """How many entries are closed, and whether the root is not. feedparser tells neither."""
    tags = page.data.replace(b"\0", b"")  # In UTF-16, a tag is ASCII between zero bytes.
    if not (root := _ROOT.search(tags)):
        raise Failure("not_a_feed", "it is neither RSS nor Atom; check the address and the kind")
    if b"<!ENTITY" in tags[: root.start()]:
        raise Failure("entities", "the feed declares XML entities, which radar never expands")
    ends = [found.end() for found in _ENTRY_END.finditer(tags)]
    if len(ends) > MAX_ENTRIES:
        raise Failure("too_many_entries", f"it has over {MAX_ENTRIES:,} entries; ask it for fewer")
    return len(ends), tags.rfind(b"</" + root[1]) < max(ends, default=0)


def _link(item: Any, home: str, page: Page) -> str | None:
    link = item.get("feedburner_origlink") or item.get("link")
    if link and item.get("guidislink") and link == item.id:
        # feedparser makes a link of any id. It is one only if the feed spells out an address.
        return markup.web_address(link) if link.partition("&")[0].encode() in page.data else None
    return markup.web_address(link, home)


def _entry(item: Any, channel: Any, page: Page) -> Entry:
    home = markup.web_address(channel.get("link")) or ""
    url = _link(item, home, page)
    # An id with no scheme, such as "posts/1234567", only looks like one of arXiv's.
    ids = (item.get(key, "") for key in ("id", "dc_identifier"))
    names = [url or "", *(name for name in ids if ":" in name), item.get("prism_doi", "")]
    raw = max([item.get("summary", ""), *(part.value for part in item.get("content", ()))], key=len)
    # What a relay puts before arXiv's announcement is not the authors' text.
    *announced, abstract = _ANNOUNCEMENT.split(raw)
    text = markup.Text(abstract, url or home)
    title = line(markup.title(item.get("title", ""))) or line(text.text, 100)
    if not title:
        raise ValueError("an entry with no title and no text")
    address = post_id(url) if url else post_id(home, item.get("id") or title)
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
        guid=item.get("id") or None,
    )
    if kind == "release":
        return as_release(entry)
    if arxiv_id(*names) and (paper := arxiv_id(*names, *announced[1::2])):
        entry = as_arxiv(entry, *paper, comment=item.get("arxiv_comment"))
    elif kind == "paper":
        entry.facts["Identifier"] = signal
    return entry


def as_arxiv(entry: Entry, number: str, version: int, comment: str | None = None) -> Entry:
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


def as_release(entry: Entry) -> Entry:
    repository, _, tag = entry.signal.partition("@")
    named = repository.partition("/")[2] in entry.title.lower()
    return dataclasses.replace(
        entry,
        title=entry.title if named else f"{repository} {entry.title}",
        facts={"Release": f"{repository} {tag}", "Origin": entry.facts.get("Origin")},
    )
