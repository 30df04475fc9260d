"""An entry of a source, its identity, and the exact text that is judged."""

import datetime as dt
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from radar.hashing import digest
from radar.llm.replies import clean

MAX_BODY = 20_000
MAX_FIELD = 600
MAX_LINKS = 20

_ARXIV = re.compile(
    r"(?:^https?://(?:[\w.]+\.)?(?:(?:arxiv|alphaxiv)\.org/(?:abs|pdf|html)|huggingface\.co/papers)/"
    r"|^(?:oai:)?arxiv(?:\.org)?:(?:oai:arxiv\.org:)?|10\.48550/arxiv\.|^)"
    r"(\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(?:v(\d{1,3}))?(?:\.pdf)?/?(?:$|[?#])",
    re.IGNORECASE,
)
_DOI = re.compile(r"(?:^|^doi:|^info:doi/|doi\.org/|/doi/(?:\w+/)?)(10\.\d{4,9}/[^\s?#]+)", re.I)
_RELEASE = re.compile(r"^https?://[^/]+/([^/]+/[^/]+)/releases/tag/([^?#]+)")
_TRACKING = re.compile(r"utm_\w+|mc_[ce]id|fbclid|gclid|ref|ref_src|source|rss|cmpid", re.I)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\bal\.)(?<!\bvs\.)(?<!e\.g\.)(?<!i\.e\.)(?<!Fig\.)(?<!\b[A-Z]\.) (?=[^a-z])"
    r"|(?<=[。！？])|\n"
)


@dataclass(frozen=True)
class Entry:
    """`signal` is its identity. `facts` are the snapshot's header lines, such as Authors."""

    signal: str
    kind: str
    title: str
    body: str
    facts: dict[str, str | None]
    url: str | None = None
    links: tuple[str, ...] = ()
    published: dt.date | None = None
    version: int = 1
    withdrawn: bool = False

    def snapshot(self) -> str:
        """Header lines, an empty line, and the body with a paragraph on each line."""
        header = {"Title": self.title, **self.facts, "Link": self.url}
        lines = [f"{name}: {text}" for name, given in header.items() if (text := line(given))]
        paragraphs = (line(part, MAX_BODY) for part in self.body[:MAX_BODY].splitlines())
        links = [f"Links to {line(link)}" for link in self.links[:MAX_LINKS]]
        return "\n".join([*lines, "", *filter(None, paragraphs), *links])


def parts(snapshot: str) -> tuple[dict[str, str], str]:
    """A snapshot's header, by name, and its body."""
    header, _, body = snapshot.partition("\n\n")
    return dict(text.split(": ", 1) for text in header.strip().split("\n")), body


def line(text: str | None, most: int = MAX_FIELD) -> str:
    """Text on one line, with no control characters."""
    return " ".join(_CONTROLS.sub("", clean((text or "")[:most])).split())


def sentences(body: str) -> list[str]:
    """A sentence of over 700 characters is a table or a listing, and is cut."""
    return [found[:700] for part in _SENTENCE_END.split(body) if (found := part.strip())]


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
