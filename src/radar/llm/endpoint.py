"""One model's address: sending a request, retrying it, and knowing when to stop."""

import asyncio
import contextlib
import email.utils
import random
import re
import time
from dataclasses import dataclass, field
from typing import Any

import httpx2
import openai

from radar.llm import replies, simulated
from radar.llm.replies import Unusable
from radar.models import OPENAI_URL, Model
from radar.u_reasons import OUTAGES

MAX_REPLY_BYTES = 1_000_000
MAX_RETRY_AFTER = 120
FAILURES_IN_A_ROW = 20

_RETRIED = {"timeout", "connection", "rate_limited", "server_error"}
_FINAL = {"quota", "key_rejected", "unknown_model"}
# The openai package adds headers from OPENAI_* variables. Only these go to another address.
_PLAIN_HEADERS = {"host", "accept", "content-type", "content-length", "user-agent"}


@dataclass
class Exchange:
    """A request as it was last sent, and what came of it: a completion's `body`, or a `failure`."""

    request: dict[str, Any]
    attempts: int = 0
    status: int | None = None
    raw: str | None = None
    latency: float | None = None
    body: dict[str, Any] = field(default_factory=dict)
    failure: Unusable | None = None
    retry_after: float | None = None
    dropped: dict[str, str] = field(default_factory=dict)


class Endpoint:
    """The state that the concurrent calls to one model share."""

    def __init__(self, model: Model, dropped: set[str]) -> None:
        self.model = model
        self.dropped = dropped
        self.stopped: Unusable | None = None
        self._key = model.key()
        self._failures = 0
        self._quiet_until = 0.0
        self._tls = None if model.simulated is not None else httpx2.create_ssl_context()

    def connect(self) -> openai.AsyncOpenAI:
        """A client for one worker: a shared pool is searched whole for every request."""
        hooks: Any = {"request": [self._own_headers], "response": [_read_within_limit]}
        if self._tls:
            http = httpx2.AsyncClient(verify=self._tls, event_hooks=hooks)
        else:
            http = httpx2.AsyncClient(transport=simulated.transport(self.model), trust_env=False)
        return openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=self.model.base_url or OPENAI_URL,
            max_retries=0,
            timeout=None,
            http_client=http,
        )

    async def send(self, client: openai.AsyncOpenAI, request: dict[str, Any]) -> Exchange:
        exchange, retries = Exchange(request), 0
        while True:
            if (pause := self._quiet_until - time.monotonic()) > 0 and not self.stopped:
                await asyncio.sleep(pause * random.uniform(1, 1.2))
            if self.stopped:
                exchange.failure = exchange.failure or self.stopped
                return exchange
            exchange.request = {k: v for k, v in request.items() if k not in self.dropped}
            await self._attempt(client, exchange)
            if not exchange.failure:
                break
            if self._drop_rejected(exchange):
                continue
            wait = exchange.retry_after
            if (
                exchange.failure.u_reason not in _RETRIED
                or retries == self.model.retries
                or (wait or 0) > MAX_RETRY_AFTER
            ):
                break
            wait = min(0.5 * 2**retries, 30) * random.uniform(0.75, 1) if wait is None else wait
            retries += 1
            if exchange.failure.u_reason == "rate_limited":
                self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
            else:
                await asyncio.sleep(wait)
        self._count(exchange.failure)
        return exchange

    async def _attempt(self, client: openai.AsyncOpenAI, exchange: Exchange) -> None:
        exchange.attempts += 1
        exchange.status = exchange.raw = exchange.failure = exchange.retry_after = None
        started = time.monotonic()
        try:
            response = await self._post(client, exchange.request)
            exchange.status = response.status_code
            exchange.retry_after = _retry_after(response.headers)
            exchange.raw = self._without_key(response.text)
            exchange.body = replies.completion(response.status_code, exchange.raw)
        except Unusable as failure:
            exchange.failure = failure
        exchange.latency = time.monotonic() - started

    async def _post(self, client: openai.AsyncOpenAI, request: dict[str, Any]) -> httpx2.Response:
        try:
            # One deadline for the whole reply: a timeout per read never ends a trickle.
            async with asyncio.timeout(self.model.timeout):
                return await client.post("/chat/completions", body=request, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return error.response
        except TimeoutError:
            raise Unusable("timeout", f"no whole reply in {self.model.timeout:g} s") from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            raise Unusable(
                "connection", self._without_key(repr(error.__cause__ or error))
            ) from None

    def _drop_rejected(self, exchange: Exchange) -> bool:
        """Whether the provider refused a parameter by name, which is then never sent again."""
        if not exchange.failure or exchange.failure.u_reason != "bad_request":
            return False
        for name in exchange.request.keys() - {"model", "messages"}:
            spelled = (
                "response.format|json.schema" if name == "response_format" else re.escape(name)
            )
            if re.search(rf"\b({spelled})\b", str(exchange.failure), re.IGNORECASE):
                if name not in self.dropped:
                    exchange.dropped[name] = str(exchange.failure)
                self.dropped.add(name)
        return not self.dropped.isdisjoint(exchange.request)

    def _count(self, failure: Unusable | None) -> None:
        self._failures = self._failures + 1 if failure and failure.u_reason in OUTAGES else 0
        if failure and not self.stopped:
            if failure.u_reason in _FINAL:
                self.stopped = Unusable(failure.u_reason, f"not sent, after {failure}")
            elif self._failures >= FAILURES_IN_A_ROW:
                detail = f"not sent, after {FAILURES_IN_A_ROW} failures in a row: {failure}"
                self.stopped = Unusable("judge_down", detail)

    def _without_key(self, text: str) -> str:
        # A short key is a local server's placeholder, and may be an ordinary word.
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= 8 else text

    async def _own_headers(self, request: httpx2.Request) -> None:
        if self.model.base_url:
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"


async def _read_within_limit(response: httpx2.Response) -> None:
    """Read the body before the openai package does, which would take any size."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise Unusable("too_large", f"the reply is over {MAX_REPLY_BYTES:,} bytes")
    response._content = bytes(body)


def _retry_after(headers: httpx2.Headers) -> float | None:
    """Seconds to wait, from a number of seconds or a date."""
    if given := headers.get("retry-after"):
        with contextlib.suppress(ValueError):
            return max(0.0, float(given))
        with contextlib.suppress(ValueError):
            return max(0.0, email.utils.parsedate_to_datetime(given).timestamp() - time.time())
    return None
