"""A throwaway workspace with fictional signals, and a scripted provider on loopback."""

import datetime as dt
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from unittest import mock

import yaml

from radar.daily.digest import Digest
from radar.daily.run import run_daily
from radar.errors import RadarError
from radar.secrets import write_atomically
from radar.selftest import inspection
from radar.workspace import Workspace

Checks = Iterator[tuple[str, bool]]
Body = dict[str, Any]
Reply = tuple[int, Body]

KEY = "selftest-key-that-opens-nothing"
QUOTE = "It improves agreement with people by 12%"
TEXT = f"We propose a fictional check for LLM judges. {QUOTE}. Code is at https://example.org/c."
VERDICT = {"reason": "Fine.", "quote": QUOTE, "truth": "A", "q1": "core", "q2": True, "action": ""}


def says(content: str) -> Reply:
    choices = [{"finish_reason": "stop", "message": {"content": content}}]
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    return 200, {"model": "served", "choices": choices, "usage": usage}


def verdict(**changes: object) -> Reply:
    return says(json.dumps(VERDICT | changes))


def fails(status: int, message: str = "Down.", **more: object) -> Reply:
    return status, {"error": {"message": message}, **more}


def day(n: int) -> dt.date:
    return dt.date(2026, 1, 1) + dt.timedelta(days=n)


class Rig(Workspace):
    """`respond` answers each request's body, and `requests` keeps it with its `authorization`."""

    def __init__(self, root: str, url: str) -> None:
        super().__init__(root)
        self.url = url
        self.requests: list[Body] = []
        self.respond: Callable[[Body], Reply] = lambda _: verdict()
        self.write("profile", interests=["LLM judges"])
        self.write("sources", sources=[{"name": "feed", "kind": "feed", "url": "feed.xml"}])
        self.judge()
        self.feed(3)

    def write(self, name: str, **values: object) -> None:
        write_atomically(self.params / f"{name}.yaml", yaml.safe_dump(values))

    def entry(self, name: str = "judge", **settings: object) -> Body:
        return {"name": name, "base_url": self.url, "retries": 0, "concurrency": 1} | settings

    def judge(self, **settings: Any) -> None:
        self.write("models", models=[self.entry(**settings)])

    def feed(self, papers: int, text: str = TEXT, comment: str = "") -> None:
        entries = "".join(
            f"<entry><title>Paper {n}</title><id>https://example.org/{n}</id>"
            f"<link href='https://arxiv.org/abs/0000.{n:05}'/><summary>{text}</summary>"
            f"<arxiv:comment>{comment}</arxiv:comment></entry>"
            for n in range(papers)
        )
        spaces = "xmlns='http://www.w3.org/2005/Atom' xmlns:arxiv='http://arxiv.org/schemas/atom'"
        write_atomically(self.root / "feed.xml", f"<feed {spaces}>{entries}</feed>")

    def run(self, n: int = 0, mode: Any = "llm", budget: int = 15) -> Digest:
        """The daily radar on day `n`. `requests` then holds this run's alone."""
        self.requests.clear()
        return run_daily(self.root, day(n), mode, budget=budget)

    def refusal(self) -> str:
        """Why LLM mode refuses to run; empty if it runs."""
        try:
            self.run()
        except RadarError as error:
            return str(error)
        return ""

    def table(self, name: str) -> list[Body]:
        with self.store() as store:
            return inspection.rows(store, name)

    def forbids(self, table: str, row: Body, **changes: object) -> bool:
        """Whether the store refuses this row with these changes."""
        with self.store() as store:
            return inspection.refuses(store, table, row | {"id": None} | changes)


@contextmanager
def rig() -> Iterator[Rig]:
    class Provider(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            scene.requests.append(body | {"authorization": self.headers["authorization"]})
            status, reply = scene.respond(body)
            self.send_response(status)
            self.send_header("retry-after", str(reply.get("retry_after", 0)))
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_: object) -> None:
            pass

    environment = {"OPENAI_API_KEY": KEY, "RADAR_SELFTEST_KEY": KEY, "no_proxy": "127.0.0.1"}
    with (
        HTTPServer(("127.0.0.1", 0), Provider) as server,
        tempfile.TemporaryDirectory(prefix="radar-selftest-") as root,
        mock.patch.dict(os.environ, environment),
    ):
        scene = Rig(root, f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield scene
        finally:
            server.shutdown()
