"""Which task a row belongs to: its rubric, and the scale that its score must lie on."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from radar.errors import RadarError
from radar.outcome import count, listing
from radar.store.gradings import task_hash
from radar.tasks import Scale, Task

VERSION_LENGTH = 8

# Scores that stop short of both ends most likely come from a usual scale.
_USUAL = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_RARER = ((0, 2), (0, 3), (1, 3), (0, 4), (1, 7))


@dataclass(frozen=True)
class Rubric:
    """One version of a task. One that has only comparisons may have no scale, and so no `task`."""

    name: str
    hash: str
    task: Task | None

    @classmethod
    def of(cls, name: str, task: Task | None) -> "Rubric":
        return cls(name, task_hash(name, task), task)

    @property
    def version(self) -> str:
        return self.hash[:VERSION_LENGTH]

    @property
    def scale(self) -> Scale | None:
        return self.task.scale if self.task else None


@dataclass(frozen=True)
class Scales:
    """What is known of tasks before a table is read. The last of `stored` is the one in force."""

    option: Scale | None
    configured: Mapping[str, Task]
    stored: Sequence[Rubric] = ()

    def settle(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Rubric], list[str]]:
        """Give each row its `task_version`, and make U of a score that is off the scale."""
        scored = "score" in rows.columns
        keys = ["task", "task_version"]
        facts = [
            pl.col("scale").drop_nulls().first(),
            (pl.col("judge_mode") == "human").all().alias("labels"),
        ]
        if scored:
            facts += [
                pl.min("score").alias("low"),
                pl.max("score").alias("high"),
                pl.any("word"),
                pl.col("score").is_in([0.0, 1.0]).all().alias("binary"),
            ]
        groups = rows.group_by(keys, maintain_order=True).agg(facts)
        chosen = [self._choose(group) for group in groups.to_dicts()]
        rubrics = [rubric for rubric, _ in chosen]
        settled = groups.select(keys).with_columns(
            version=pl.Series([r.version for r in rubrics], dtype=pl.String),
            low=pl.Series([r.scale and r.scale.low for r in rubrics], dtype=pl.Float64),
            high=pl.Series([r.scale and r.scale.high for r in rubrics], dtype=pl.Float64),
        )
        found = rows.select(keys).join(
            settled, keys, "left", nulls_equal=True, maintain_order="left"
        )
        rows = rows.with_columns(task_version=found["version"]).drop("scale")
        if not scored:
            return rows, rubrics, []
        off = ((rows["score"] < found["low"]) | (rows["score"] > found["high"])).fill_null(False)
        sources: dict[str, list[str]] = {}
        for rubric, source in chosen:
            sources.setdefault(f"{rubric.scale}, {source}", []).append(rubric.name)
        notes = [f"The scale of {listing(dict.fromkeys(n))} is {s}." for s, n in sources.items()]
        for task, n in rows["task"].filter(off).value_counts().sort("task").iter_rows():
            notes.append(f"{task}: counted as U {count(n, 'score')} off the scale.")
        rows = rows.drop("word").with_columns(
            score=pl.when(~off).then("score"),
            u_reason=pl.when(off).then(pl.lit("out_of_scale")).otherwise("u_reason"),
        )
        return rows, rubrics, notes

    def _choose(self, group: dict[str, Any]) -> tuple[Rubric, str]:
        name, version, scored = group["task"], group["task_version"], "low" in group
        stored = [r for r in self.stored if r.name == name and (r.task or not scored)]
        configured, written = self.configured.get(name), _written(group["scale"])
        offers = [
            (self.option, "from --scale"),
            (version and written, "from the file"),
            (configured and configured.scale, "from tasks.yaml"),
            (written, "from the file"),
            (stored and stored[-1].scale, "as in the store"),
            (
                scored and _guess(group["low"], group["high"], group["binary"]),
                "judged from the data; --scale sets another",
            ),
        ]
        scale, source = next(((s, why) for s, why in offers if isinstance(s, Scale)), (None, ""))
        if group.get("word") and scale and (scale.low, scale.high) != (0, 1):
            raise RadarError(
                f"The task '{name}' has pass/fail words, but its scale is {scale}, {source}. "
                "Write those scores as numbers, or give them a task of their own."
            )
        rubric = configured.rubric if configured else ""
        task = scale and Task(scale=scale, rubric=rubric)
        own = Rubric.of(name, configured if configured and configured.scale == scale else task)
        alike = [r for r in reversed(stored) if r.scale == scale]
        if version and not self.option:
            bare = Rubric.of(name, written and Task(scale=written))
            known = (r for r in (*stored, own, bare) if r.version == version)
            return next(known, Rubric(name, version, scale and Task(scale=scale))), source
        # Only a judge's verdicts, under a rubric that was really rewritten, begin a task anew.
        for known in alike[:1]:
            earlier = known.task.rubric if known.task else ""
            if group["labels"] or not rubric or earlier in ("", rubric.strip()):
                return known, source
        return own, source


def parse_scale(option: object) -> Scale | None:
    try:
        return None if option is None else Scale.parse(option)
    except ValueError as error:
        raise RadarError(f"--scale cannot be '{option}': {error}.") from None


def _written(cell: str | None) -> Scale | None:
    with suppress(ValueError):
        return Scale.parse(cell)
    return None


def _guess(low: float | None, high: float | None, binary: bool) -> Scale:
    if low is None or high is None or binary:
        return Scale(0, 1, binary=low is not None)
    if (low, high) in _RARER:
        return Scale(low, high)
    fitting = (Scale(*ends) for ends in _USUAL if ends[0] <= low and high <= ends[1])
    return next(fitting, Scale(min(math.floor(low), 0), max(math.ceil(high), 0)))
