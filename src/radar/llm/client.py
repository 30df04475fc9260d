"""Asking many questions of several models at once, and storing each reply before it counts."""

import asyncio
import datetime as dt
import json
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TYPE_CHECKING, Any

from radar.hashing import digest
from radar.llm import budgets, replies
from radar.llm.costs import Budget, Forecast, usage
from radar.llm.questions import Answer, Batch, Question, Tally
from radar.llm.replies import Unusable
from radar.models import Model
from radar.progress import progress
from radar.store import Store, calls

if TYPE_CHECKING:
    from radar.llm.endpoint import Endpoint, Exchange

# Workers start this far apart. In step, they would all wait for the provider and then for the CPU.
STAGGER = 0.003


def ask(
    store: Store,
    batches: Sequence[Batch],
    *,
    date: dt.date,
    purpose: str,
    max_cost: float | None = None,
) -> Tally:
    """Ask every question, one batch a model, from a script or a notebook.

    A failed call gives a U answer and never raises. A stored usable reply is reused, not sent for.
    """
    batches = [batch for batch in batches if batch.size]
    if not batches:
        return Tally()
    budget = Budget(budgets.left(max_cost), [batch.model for batch in batches])
    with progress(purpose, sum(batch.size for batch in batches), "verdicts") as bar:

        def advance(done: int, tally: Tally) -> None:
            cost = "unknown" if tally.cost is None else f"${tally.cost:.4f}"
            bar.set_postfix_str(f"U {tally.undetermined}, cost {cost}", refresh=False)
            bar.update(done)

        run = _Run(store, date, purpose, budget, advance)
        _run_in_thread(run.all(batches))
    tally = run.tally
    tally.billable = tally.spent
    budgets.charge(tally.billable)
    tally.unasked = sum(batch.size for batch in batches) - tally.judged - tally.undetermined
    return tally


def estimate(store: Store, batches: Sequence[Batch], *, purpose: str) -> Tally:
    """The calls that `ask` would send and their likely cost. Nothing is sent or stored."""
    tally = Tally()
    for batch in batches:
        forecast = Forecast(batch.model, calls.usual_reply_tokens(store, batch.model.name, purpose))
        for question in batch.questions:
            request = question.request(batch.model)
            if (key := question.reuse_key(batch.model, request)) and calls.reusable(store, key):
                tally.reused += 1
                continue
            tally.calls += 1
            tally.spent += forecast.likely(request)
            tally.unpriced += batch.model.price is None
    return tally


class _Run:
    def __init__(
        self,
        store: Store,
        date: dt.date,
        purpose: str,
        budget: Budget,
        advance: Callable[[int, Tally], None],
    ) -> None:
        self.store, self.date, self.purpose = store, date.isoformat(), purpose
        self.budget, self.advance = budget, advance
        self.tally = Tally()
        self._writes: list[Callable[[], None]] = []
        self._committed: asyncio.Task[None] | None = None

    async def all(self, batches: Sequence[Batch]) -> None:
        from radar.llm.endpoint import Endpoint

        dropped = partial(calls.dropped_parameters, self.store)
        endpoints = [Endpoint(batch.model, dropped(_address(batch.model))) for batch in batches]
        try:
            async with asyncio.TaskGroup() as workers:
                for batch, endpoint in zip(batches, endpoints, strict=True):
                    usual = calls.usual_reply_tokens(self.store, batch.model.name, self.purpose)
                    work = (endpoint, Forecast(batch.model, usual), iter(batch.questions))
                    for n in range(min(batch.model.concurrency, batch.size)):
                        workers.create_task(self._work(*work, n % 64 * STAGGER))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._commit()  # After Ctrl-C, keep the replies that were already paid for.

    async def _work(
        self,
        endpoint: "Endpoint",
        forecast: Forecast,
        questions: Iterator[Question[Any]],
        delay: float,
    ) -> None:
        model = endpoint.model
        await asyncio.sleep(delay if model.simulated is None else 0)
        async with endpoint.connect() as client:
            for question in questions:
                request = question.request(model)
                key = question.reuse_key(model, request)
                if key and (answer := self._reused(question, key)):
                    await self._write(partial(self._record_reused, question, answer))
                    continue
                async with self.budget.spending(forecast, request) as receipt:
                    if receipt is None:
                        return
                    exchange = await endpoint.send(client, request)
                    receipt(exchange.body)
                await self._write(partial(self._record, model, question, key, exchange))

    def _reused(self, question: Question[Any], key: str) -> Answer[Any] | None:
        if stored := calls.reusable(self.store, key):
            try:
                return Answer(stored["id"], question.read(replies.completion(200, stored["reply"])))
            except Unusable:
                return None
        return None

    async def _write(self, write: Callable[[], None]) -> None:
        """Return once it is on disk, so that a crash loses only the calls in flight."""
        self._writes.append(write)
        self._committed = self._committed or asyncio.create_task(self._commit_soon())
        await self._committed

    async def _commit_soon(self) -> None:
        """Replies that arrive together share a commit. A timer would bring workers into step."""
        await asyncio.sleep(0)
        self._commit()

    def _commit(self) -> None:
        writes, self._writes, self._committed = self._writes, [], None
        if writes:
            with self.store.transaction():
                for write in writes:
                    write()
            self.advance(len(writes), self.tally)

    def _record_reused(self, question: Question[Any], answer: Answer[Any]) -> None:
        question.record(answer)
        self.tally.judged += 1
        self.tally.reused += 1

    def _record(
        self, model: Model, question: Question[Any], key: str | None, exchange: "Exchange"
    ) -> None:
        value, failure = None, exchange.failure
        if not failure:
            try:
                value = question.read(exchange.body)
            except Unusable as unusable:
                failure = unusable
        u_reason, detail = (failure.u_reason, str(failure)) if failure else (None, None)
        tokens_in, tokens_out, cost = usage(model, exchange.body)
        call = self.store.insert(
            "calls",
            date=self.date,
            purpose=self.purpose,
            judge=model.name,
            mode=model.mode,
            reuse_key=None if failure else key,
            attempts=exchange.attempts,
            status=exchange.status,
            u_reason=u_reason,
            error=detail,
            served_model=_text(exchange.body.get("model")),
            fingerprint=_text(exchange.body.get("system_fingerprint")),
            tokens_in=tokens_in,
            tokens_out=tokens_out,
            cost=cost,
            latency=exchange.latency,
            request=json.dumps(exchange.request, default=str),
            reply=exchange.raw,
        )
        for parameter, error in exchange.dropped.items():
            self.store.insert(
                "dropped_parameters",
                endpoint=_address(model),
                judge=model.name,
                parameter=parameter,
                date=self.date,
                error=error,
            )
        question.record(Answer(call, value, u_reason, detail))
        self.tally.calls += exchange.attempts > 0
        self.tally.spent += cost or 0
        self.tally.unpriced += bool(exchange.body) and cost is None
        if u_reason:
            self.tally.failures[model.name, u_reason] += 1
        else:
            self.tally.judged += 1
            self.tally.answered[model.name] += 1


def _address(model: Model) -> str:
    return digest(model.name, model.base_url, *model.identity)[:16]


def _text(value: object) -> str | None:
    return replies.clean(value)[:200] if isinstance(value, str) and value else None


def _run_in_thread(work: Coroutine[Any, Any, None]) -> None:
    """A notebook's thread already runs an event loop, so the work gets a thread of its own."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work)

    def finish() -> None:
        with runner:
            loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        finished = thread.submit(finish)
        try:
            # In short waits: one long wait would not be woken by Ctrl-C.
            while not wait([finished], timeout=0.2).done:
                pass
            finished.result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
