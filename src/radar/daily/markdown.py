"""The digest as Markdown."""

import re

from radar.daily.digest import COST_WORDS, TRUTH_WORDS, U_MEANS, VALUE_WORDS, Digest
from radar.store.signals import Row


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
        "\n".join(map(_source, digest.ledger)),
        *digest.agreement,
    ]
    sections = {
        "Withdrawn": [f"- {_title(row)}, shown on {row['shown']}" for row in digest.retracted],
        "Internal review": [
            *map(_card, digest.section("internal")),
            *(f"- {_title(row)}: not judged yet" for row in digest.following(internal=True)),
        ],
        "Picks": [*map(_card, digest.section("picks"))],
        "Not judged yet": [
            *map(_card, digest.section("pending")),
            *(f"- {_title(row)}: waiting" for row in digest.following(internal=False)),
        ],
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


def _title(row: Row) -> str:
    url = re.sub(r"[\s()<>\\\"`]", lambda found: f"%{ord(found[0]):02X}", row["url"] or "")
    return f"[{_text(row['title'])}]({url})" if url else _text(row["title"])


def _source(row: Row) -> str:
    state = [row["fetch_status"].replace("_", " "), row["detail"]]
    if row["entries"]:
        state.insert(1, f"{row['entries']:,} read, {row['new']:,} new")
    return f"- **{_text(row['source'])}**: {_text('; '.join(filter(None, state)))}"


def _levels(row: Row) -> str:
    truth, value = row["truth_level"], row["value_level"]
    return (
        f"Truth **{truth}** ({TRUTH_WORDS.get(truth, 'not judged')}) · "
        f"Value **{value}** ({VALUE_WORDS.get(value, 'not judged')})"
    )


def _card(row: Row) -> str:
    notes = {
        "Do": row["action"],
        "Why": row["judge_mode"] != "rules" and row["reason"],
        COST_WORDS.get(row["q3"]): row["q3_quote"],
        "Matched": ", ".join(row["matched"]),
        "From": f"{row['source']}, as {row['signal']}",
    }
    listed = (f"- {name}: {_text(note)}" for name, note in notes.items() if name and note)
    quotes = (f"> “{_text(quote)}”" for quote in row["quotes"])
    return "\n\n".join([f"### {_title(row)}", _levels(row), *quotes, "\n".join(listed)])


def _brief(row: Row) -> str:
    return f"- {_title(row)} · {_levels(row)} · {_text(row['reason'])} ({_text(row['signal'])})"
