"""Running a prompt on scenarios and having the panel grade it."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from radar import llm, u_reasons
from radar.evolve import records as evolve
from radar.evolve.command import Command, Failed
from radar.evolve.records import Round
from radar.evolve.setup import Setup
from radar.llm import Answer, Batch, Question, Tally
from radar.outcome import count, progress
from radar.panel import scoring
from radar.store import Store, outputs

PURPOSE = "evolution"


class AtTheCap(Exception):
    """The next call would pass the cost cap. The round stays open."""


@dataclass
class Trial:
    """One round's paid work.

    No earlier reply is reused: an incumbent that was run or graded weeks ago would turn a change in
    the target or in a judge into a gain, or hide a loss.
    """

    store: Store
    setup: Setup
    root: Path
    round: Round
    date: dt.date
    tally: Tally = field(default_factory=Tally)
    crashes: Counter[str] = field(default_factory=Counter)

    def run(self, side: str, prompt: str, *, held_out: bool = False) -> pl.DataFrame:
        """One row a task, scenario and judge. A scenario with no output is U for every judge."""
        setup = self.setup
        scenarios = setup.held_out if held_out else setup.working
        tasks = list(setup.tasks)
        arm = self.round.arm(f"{side}.held-out" if held_out else side)
        stored = partial(evolve.arm_outputs, self.store, arm, scenarios["item"].to_list())
        todo = {row["item"]: row for row in scenarios.join(stored(), "item", "anti").to_dicts()}

        def keep(item: str, said: Mapping[str, Any] | None) -> None:
            if said:
                rows = ({**todo[item], **said, "task": task, "model": arm} for task in tasks)
                outputs.add_outputs(self.store, rows)

        self._write(prompt, {item: row["input"] for item, row in todo.items()}, keep)
        written = stored()
        work = [
            scoring.Assignment(judge, task, setup.tasks[task], rows["output_id"].to_list())
            for (task,), rows in written.group_by("task", maintain_order=True)
            for judge in setup.judges
        ]
        self.ask(scoring.batches(self.store, work, date=self.date, purpose=PURPOSE))
        verdicts = evolve.verdicts(self.store, written["output_id"].to_list())
        return (
            scenarios.select("item", "cluster", model=pl.lit(side))
            .join(pl.DataFrame({"task": tasks}), how="cross")
            .join(pl.DataFrame({"rater": [judge.name for judge in setup.judges]}), how="cross")
            .join(written, ["task", "item"], "left")
            .join(verdicts, ["output_id", "rater"], "left")
            .sort("task", "item", "rater")
        )

    def ask(self, batches: Sequence[Batch]) -> None:
        def booked(question: Question[Any]) -> Question[Any]:
            def record(answer: Answer[Any]) -> None:
                evolve.charge(self.store, self.round.id, answer.call_id)
                question.record(answer)

            return replace(question, record=record, reuse=False)

        work = [replace(batch, questions=list(map(booked, batch.questions))) for batch in batches]
        tally = llm.ask(self.store, work, date=self.date, purpose=PURPOSE)
        self.tally += tally
        if tally.unasked:
            raise AtTheCap

    def problems(self) -> list[str]:
        """The commonest failures first."""
        told = [
            (n, f"On {count(n, 'scenario')} the command {what}.")
            for what, n in self.crashes.items()
        ]
        for (model, why), n in self.tally.failures.items():
            told.append((n, f"{count(n, 'call')} to {model} gave U: {u_reasons.explain(why)}."))
        return [text for _, text in sorted(told, reverse=True)[:5]]

    def _write(
        self,
        prompt: str,
        inputs: Mapping[str, str],
        keep: Callable[[str, Mapping[str, Any] | None], None],
    ) -> None:
        target = self.setup.target
        if isinstance(target, Command):
            with progress("target", len(inputs), "scenarios") as bar:
                for item, said in target.run_all(self.root, prompt, inputs):
                    if isinstance(said, Failed):
                        self.crashes[str(said).rstrip(".")] += 1
                    else:
                        keep(item, said)
                    bar.update()
            return

        def question(item: str) -> Question[Any]:
            return Question(
                prompt,
                inputs[item],
                reply=None,
                parse=lambda said: {"output": said["text"]},
                record=lambda answer: keep(item, answer.value),
                temperature=None,
            )

        self.ask([Batch(target, map(question, inputs), len(inputs))])
