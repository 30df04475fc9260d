"""What the daily judge is asked, and what counts as its answer."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from radar import llm
from radar.daily import gates, signals, verdict
from radar.daily.settings import Profile
from radar.daily.snapshot import line
from radar.daily.verdict import Judgment
from radar.errors import RadarError
from radar.hashing import version
from radar.llm import Answer, Batch, Question, ReplyFormat, Tally, Unusable
from radar.models import Model
from radar.store import Store
from radar.workspace import Workspace

_TASK = """\
You screen papers, posts, releases and notes for one reader. Judge `snapshot` by its own text alone.

Truth is how well the snapshot supports its own claims. Look for four things:
- who stands behind it;
- a specific claim;
- a measured result, a proof or a concrete change;
- code, data, weights, a commit or a public benchmark to check it by.
A has all four, B three, C two, D fewer. Give a lower letter where the claims outrun the evidence.

Relevance is `core` if its main subject is one of the reader's interests, `adjacent` if it bears \
on one, and otherwise `none`.

{reader}"""


def _field(kind: str, description: str, choices: Sequence[str] = ()) -> dict[str, Any]:
    return {"type": kind, "description": description} | ({"enum": list(choices)} if choices else {})


REPLY = ReplyFormat(
    "daily",
    {
        "reason": _field("string", "one or two sentences, written before the verdict"),
        "quote": _field(
            "string",
            "the passage that best supports the claim: five or more consecutive words of the "
            "snapshot, copied exactly, with nothing left out",
        ),
        "truth": _field("string", "the truth level", verdict.TRUTH),
        "q1": _field("string", "the relevance to this reader", list(verdict.VALUE)),
        "q2": _field("boolean", "whether it gives this reader something concrete to do"),
        "action": _field("string", "that thing to do, in one sentence; empty if there is none"),
    },
    verdict=("truth", "q1", "q2"),
)


def choose(workspace: Workspace, name: str | None) -> Model:
    """The named entry of `models.yaml`, or else its first. Its key must be there."""
    models = workspace.models()
    if not models:
        raise RadarError(
            "No model is configured, and LLM mode needs one. Add an entry to params/models.yaml, "
            "or run `radar daily --rules`."
        )
    model = workspace.model(name) if name else next(iter(models.values()))
    model.key()
    return model


def judge_version(model: Model, profile: Profile) -> str:
    """Its label is safe in a file's name."""
    label = re.sub(r"[^\w.]+", "-", model.id.rsplit("/", 1)[-1])[:60]
    prompt = (_system(profile), REPLY.instructions())
    return version(label, model.name, *model.identity, *prompt, verdict.rules_version(profile))


def question(
    snapshot: str,
    kind: str,
    profile: Profile,
    record: Callable[[Answer[Judgment]], None],
    *,
    reuse: bool = True,
) -> Question[Judgment]:
    parse = partial(_read, snapshot, gates.level(gates.check(snapshot, kind)))
    user = llm.fence(snapshot=snapshot)
    return Question(_system(profile), user, REPLY, parse, record, reuse=reuse)


def ask_afresh(
    store: Store,
    model: Model,
    profile: Profile,
    hashes: Sequence[str],
    record: Callable[[str, Answer[Judgment]], None],
    *,
    date: dt.date,
    purpose: str,
) -> Tally:
    """Ask about stored snapshots with no reuse. The calls are stored, but no verdict is."""
    questions = [
        question(old.text, old.kind, profile, partial(record, old.snapshot_hash), reuse=False)
        for old in signals.with_snapshots(store, hashes)
    ]
    batch = Batch(model, questions, len(questions))
    return llm.ask(store, [batch], date=date, purpose=purpose)


def _system(profile: Profile) -> str:
    lists = {
        "The reader's interests": profile.interests,
        "Words that the reader watches for": profile.keywords,
        "The reader does not want": profile.exclude,
    }
    lines = [f"{name}: {'; '.join(phrases)}" for name, phrases in lists.items() if phrases]
    return _TASK.format(reader="\n".join(lines))


def _read(snapshot: str, gate_level: str, reply: dict[str, Any]) -> Judgment:
    letter, q1, q2 = (str(reply.get(key)).strip().lower() for key in REPLY.verdict)
    if letter.upper() not in verdict.TRUTH or q1 not in verdict.VALUE:
        raise Unusable("no_verdict", f"truth '{letter}' or q1 '{q1}' is not one of those offered")
    if q2 not in ("true", "false", "yes", "no"):
        raise Unusable("no_verdict", f"q2 is not true or false: '{q2}'")
    quote, reason, action = (
        line(given, 2000) if isinstance(given := reply.get(key), str) else ""
        for key in ("quote", "reason", "action")
    )
    status = verdict.quote_status(quote, snapshot)
    truth, why = verdict.checked_truth(letter.upper(), status, gate_level)
    return Judgment(
        truth=truth,
        q1=q1,
        q2=q2 in ("true", "yes"),
        reason=f"{why} {reason}".strip() or "The judge gave no reason.",
        quote=quote if status == "found" else None,
        quote_status=status,
        action=action or None,
    )
