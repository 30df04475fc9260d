"""What a call cost, what one is likely to cost, and keeping a run under its cap."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from radar.errors import RadarError
from radar.models import Model

# Assumed until the store holds replies of this judge.
BYTES_A_TOKEN = 4
REPLY_TOKENS = 150


def usage(model: Model, body: dict[str, Any]) -> tuple[int | None, int | None, float | None]:
    """Tokens in, tokens out and dollars, each None where the provider or the entry does not say."""
    given = body.get("usage")
    tokens_in, tokens_out, total = (
        (
            n if type(n := given.get(f"{kind}_tokens")) is int and 0 <= n < 2**40 else None
            for kind in ("prompt", "completion", "total")
        )
        if isinstance(given, dict)
        else (None, None, None)
    )
    if tokens_in is None or tokens_out is None:
        return tokens_in, tokens_out, None
    # Some providers count billed reasoning tokens in the total alone.
    tokens_out = max(tokens_out, (total or 0) - tokens_in)
    return tokens_in, tokens_out, model.price.of(tokens_in, tokens_out) if model.price else None


def require_prices(models: Sequence[Model]) -> None:
    if unpriced := [model.name for model in models if not model.price]:
        raise RadarError(
            f"A cost cap needs prices, and '{unpriced[0]}' has none. Add `price: "
            "{input: …, output: …}`, in dollars per million tokens, in params/models.yaml."
        )


class Forecast:
    """The cost of one model's next call."""

    def __init__(self, model: Model, usual_reply_tokens: float | None) -> None:
        self.model = model
        self._reply_tokens = usual_reply_tokens or REPLY_TOKENS
        #: The highest ratio of real to likely cost in this run; None before the first reply.
        self.overrun: float | None = None
        self.in_flight = 0

    def likely(self, request: dict[str, Any]) -> float:
        if not self.model.price:
            return 0.0
        size = sum(len(message["content"].encode()) for message in request["messages"])
        return self.model.price.of(size / BYTES_A_TOKEN, self._reply_tokens)


class Budget:
    """Sets each call's cost aside before it is sent, so that calls in flight count too."""

    def __init__(self, cap: float | None, models: Sequence[Model]) -> None:
        if cap is not None:
            require_prices(models)
        self._left = cap
        self._in_flight = 0
        self._changed = asyncio.Condition()

    @asynccontextmanager
    async def spending(
        self, forecast: Forecast, request: dict[str, Any]
    ) -> AsyncIterator[Callable[[dict[str, Any]], None] | None]:
        """Yield a function to hand the reply's body to, or None if the call would pass the cap."""
        if self._left is None:
            yield lambda body: None
            return
        likely = forecast.likely(request)
        async with self._changed:
            while True:
                held = likely * (forecast.overrun or 1)
                # One call goes alone first, to learn what this model's calls really cost.
                learning = forecast.overrun is None and forecast.in_flight
                if (held <= self._left and not learning) or not self._in_flight:
                    break
                await self._changed.wait()
        if held > self._left:
            yield None
            return
        bodies: list[dict[str, Any]] = []
        self._left -= held
        self._in_flight += 1
        forecast.in_flight += 1
        yield bodies.append
        paid = usage(forecast.model, bodies[0])[2] if bodies[0] else 0.0
        paid = likely if paid is None else paid
        if bodies[0]:
            forecast.overrun = max(forecast.overrun or 0, paid / likely if likely else 1)
        self._left += held - paid
        self._in_flight -= 1
        forecast.in_flight -= 1
        async with self._changed:
            self._changed.notify_all()
