"""A scripted HTTP server on loopback, to stand in for a provider, a feed or a webhook."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from radar.llm.questions import unfence
from radar.models import Model

EIGHT = {"reason": "Fine.", "score": 8}


@dataclass
class Reply:
    """`body` is JSON, text, bytes, or an iterator of bytes that is sent as it is produced."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = Reply(status=0)


def chat(content, model="served-model", **extra):
    """A chat completion that says `content`, as JSON unless it is text."""
    text = content if isinstance(content, str) else json.dumps(content)
    return Reply(
        {
            "model": model,
            "choices": [{"finish_reason": "stop", "message": {"content": text}}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 20},
            **extra,
        }
    )


def error(status, message, headers=None, **details):
    return Reply({"error": {"message": message, **details}}, status, headers or {})


def judge(server, name="judge", **settings):
    return Model(name=name, **{"base_url": server.url, "retries": 0} | settings)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict | None

    @property
    def model(self):
        return self.body["model"]

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def parts(self):
        """The fenced texts, by name."""
        return unfence(self.user)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        size = int(self.headers.get("content-length", 0))
        sent = self.rfile.read(size)
        if len(sent) < size:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, json.loads(sent) if sent else None)
        self.server.requests.append(request)
        reply = self.server.respond(request)
        self._send(reply if isinstance(reply, Reply) else chat(reply, request.model))

    do_GET = do_POST

    def _send(self, reply):
        body = reply.body
        if reply is HANG_UP:
            raise ConnectionError
        if isinstance(body, dict | list):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        self.send_response(reply.status)
        whole = isinstance(body, bytes)
        length = {"content-length": len(body)} if whole else {"connection": "close"}
        for name, value in (length | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in [body] if whole else body:
            self.wfile.write(chunk)

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`respond(request)` returns a Reply, or else what the model says."""

    request_queue_size = 256

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        #: Set when the test ends. A handler that should hang waits for it.
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
