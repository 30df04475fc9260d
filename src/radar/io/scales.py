"""Which task a row belongs to: its rubric, and the scale that its score must lie on."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from radar.errors import RadarError
from radar.io import guessing
from radar.io.verdicts import LABELS
from radar.outcome import Doubt, count, listing
from radar.store.gradings import task_hash
from radar.tasks import Scale, Task

_GUESSED = "judged from the data; --scale sets another"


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
        """As exports give it. The letter keeps a spreadsheet from reading it as a number."""
        return f"v{self.hash[:8]}"

    @property
    def scale(self) -> Scale | None:
        return self.task.scale if self.task else None


@dataclass(frozen=True)
class Scales:
    """What is known of tasks before a table is read. The last of `stored` is the one in force."""

    option: Scale | None
    configured: Mapping[str, Task]
    stored: Sequence[Rubric] = ()

    @classmethod
    def of(
        cls,
        reading: Mapping[str, Any],
        configured: Mapping[str, Task],
        stored: Sequence[Rubric] = (),
    ) -> "Scales":
        return cls(parse_scale(reading.get("scale")), configured, stored)

    def settle(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Rubric], list[str]]:
        """Give each row its `task_version`, and make U of a score that is off the scale."""
        scored = "score" in rows.columns
        keys = ["task", "task_version"]
        facts = [
            pl.col("scale").drop_nulls().first(),
            pl.col("judge_mode").is_in(LABELS).all().alias("labels"),
        ]
        if scored:
            facts += [
                pl.min("score").alias("low"),
                pl.max("score").alias("high"),
                pl.col("word").any(),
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
            notes.append(Doubt(f"{task}: counted as U {count(n, 'score')} off the scale."))
        for rubric, source in chosen:
            if source == _GUESSED:
                notes += guessing.check(
                    rubric.name, rows.lazy().filter(task_version=rubric.version)
                )
        rows = rows.drop("word").with_columns(
            score=pl.when(~off).then("score"),
            u_reason=pl.when(off).then(pl.lit("out_of_scale")).otherwise("u_reason"),
        )
        return rows, rubrics, notes

    def _choose(self, group: dict[str, Any]) -> tuple[Rubric, str]:
        name, version = group["task"], group["task_version"]
        stored = [r for r in self.stored if r.name == name and (r.task or "low" not in group)]
        configured, written = self.configured.get(name), _written(group["scale"])
        if re.fullmatch("v[0-9a-f]{8}", version or "") and self.option in (None, written):
            bare = Task(scale=written) if written else None
            known = (*stored, Rubric.of(name, configured), Rubric.of(name, bare))
            same = (rubric for rubric in known if rubric.version == version)
            return next(same, Rubric(name, version[1:], bare)), "from the file"
        scale, source = self._scale(group, written, stored[-1].scale if stored else None)
        rubric = configured.rubric.strip() if configured else ""
        # Only judges' verdicts, under a rubric that was really rewritten, begin a task anew.
        if alike := [r for r in stored if r.scale == scale]:
            earlier = alike[-1].task.rubric if alike[-1].task else ""
            if group["labels"] or not rubric or earlier in ("", rubric):
                return alike[-1], source
        if configured and configured.scale == scale:
            return Rubric.of(name, configured), source
        return Rubric.of(name, Task(scale=scale, rubric=rubric) if scale else None), source

    def _scale(
        self, group: dict[str, Any], written: Scale | None, stored: Scale | None
    ) -> tuple[Scale | None, str]:
        name, scored = group["task"], "low" in group
        joining = stored if group["labels"] else None
        if joining and written not in (None, joining) and not self.option:
            raise RadarError(f"These labels are {written}, but the store's '{name}' is {joining}.")
        offers = (
            (self.option, "from --scale"),
            (joining, "as in the store"),
            (group["labels"] and written, "from the file"),
            (name in self.configured and self.configured[name].scale, "from tasks.yaml"),
            (written, "from the file"),
            (stored, "as in the store"),
            (scored and guessing.guess(group["low"], group["high"], group["binary"]), _GUESSED),
        )
        scale, source = next(((s, why) for s, why in offers if isinstance(s, Scale)), (None, ""))
        if group.get("word") and scale and (scale.low, scale.high) != (0, 1):
            raise RadarError(
                f"The task '{name}' has pass/fail words, but its scale is {scale}, {source}. "
                "Write those scores as numbers, or give them a task of their own."
            )
        return scale, source


def parse_scale(option: object) -> Scale | None:
    try:
        return None if option is None else Scale.parse(option)
    except ValueError as error:
        raise RadarError(f"--scale cannot be '{option}': {error}.") from None


def _written(cell: str | None) -> Scale | None:
    with suppress(ValueError):
        return Scale.parse(cell)
    return None
