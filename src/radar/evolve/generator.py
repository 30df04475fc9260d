"""Asking for the next prompt. Nothing of a held-out look but pass or fail comes in here."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from radar.ab.comparison import Decision
from radar.evidence.columns import TEXT_FIELDS
from radar.evidence.tasks import Task
from radar.evolve import records as evolve
from radar.evolve.records import Round, Source
from radar.evolve.setup import MAX_PROMPT
from radar.evolve.trial import Trial
from radar.llm import Answer, Batch, Question, ReplyFormat, Unusable, fence
from radar.store import outputs

FAILURES = 6
ATTEMPTS = 8
EXCERPT = 600

_SYSTEM = """\
You improve an application's system prompt. `prompt` is the one in use, and `rubric` is what its \
outputs are graded on; they must not get worse on any `guard`. Each `failure` is one of its worst \
outputs, with the judges' reasons. Each `attempt` is an earlier proposal and what came of it.

Find what the failures have in common and write a whole new prompt that mends it. Keep what works, \
and any placeholders. Repeat no attempt. Write general guidance, not answers to these inputs: the \
prompt will be tested on others."""

_REPLY = ReplyFormat(
    "generator",
    {
        "reason": {"type": "string", "description": "what goes wrong, and what you change"},
        "prompt": {"type": "string", "description": "the whole new prompt"},
    },
    verdict=("prompt",),
)

_FATES = {
    Decision.DEPLOY: "It won.",
    Decision.NO_DIFFERENCE: "It made no significant difference.",
    Decision.TOO_SMALL: "Its gain was too small to matter.",
    Decision.WORSE: "It was worse on the rubric or on a guard.",
    Decision.UNDETERMINED: "No result: it repeated an earlier prompt, or could not be scored.",
}


def propose(
    trial: Trial, verdicts: pl.DataFrame, earlier: Sequence[Round], rolled_back: Sequence[str]
) -> None:
    """Store the generator's proposal for this round, if it gives one."""

    def record(answer: Answer[dict[str, Any]]) -> None:
        if answer.value:
            said: dict[str, Any] = answer.value | {"call_id": answer.call_id}
            evolve.add_proposal(trial.store, trial.round, Source.GENERATOR, **said)

    primary, *guards = trial.setup.tasks.values()
    attempts = [past for past in earlier if past.candidate][-ATTEMPTS:]
    parts = {
        "prompt": trial.round.incumbent,
        "rubric": _rubric(primary),
        **{f"guard_{n}": _rubric(guard) for n, guard in enumerate(guards, 1)},
        **{f"failure_{n}": text for n, text in enumerate(_failures(trial, verdicts), 1)},
        **{f"attempt_{past.number}": _attempt(past, rolled_back) for past in attempts},
    }
    question = Question(_SYSTEM, fence(**parts), _REPLY, _read, record, temperature=None)
    trial.ask([Batch(trial.setup.generator, [question], 1)])


def _rubric(task: Task) -> str:
    direction = ", and lower is better" if task.lower_is_better else ""
    return f"{(task.rubric or task.prompt).strip()}\nScale: {task.scale}{direction}"


def _failures(trial: Trial, verdicts: pl.DataFrame) -> list[str]:
    task = trial.setup.config.task
    scored = verdicts.filter(task=task).drop_nulls("score")
    worst = (
        scored.group_by("item", "output_id")
        .agg(pl.col("score").mean(), pl.col("reason").drop_nulls())
        .sort("score", "item", descending=[trial.setup.tasks[task].lower_is_better, False])
        .head(FAILURES)
    )
    failures = []
    for _, output, score, reasons in worst.iter_rows():
        text = outputs.text_of(trial.store, output)
        shown = [f"{name}: {_cut(text[name])}" for name in TEXT_FIELDS if text[name]]
        judged = [f"judge: {_cut(reason)}" for reason in reasons]
        failures.append("\n".join([*shown, f"mean score: {score:.3g}", *judged]))
    return failures


def _attempt(past: Round, rolled_back: Sequence[str]) -> str:
    fate = _FATES[Decision(past.decision or Decision.UNDETERMINED)]
    if past.candidate in rolled_back:
        fate = "It was deployed, and then its owners rolled it back."
    elif past.look and past.decision in (Decision.NO_DIFFERENCE, Decision.WORSE):
        fate = "It won on the known inputs, but failed on unseen ones."
    # Proposals often share their opening with the incumbent, so an excerpt must be long.
    return f"{fate}\n{_cut(past.candidate or '', 8 * EXCERPT)}"


def _read(reply: Mapping[str, Any]) -> dict[str, Any]:
    prompt = reply.get("prompt")
    if not isinstance(prompt, str) or not prompt.strip() or len(prompt) > MAX_PROMPT:
        raise Unusable("no_verdict", f"the prompt is not a text of 1 to {MAX_PROMPT:,} characters")
    return {"candidate": prompt, "rationale": _cut(str(reply.get("reason") or "")) or None}


def _cut(text: str, most: int = EXCERPT) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} […] {text[-most // 2 :]}"
