"""An executed notebook as one offline HTML file, with its prose and results and no code."""

import contextlib
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import platformdirs
from markdown_it import MarkdownIt

from radar.report.blocks import NOTHING, Html, asset, template
from radar.secrets import write_atomically

# HTML, or a Vega-Lite spec.
Part = Html | Mapping[str, Any]

NOTEBOOK_ONLY = "notebook-only"


_HEADING = re.compile(r'<h2 id="([\w-]+)">(.*?)</h2>')


def page(title: str, parts: Sequence[Part], index: str | None = None) -> str:
    """The parts as a page, with its contents after the first. `index` is the index's address."""
    charted = any(isinstance(part, Mapping) for part in parts)
    headings = (_HEADING.findall(part) for part in parts if isinstance(part, Html))
    return template(
        __package__,
        "assets/page.html",
        title=title,
        parts=parts,
        index=index,
        contents=[(anchor, Html(text)) for found in headings for anchor, text in found],
        css=Html(asset("blocks.css") + asset("page.css")),
        script=Html(asset("page.js")),
        bundle=Html(vega_bundle()) if charted else None,
        nonce=secrets.token_urlsafe(16),
    )


def notebook_parts(cells: Sequence[Mapping[str, Any]]) -> list[Part]:
    """What a reader sees. A `##` section whose code shows nothing is left out, prose and all."""
    sections: list[list[Mapping[str, Any]]] = [[]]
    for cell in cells:
        if NOTEBOOK_ONLY in cell["metadata"].get("tags", ()):
            continue
        if cell["cell_type"] == "markdown" and cell["source"].startswith("## "):
            sections.append([])
        sections[-1].append(cell)
    parts: list[Part] = []
    for section in sections:
        code = [cell for cell in section if cell["cell_type"] == "code"]
        if not code or any(True for cell in code for _ in _shown(cell)):
            parts += [part for cell in section for part in _shown(cell)]
    return parts


def _shown(cell: Mapping[str, Any]) -> Iterator[Part]:
    if cell["cell_type"] == "markdown":
        prose = MarkdownIt("js-default").render(cell["source"])
        prose = re.sub(r"<h2>(.*?)</h2>", _anchored, prose)
        yield Html(f'<div class="prose">{prose}</div>')
    for output in cell.get("outputs", ()):
        data = output.get("data", {})
        if charts := [spec for kind, spec in data.items() if "vnd.vegalite" in kind]:
            yield charts[0] | ({"width": "container"} if "autosize" in charts[0] else {})
        elif data.get("text/html") == NOTHING._repr_html_():
            continue
        elif "text/html" in data:
            yield Html(data["text/html"].replace(f"<style>{asset('blocks.css')}</style>", ""))
        elif "image/png" in data:
            yield Html('<img alt="" src="data:image/png;base64,{}">').format(data["image/png"])
        elif text := data.get("text/plain") or (output.get("name") == "stdout" and output["text"]):
            yield Html("<pre>{}</pre>").format(text)


def _anchored(heading: re.Match[str]) -> str:
    anchor = re.sub(r"\W+", "-", Html(heading[1]).striptags().lower()).strip("-")
    return f'<h2 id="{anchor}">{heading[1]}</h2>'


def vega_bundle() -> str:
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
