"""What a job asks a model, and what it gets back."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from radar import u_reasons
from radar.hashing import digest
from radar.llm import replies
from radar.llm.prompts import ReplyFormat
from radar.models import Model
from radar.outcome import count, dollars

T = TypeVar("T")


@dataclass(frozen=True)
class Answer(Generic[T]):
    """A value, or else a `u_reason` with its `detail`. `call_id` is the stored call behind it."""

    call_id: int
    value: T | None
    u_reason: str | None = None
    detail: str | None = None


@dataclass(frozen=True)
class Question(Generic[T]):
    """One call.

    `parse` gets the reply's JSON object (with no `reply` format, `{"text": …}`), and raises
    `Unusable` if it holds no verdict. `record` stores the answer: it runs in the transaction that
    stores the call, so a crash keeps both or neither.
    """

    system: str
    user: str
    reply: ReplyFormat | None
    parse: Callable[[dict[str, Any]], T]
    record: Callable[[Answer[T]], None]
    temperature: float | None = 0
    reuse: bool = True

    def request(self, model: Model) -> dict[str, Any]:
        """The body to send. The entry's `request` wins, and a null there removes a parameter."""
        system = f"{self.system}\n\n{self.reply.instructions()}" if self.reply else self.system
        body = {
            "model": model.id,
            "messages": [
                {"role": "system", "content": system},
                {"role": "user", "content": self.user},
            ],
            "temperature": self.temperature,
            "response_format": self.reply and self.reply.response_format(),
        } | model.request
        return {name: value for name, value in body.items() if value is not None}

    def reuse_key(self, model: Model, request: dict[str, Any]) -> str | None:
        return digest(model.name, model.mode, request)[:32] if self.reuse else None

    def read(self, body: dict[str, Any]) -> T:
        text = replies.content(body)
        fields = replies.verdict_object(text, self.reply.verdict) if self.reply else {"text": text}
        return self.parse(fields)


@dataclass(frozen=True)
class Batch:
    """The `size` questions for one model. They are drawn as needed, so pass a generator."""

    model: Model
    questions: Iterable[Question[Any]]
    size: int


@dataclass
class Tally:
    """What a run did, or with `estimate` would do."""

    judged: int = 0
    #: U verdicts by judge and reason.
    failures: Counter[tuple[str, str]] = field(default_factory=Counter)
    calls: int = 0
    reused: int = 0
    #: Questions left unasked at the cost cap. They have no row, and the next run asks them.
    unasked: int = 0
    #: Dollars for the calls whose cost is known, and the number of replies whose cost is not.
    spent: float = 0.0
    unpriced: int = 0

    @property
    def undetermined(self) -> int:
        return self.failures.total()

    @property
    def cost(self) -> float | None:
        """None when any reply's cost is unknown: a part of the cost is not the cost."""
        return None if self.unpriced else round(self.spent, 10)

    @property
    def few_u(self) -> bool:
        """Whether its U verdicts are so few that they are an ordinary day, and need no operator."""
        return self.undetermined <= 0.05 * self.judged

    @property
    def exit_code(self) -> int:
        """2 when a key or a model was rejected, which running again will not mend."""
        return 2 * any(reason in ("key_rejected", "unknown_model") for _, reason in self.failures)

    def problems(self) -> list[str]:
        """A sentence for each judge and reason for U, and one for the cost cap."""
        lines = [
            f"{judge} left {count(n, 'verdict')} U: {u_reasons.explain(reason)}."
            for (judge, reason), n in sorted(self.failures.items())
        ]
        if self.unasked:
            lines.append(
                f"Stopped at the cost cap with {self.unasked:,} to go. Run again to go on."
            )
        return lines

    def forecast(self) -> str:
        """An estimate, in a sentence."""
        cost = "an unknown cost" if self.cost is None else f"about {dollars(self.cost)}"
        return (
            f"A run would send {count(self.calls, 'call')}, for {cost}. Nothing was sent or stored."
        )

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + vars(other)[name] for name, value in vars(self).items()})
