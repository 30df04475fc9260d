"""From HTML or Markdown to plain text and its links."""

import contextlib
import html
import re
from html.parser import HTMLParser
from urllib.parse import urljoin

from markdown_it import MarkdownIt

from radar.daily.gates import ARTIFACT_LINK

MAX_MARKUP = 200_000

_BLOCKS = r"p|div|br|li|ul|ol|h[1-6]|tr|table|blockquote|pre|figure|figcaption|section|hr|dd|dt"
_EMPHASIS = re.compile(r"</?(?:i|b|em|strong|sub|sup|code|span|tt)>", re.I)
# Abstracts are often plain text in a field meant for HTML, and hold "p<0.05" or "<think>".
_HTML = re.compile(
    rf"</(?:{_BLOCKS}|a|i|b|em|strong|span|code|script|style)>|<(?:br|hr|p)/?>|<(?:img|br|meta) ",
    re.I,
)
_MARKDOWN = MarkdownIt("commonmark").enable("table")


class Text(HTMLParser):
    """Some markup's `text`, a paragraph on each line, its `links` and its `author`, if stated."""

    def __init__(self, markup: str, base: str = "") -> None:
        super().__init__()
        self.author: str | None = None
        self._base, self._hidden = base, False
        self._parts: list[str] = []
        self._links: dict[str, None] = {}
        markup = markup[:MAX_MARKUP]
        if _HTML.search(markup):
            self.feed(markup)
            self.text = "".join(self._parts) + self.rawdata.partition("<")[0]
        else:
            self.text = unwrapped(html.unescape(markup))
        # Code and data first, since a snapshot keeps only the first links.
        self.links = tuple(sorted(self._links, key=lambda url: not ARTIFACT_LINK.search(url)))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        self.handle_endtag(tag)
        self._hidden = tag in ("script", "style")
        if tag == "meta" and given.get("name") == "author":
            self.author = given.get("content")
        if tag == "a" and (url := web_address(given.get("href"), self._base)):
            self._links[url] = None

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if re.fullmatch(_BLOCKS, tag):
            self._parts.append("\n")
        elif tag in ("td", "th"):
            self._parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._parts.append(data.replace("\n", " "))


def from_markdown(text: str) -> Text:
    return Text(_MARKDOWN.render(text[:MAX_MARKUP]))


def title(markup: str) -> str:
    """A title may be about a tag, so only tags for emphasis are removed."""
    return html.unescape(_EMPHASIS.sub("", markup))


def unwrapped(text: str) -> str:
    """Join the lines of a paragraph that was wrapped to a fixed width."""
    return re.sub(r"(?<=\S)[ \r]?\n(?![\s*•-])", " ", text)


def web_address(link: object, base: str = "") -> str | None:
    """An absolute http(s) address, or None for anything else, such as `javascript:`."""
    with contextlib.suppress(ValueError):
        url = urljoin(base, link.strip()) if isinstance(link, str) and link.strip() else ""
        if re.fullmatch(r"https?://[^\x00-\x1f\ud800-\udfff]{1,2000}", url, re.I):
            return url.replace(" ", "%20")
    return None
