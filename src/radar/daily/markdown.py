"""The digest as Markdown."""

import re

import polars as pl

from radar.daily.cards import Card
from radar.daily.digest import U_MEANS, Digest


def markdown(digest: Digest) -> str:
    outcome = digest.outcome
    blocks = [f"# {outcome.title}", _text(digest.subtitle)]
    if outcome.simulated:
        blocks.append("**Simulated.** The judge is simulated, and says nothing of any real model.")
    blocks += [
        f"**{_text(outcome.headline)}**",
        *(f"> {_text(line)}" for line in outcome.attention),
        U_MEANS,
        " · ".join(f"{name}: {n:,}" for name, n in digest.counts.items()),
        "\n".join(_source(*row) for row in digest.sources.drop("weight", "weighed").iter_rows()),
        *digest.agreement,
    ]
    internal = pl.col("kind") == "internal"
    retracted = digest.retracted.select("title", "url", "shown").iter_rows()
    sections = {
        "Withdrawn": [f"- {_link(title, url)}, shown on {day}" for title, url, day in retracted],
        "Internal review": [
            *map(_card, digest.section("internal")),
            *_waiting(digest.next_in_line.filter(internal)),
        ],
        "Picks": [*map(_card, digest.section("picks"))],
        "Not judged yet": [
            *map(_card, digest.section("pending")),
            *_waiting(digest.next_in_line.filter(~internal)),
        ],
        "Relevant, but the judge gave no real quote": [*map(_brief, digest.section("unquoted"))],
        "Relevant, but thinly supported": [*map(_brief, digest.section("thin"))],
    }
    for heading, items in sections.items():
        blocks += [f"## {heading}", *items] if items else []
    if rest := digest.section("rest"):
        blocks += ["## The rest", f"<details><summary>{len(rest)} archived or rejected</summary>"]
        blocks += [*map(_brief, rest), "</details>"]
    return "\n\n".join(filter(None, [*blocks, digest.credit])) + "\n"


def _text(text: str) -> str:
    """Text that no renderer takes for markup, a link, an image or a formula."""
    plain = re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", " ".join(text.split()))
    return plain.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _link(title: str, url: str | None) -> str:
    url = re.sub(r"[\s()<>\\\"`]", lambda found: f"%{ord(found[0]):02X}", url or "")
    return f"[{_text(title)}]({url})" if url else _text(title)


def _source(name: str, status: str, _: object, detail: str | None, read: int, new: int) -> str:
    state = [status.replace("_", " "), f"{read:,} read, {new:,} new" if read else None, detail]
    return f"- **{_text(name)}**: {_text('; '.join(filter(None, state)))}"


def _waiting(signals: pl.DataFrame) -> list[str]:
    return [f"- {_link(*row)}: waiting" for row in signals.select("title", "url").iter_rows()]


def _levels(card: Card) -> str:
    levels = {"Truth": card.truth, "Value": card.value, "Revision": card.revision}
    return " · ".join(f"**{name}** {level}" for name, level in levels.items() if level)


def _card(card: Card) -> str:
    notes = {
        "Do": card.action,
        "Why": card.why,
        "Cost": card.cost,
        "Matched": card.matches,
        "From": f"{card.source}, as {card.signal}",
    }
    listed = "\n".join(f"- {name}: {_text(note)}" for name, note in notes.items() if note)
    quote = card.quote and f"> “{_text(card.quote)}”"
    title = f"### {_link(card.title, card.url)}"
    return "\n\n".join(filter(None, [title, _levels(card), quote, listed]))


def _brief(card: Card) -> str:
    about = f"{_text(card.why or '')} ({_text(card.signal)})"
    return f"- {_link(card.title, card.url)} · {_levels(card)} · {about}"
