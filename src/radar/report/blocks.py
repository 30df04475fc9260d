"""The pieces of a report, which draw themselves in a notebook, and the offline page around them.

All text that is put into them is escaped.
"""

import contextlib
import dataclasses
import functools
import re
import secrets
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import jinja2
import platformdirs
import polars as pl
from markupsafe import Markup

from radar.outcome import Outcome
from radar.secrets import write_atomically

NO_DATA = "–"
MAX_FINDINGS = 5
#: Parts a summary's answer from its findings, so that a report can draw a chart between them.
CHART_HERE = "<!-- chart -->"


class Html(Markup):
    """Markup that is safe to show. It can go inside another block, a table's cell or a template."""

    def _repr_html_(self) -> str:
        # The second and third class keep JupyterLab from typesetting "$5 … $10" as mathematics.
        return f'<div class="radar tex2jax_ignore mathjax_ignore">{self!s}</div>'

    def __repr__(self) -> str:
        return "<radar block>"


#: An empty table or chart. A report leaves it out, and also a section that shows nothing else.
NOTHING = Html('<p class="quiet nothing">Nothing to show for this data.</p>')


@dataclasses.dataclass(frozen=True)
class Opening:
    answer: Html
    findings: Html
    outcome: Outcome

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, Any]]:
        """The command that ran the notebook reads the outcome from this output's metadata."""
        html = self.answer._repr_html_() + CHART_HERE + self.findings._repr_html_()
        html = f"<style>{asset('blocks.css')}</style>{html}"
        data = {"text/html": html, "text/plain": self.outcome.headline}
        return data, {"radar": dataclasses.asdict(self.outcome)}


def opening(outcome: Outcome, subtitle: str = "", findings: Sequence[str] = ()) -> Opening:
    """The answer and what it rests on, then five findings, those that need attention first."""
    lines = [(line, True) for line in outcome.attention] + [(line, False) for line in findings]
    top, rest = lines[:MAX_FINDINGS], lines[MAX_FINDINGS:]
    return Opening(_block("answer", outcome, subtitle), _block("findings", top, rest), outcome)


def paragraph(*sentences: str | None, quiet: bool = False) -> Html:
    """Sentences as one paragraph. They stay text, which `IPython.display.Markdown` would not do."""
    text = " ".join(filter(None, sentences))
    return _block("paragraph", text, quiet) if text else NOTHING


def cards(
    frame: pl.DataFrame,
    title: str,
    texts: Sequence[str] = (),
    link: str | None = None,
    *,
    prose: Sequence[str] = (),
    folded: Sequence[str] = (),
) -> Html:
    """A card for each row, headed by its `title` column, which `link` may give an address.

    The columns in `texts` are shown whole, side by side; those in `prose` as paragraphs; those in
    `folded` on a click; and the others in a line under the title.
    """
    facts = [name for name in frame.columns if name not in (title, link, *texts, *prose, *folded)]
    rows = [
        {
            "title": _cell(row[title]),
            "url": link and row[link],
            "facts": {name: _cell(row[name]) for name in facts if row[name] is not None},
            "texts": {name: row[name] for name in texts if row[name]},
            "prose": [row[name] for name in prose if row[name]],
            "folded": {name: row[name] for name in folded if row[name]},
        }
        for row in frame.iter_rows(named=True)
    ]
    return _block("cards", rows) if rows else NOTHING


def figures(values: Mapping[str, object]) -> Html:
    """A row of large figures, each under its label."""
    return _block("figures", {label: _cell(value) for label, value in values.items()})


def fold(summary: str, *blocks: Any) -> Html:
    """Tables, cards or paragraphs that open on a click."""
    inside = [Html(block._repr_html_()) for block in blocks]
    inside = [block for block in inside if block != NOTHING._repr_html_()]
    return _block("fold", summary, inside) if inside else NOTHING


def page(
    title: str,
    parts: Sequence[Html | Mapping[str, Any]],
    index: str | None = None,
    covers: str = "",
) -> str:
    """Blocks and Vega-Lite charts as one offline page. `index` is the address of the index."""
    charted = any(isinstance(part, Mapping) for part in parts)
    return template(
        __package__,
        "assets/page.html",
        title=title,
        parts=parts,
        index=index,
        covers=covers,
        css=Html(asset("blocks.css") + asset("page.css")),
        script=Html(asset("page.js")),
        bundle=Html(_vega_bundle()) if charted else None,
        nonce=secrets.token_urlsafe(16),
    )


def template(package: str, name: str, /, **values: object) -> Html:
    """Render a Jinja template that lies in `package`, with every value escaped."""
    return Html(_environment(package).get_template(name).render(values))


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    if value is None or value != value:
        return NO_DATA
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z,.{digits}f}".replace("-", "−")


def percent(share: float | None, digits: int = 0) -> str:
    return NO_DATA if share is None or share != share else f"{number(100 * share, digits)}%"


def link(text: str, url: str | None) -> Html:
    """A link if `url` is a web address; otherwise (`javascript:`, `data:`) the text alone."""
    try:
        web = urlsplit(url or "").scheme in ("http", "https")
    except ValueError:
        web = False
    return (
        Html('<a href="{}" rel="noreferrer">{}</a>').format(url, text) if web else Html.escape(text)
    )


@functools.cache
def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _vega_bundle() -> str:
    """The chart library, which takes seconds to bundle and so is cached."""
    cache = platformdirs.user_cache_path("radar") / f"vega-{version('vl-convert-python')}.js"
    with contextlib.suppress(OSError):
        return cache.read_text(encoding="utf-8")
    import vl_convert

    bundle: str = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    bundle = re.sub(r"</(?=script)", r"<\\/", bundle, flags=re.IGNORECASE)
    with contextlib.suppress(OSError):
        write_atomically(cache, bundle)
    return bundle


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or isinstance(value, int | float):
        return number(value, 0 if isinstance(value, int) else 2)
    return value if isinstance(value, str) else str(value)


def _prose(text: str) -> Html:
    """A sentence in which a `command` is set as code."""
    return Html(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(Html.escape(text))))


def _block(macro: str, *arguments: object) -> Html:
    macros = _environment(__package__).get_template("assets/blocks.html").module
    return Html(getattr(macros, macro)(*arguments))


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent, "link": link, "prose": _prose}
    return environment
