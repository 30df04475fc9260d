"""Is the candidate better than the incumbent? One decision, from a table or the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from radar.errors import RadarError, nearest
from radar.evidence import Evidence, current
from radar.io import Reading, read
from radar.outcome import Outcome, count, listing
from radar.params import checked
from radar.stats.ab import Comparison, Decision, Gate, decide
from radar.stats.arms import Arms
from radar.workspace import Workspace


@dataclass(frozen=True)
class ABTest:
    """`verdicts` are the two arms' current ones on the primary task, counted or not."""

    incumbent: str
    candidate: str
    task: str
    result: Decision
    verdicts: pl.DataFrame
    evidence: Evidence
    notes: Sequence[str]
    report: str

    @property
    def decision(self) -> str:
        return self.result.decision

    @cached_property
    def people(self) -> Comparison | None:
        """The same test on people's labels, where judges made the decision."""
        seen = self.result.primary
        labels = self.verdicts.filter(pl.col("route") != "picked", judge_mode="human")
        if labels["model"].n_unique() < 2 or set(labels["rater"]) & set(seen.arms.counted):
            return None
        return Comparison(
            Arms.of(labels, self.candidate, binary=seen.arms.binary).fair(), seen.gate
        )

    @property
    def outcome(self) -> Outcome:
        advice = {"deploy": f"Deploy {self.candidate}.", "undetermined": "Undetermined."}
        headline = f"{advice.get(self.decision, f'Keep {self.incumbent}.')} {self.result.reason}"
        simulated = bool((self.verdicts["judge_mode"] == "simulated").any())
        attention: tuple[str, ...] = ()
        if self.decision == "deploy" and self.people and self.people.loses:
            attention = ("People who labelled both arms scored the candidate significantly lower.",)
        title = f"A/B test on {self.task}"
        outcome = Outcome(title, headline, self.report, attention, simulated=simulated)
        return outcome.having_read(self.evidence.notes)

    def to_json(self) -> dict[str, Any]:
        names = {"incumbent": self.incumbent, "candidate": self.candidate, "task": self.task}
        notes = [*self.outcome.attention, *self.notes]
        rest = {"simulated": self.outcome.simulated, "notes": notes}
        return self.result.to_json() | names | rest

    def _ipython_display_(self) -> None:
        from radar.jobs.evolve import ab_views

        ab_views.everything(self)._ipython_display_()


@checked
def ab(
    table: Any = None,
    *,
    incumbent: str | None = None,
    candidate: str | None = None,
    task: str | None = None,
    gate: Gate = "welch",
    **reading: Unpack[Reading],
) -> ABTest:
    """Compare two models, or two arms of a round. Every other task that both met is a guard."""
    if table is None:
        table = _stored(Workspace(reading.get("workspace")), {incumbent, candidate})
    evidence = read(table, purposes=("live", "evolution"), **reading)
    rows = evidence.gradings.filter(pl.col("purpose").is_in(["live", "evolution"]))
    incumbent, candidate = _arms(rows, evidence, incumbent, candidate)
    rows = current(rows.filter(pl.col("model").is_in([incumbent, candidate])))
    rows = _with_lost_outputs(rows, incumbent, candidate).sort("task", "row")
    by_task = {name: own for (name,), own in rows.group_by("task", maintain_order=True)}
    task = _task(by_task, task)
    if by_task[task]["model"].n_unique() < 2:
        raise RadarError(f"Only '{by_task[task]['model'][0]}' was graded on {task}.")
    arms = {
        name: Arms.of(_counted(own), candidate, binary=_binary(evidence, name))
        for name, own in by_task.items()
        if own["model"].n_unique() == 2
    }
    primary = arms.pop(task)
    result = decide(primary, gate, arms)
    notes = _notes(by_task[task], primary, result.primary)
    if unguarded := sorted(by_task.keys() - {task, *arms}):
        notes.append(f"Only one arm was graded on {listing(unguarded)}, so no loss there can show.")
    first = table[0] if isinstance(table, list | tuple) else table
    report = f"ab_analysis-{Path(first).stem}" if isinstance(first, str | Path) else "ab_analysis"
    return ABTest(incumbent, candidate, task, result, by_task[task], evidence, notes, report)


def _stored(home: Workspace, arms: set[str | None]) -> Evidence:
    """The live verdicts, unless the arms are those of a round."""
    for purpose in ("live", "evolution"):
        evidence = home.evidence([purpose])
        if None in arms or arms & set(evidence.gradings["model"].unique()):
            return evidence
    return home.evidence(["live", "evolution"])


def _with_lost_outputs(rows: pl.DataFrame, one: str, other: str) -> pl.DataFrame:
    """A round's arms met the same scenarios, so where one has no output, its verdicts are U."""
    alone = pl.col("model").n_unique().over("task", "item") == 1
    lost = rows.filter(alone, purpose="evolution").with_columns(
        pl.col("model").replace({one: other, other: one}),
        -pl.col("output_id", "row"),
        score=pl.lit(None, pl.Float64),
        u_reason=pl.lit("the_target_gave_no_output"),
    )
    return pl.concat([rows, lost])


def _arms(
    rows: pl.DataFrame, evidence: Evidence, incumbent: str | None, candidate: str | None
) -> tuple[str, str]:
    models = rows["model"].unique().to_list()
    if not models:
        raise RadarError(f"An A/B test needs scores, and {evidence.source} holds none for it.")
    if incumbent is None or candidate is None or incumbent == candidate:
        known = listing(sorted(models), 20)
        raise RadarError(f"Name two different arms with --incumbent and --candidate, from {known}.")
    for arm in (incumbent, candidate):
        if arm not in models:
            raise RadarError(f"No model named '{arm}' in {evidence.source}. {nearest(arm, models)}")
    return incumbent, candidate


def _task(by_task: dict[str, pl.DataFrame], task: str | None) -> str:
    if task is None and len(by_task) > 1:
        raise RadarError(
            f"These arms were graded on {listing(by_task, 20)}. Name the one that decides with "
            "--task; the others will guard it."
        )
    if task is not None and task not in by_task:
        raise RadarError(f"These arms have no task '{task}'. {nearest(task, by_task)}")
    return task or next(iter(by_task))


def _binary(evidence: Evidence, task: str) -> bool:
    return task in evidence.tasks and evidence.tasks[task].scale.binary


def _counted(rows: pl.DataFrame) -> pl.DataFrame:
    """People, picked labels and a judge of its own work count only where no other met both arms."""
    for kept in (
        pl.col("route") != "picked",
        pl.col("judge_mode") != "human",
        ~pl.col("own").any().over("rater"),
    ):
        rest = rows.filter(kept)
        if (rest.group_by("rater").agg(pl.col("model").n_unique())["model"] == 2).any():
            rows = rest
    return rows


def _notes(rows: pl.DataFrame, given: Arms, seen: Comparison) -> list[str]:
    """What was left out of the decision, and what it assumes."""
    notes, judges = [], seen.arms.counted
    others = rows.filter(~pl.col("rater").is_in(judges))
    for kind, why in (
        (pl.col("judge_mode") == "human", "people's labels are shown as a check on the judges"),
        (pl.col("own").any().over("rater"), "a judge that wrote an arm may favour it"),
        (pl.lit(True), "a judge must have scored both arms"),
    ):
        if names := others.filter(kind)["rater"].unique().sort().to_list():
            notes.append(f"Not counted: {listing(names)}; {why}.")
        others = others.filter(~kind)
    if own := rows.filter("own", pl.col("rater").is_in(judges))["rater"].unique().sort().to_list():
        notes.append(f"{listing(own)} judged its own work, for want of another, and may favour it.")
    if not seen.arms.shared:
        notes.append(
            "The arms met different scenarios, so they are compared as separate groups. That is "
            "fair only if the scenarios were dealt out at random."
        )
    elif dropped := int(given.met.any(axis=0).sum() - seen.arms.met.any(axis=0).sum()):
        notes.append(f"Left out {count(dropped, 'scenario')} that only one arm met.")
    if seen.clusters < seen.scenarios:
        notes.append(f"The scenarios form {count(seen.clusters, 'cluster')}; each counts once.")
    return notes
