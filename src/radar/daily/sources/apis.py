"""GitHub's releases API and Hugging Face's daily papers, as entries."""

import contextlib
import datetime as dt
import json
from typing import Any
from urllib.parse import urlsplit

import httpx2

from radar.daily.identity import arxiv_id
from radar.daily.snapshot import Entry, line
from radar.daily.sources import markup
from radar.daily.sources.feeds import as_arxiv, as_release, feed
from radar.daily.sources.haul import Haul, gather
from radar.daily.sources.web import Failure, Page

HF_PAGE_SIZE = 50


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
            _day(release.get("published_at")),
        )
        return as_release(entry)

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
        when = _day(paper.get("submittedOnDailyAt") or paper.get("publishedAt"))
        title = line(paper["title"]) or found[0]
        return as_arxiv(
            Entry(f"arxiv:{found[0]}", "paper", title, body, facts, None, (), when), *found
        )

    return gather(_records(page), read)


def next_hf_page(page: Page) -> str | None:
    """Pages are numbered by `p`, from 0, and the first that is not full is the last."""
    url = httpx2.URL(page.url)
    if page.next_url or len(_records(page)) < int(url.params.get("limit", HF_PAGE_SIZE)):
        return page.next_url
    return str(url.copy_set_param("p", int(url.params.get("p", 0)) + 1))


def _day(text: object) -> dt.date | None:
    with contextlib.suppress(ValueError):
        return dt.date.fromisoformat(str(text)[:10])
    return None


def _records(page: Page) -> list[Any]:
    try:
        records = json.loads(page.data)
    except (ValueError, RecursionError):
        raise Failure("not_json", "it is not whole JSON; check the address and the kind") from None
    return records if isinstance(records, list) else [records]
