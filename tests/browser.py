"""Reports in Chromium. Pictures: `python -m tests.browser PAGE OUT.png [WIDTH [dark] [open]]`."""

import contextlib
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@dataclass
class Visit:
    page: object
    requests: list = field(default_factory=list)
    errors: list = field(default_factory=list)

    @property
    def text(self):
        return self.page.inner_text("main")

    @property
    def charts(self):
        return self.page.locator(".chart svg.marks").count()

    @property
    def height(self):
        return self.page.evaluate("document.documentElement.scrollHeight")

    def top(self, selector):
        """How far down the page the first such element begins."""
        return self.page.locator(selector).first.bounding_box()["y"]

    @property
    def overflows(self):
        """Whether the page scrolls sideways."""
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-quic", "--disable-gpu"]
        )
        yield browser
        browser.close()


def visit(browser, path, width=1200, scheme="light", folded=False):
    """Open a file and, unless `folded`, its sections. Any request is noted and blocked."""
    seen = Visit(browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme))
    url = Path(path).resolve().as_uri()

    def block(route):
        seen.requests.append(route.request.url)
        route.abort()

    seen.page.route(lambda asked: asked != url, block)
    seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
    seen.page.on("dialog", lambda dialog: (seen.errors.append("dialog"), dialog.dismiss()))
    seen.page.on("console", lambda line: line.type == "error" and seen.errors.append(line.text))
    seen.page.goto(url)
    seen.page.wait_for_function(
        "() => [...document.querySelectorAll('[data-spec]')].every(place => place.dataset.done)"
    )
    if not folded:
        seen.page.evaluate("document.querySelectorAll('.section').forEach(s => s.open = true)")
    return seen


if __name__ == "__main__":
    scheme, folded = "dark" if "dark" in sys.argv else "light", "open" not in sys.argv
    with chromium() as opened:
        shown = visit(opened, sys.argv[1], int([*sys.argv, 1280][3]), scheme, folded)
        height = shown.height
        width = shown.page.viewport_size["width"]
        for n, top in enumerate(range(0, height, 1600), 1):
            clip = {"x": 0, "y": top, "width": width, "height": min(1600, height - top)}
            picture = Path(sys.argv[2]).with_suffix(f".{n}.png")
            shown.page.screenshot(path=picture, full_page=True, clip=clip)
            print(picture)
        print(f"{height} px; first chart at {shown.top('.chart') if shown.charts else None}")
        print(
            f"{shown.charts} charts; overflows: {shown.overflows}; {shown.errors + shown.requests}"
        )
