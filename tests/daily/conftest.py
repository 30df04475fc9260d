from xml.sax.saxutils import escape, quoteattr

import pytest

import radar

QUOTE = "It improves agreement with people by 12%"
TEXT = f"We propose a check for LLM judges. {QUOTE}. Code is at https://example.org/c."


class Daily:
    """A workspace with a profile, and ways to give it sources and a judge."""

    def __init__(self, workspace, serve):
        self.workspace, self.serve = workspace, serve
        self.good = {"reason": "Fine.", "quote": QUOTE, "truth": "A", "q1": "core", "q2": True}
        workspace.write("profile", interests=["LLM judges"])

    @staticmethod
    def entry(title, link=None, text=TEXT, extra=""):
        link = link or f"https://example.org/{title.replace(' ', '-')}"
        return (
            f"<entry><title>{escape(title)}</title><link href={quoteattr(link)}/>"
            f"<author><name>Fictional Lab</name></author>"
            f"<summary>{escape(text)}</summary>{extra}</entry>"
        )

    @staticmethod
    def atom(*entries):
        spaces = "xmlns='http://www.w3.org/2005/Atom' xmlns:arxiv='http://arxiv.org/schemas/atom'"
        return f"<feed {spaces}>{''.join(entries)}</feed>"

    def papers(self, n, name="Paper", **given):
        return [self.entry(f"{name} {i}", **given) for i in range(n)]

    def feeds(self, **feeds):
        """Make each list of entries a source on disk."""
        for name, entries in feeds.items():
            (self.workspace.root / f"{name}.xml").write_text(self.atom(*entries))
        self.sources(**{name: f"{name}.xml" for name in feeds})

    def sources(self, **sources):
        given = {n: s if isinstance(s, dict) else {"url": s} for n, s in sources.items()}
        listed = [{"name": name, "kind": "feed"} | source for name, source in given.items()]
        self.workspace.write("sources", sources=listed)

    def judge(self, respond=None, **settings):
        server = self.serve(respond or (lambda _: self.good))
        entry = {"name": "judge", "base_url": server.url, "retries": 0, "concurrency": 2}
        self.workspace.write("models", models=[entry | settings])
        return server

    def run(self, day=1, mode="rules", **options):
        return radar.run_daily(date=f"2026-03-{day:02}", mode=mode, **options)

    def titles(self, *arguments, **options):
        return self.run(*arguments, **options).verdicts["title"].to_list()

    def states(self, *arguments):
        ledger = self.run(*arguments).sources.to_dicts()
        return {r["source"]: (r["fetch_status"], r["error_code"], r["entries"]) for r in ledger}

    def snapshots(self):
        return [row["text"] for row in self.workspace.sql("SELECT text FROM snapshots")]


@pytest.fixture
def daily(workspace, serve):
    return Daily(workspace, serve)
