"""Which task a row belongs to: its rubric, and the scale that its score must lie on."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from radar.errors import RadarError, nearest
from radar.evidence import LABEL
from radar.evidence.tasks import Scale, Task
from radar.outcome import Doubt, count, listing
from radar.read import guessing
from radar.store.gradings import task_hash

_KEYS = ["task", "task_version"]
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
    #: The judges that have a scale of their own, which is mapped onto the task's.
    own: Mapping[str, Scale] = field(default_factory=dict)
    lower_is_better: bool = False

    @classmethod
    def of(
        cls,
        reading: Mapping[str, Any],
        configured: Mapping[str, Task],
        stored: Sequence[Rubric] = (),
    ) -> "Scales":
        given = guessing.parse_scales(reading.get("scale"))
        own = {judge: scale for judge, scale in given.items() if judge}
        return cls(given.get(None), configured, stored, own, bool(reading.get("lower_is_better")))

    def settle(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Rubric], list[str]]:
        """Give each row its `task_version`, and make U of a score that is off the scale."""
        scored = "score" in rows.columns
        own = self._own_scales(rows["judge"]) if scored else {}
        groups = _groups(rows, list(own))
        chosen = [self._choose(group) for group in groups.to_dicts()]
        rubrics = [self._turned(rubric) for rubric, _ in chosen]
        settled = groups.select(_KEYS).with_columns(
            version=pl.Series([r.version for r in rubrics], dtype=pl.String),
            low=pl.Series([r.scale and r.scale.low for r in rubrics], dtype=pl.Float64),
            high=pl.Series([r.scale and r.scale.high for r in rubrics], dtype=pl.Float64),
        )
        found = rows[_KEYS].join(settled, _KEYS, "left", nulls_equal=True, maintain_order="left")
        rows = rows.with_columns(task_version=found["version"]).drop("scale")
        if not scored:
            return rows, rubrics, []
        for judge, scale in own.items():
            share = (pl.col("score") - scale.low) / (scale.high - scale.low)
            mapped = (share * (found["high"] - found["low"]) + found["low"]).round(10)
            theirs = pl.col("judge") == judge
            rows = rows.with_columns(score=pl.when(theirs).then(mapped).otherwise("score"))
        off = ((rows["score"] < found["low"]) | (rows["score"] > found["high"])).fill_null(False)
        sources: dict[str, list[str]] = {}
        for rubric, source in chosen:
            sources.setdefault(f"{rubric.scale}, {source}", []).append(rubric.name)
        notes = [f"The scale of {listing(dict.fromkeys(n))} is {s}." for s, n in sources.items()]
        for (task,), own_rows in (
            rows.filter(off).sort("task").group_by("task", maintain_order=True)
        ):
            whose = listing(own_rows["judge"].drop_nulls().unique().sort(), 4)
            strays = f"{count(len(own_rows), 'score')} off the scale"
            notes.append(Doubt(f"{task}: counted as U {strays}{whose and f', from {whose}'}."))
        notes += [f"Mapped {judge}'s scores from {scale}." for judge, scale in own.items()]
        rows = rows.drop("word").with_columns(
            score=pl.when(~off).then("score"),
            u_reason=pl.when(off).then(pl.lit("out_of_scale")).otherwise("u_reason"),
        )
        tally = rows.group_by("task_version", "judge", "score").len("n").drop_nulls("score")
        for (rubric, source), exported in zip(chosen, groups["task_version"], strict=True):
            # What radar exported was checked when it came in.
            if rubric.scale and not exported:
                scores = tally.filter(task_version=rubric.version)
                notes += guessing.check_judges(rubric.name, scores, rubric.scale, list(own))
                if source == _GUESSED:
                    guessing.check_strays(rubric.name, scores)
        return rows, rubrics, notes

    def _own_scales(self, judges: pl.Series) -> dict[str, Scale]:
        """`own`, under the judges' names as the rows spell them."""
        if not self.own or judges.is_empty():
            return {}
        wanted = {judge.lower(): scale for judge, scale in self.own.items()}
        met = judges.unique().sort().to_list()
        for judge in self.own:
            if judge.lower() not in map(str.lower, met):
                raise RadarError(f"--scale: there is no judge '{judge}'. {nearest(judge, met)}")
        return {judge: wanted[judge.lower()] for judge in met if judge.lower() in wanted}

    def _turned(self, rubric: Rubric) -> Rubric:
        """Which way is better holds for a task on any scale."""
        configured = self.configured.get(rubric.name)
        if rubric.task and (self.lower_is_better or (configured and configured.lower_is_better)):
            return replace(rubric, task=rubric.task.model_copy(update={"lower_is_better": True}))
        return rubric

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
            (
                scored and group["low"] is None and next(iter(self.own.values()), None),
                "from --scale",
            ),
            (scored and guessing.guess(group["low"], group["high"], group["binary"]), _GUESSED),
        )
        scale, source = next(((s, why) for s, why in offers if isinstance(s, Scale)), (None, ""))
        if group.get("word") and scale and (scale.low, scale.high) != (0, 1):
            raise RadarError(
                f"The task '{name}' has pass/fail words, but its scale is {scale}, {source}. "
                "Write those scores as numbers, or give them a task of their own."
            )
        return scale, source


def _groups(rows: pl.DataFrame, mapped: list[str]) -> pl.DataFrame:
    """What each task's rows say of its scale. The `mapped` judges have a scale of their own."""
    facts = {
        "scale": pl.col("scale").drop_nulls().unique(maintain_order=True),
        "labels": LABEL.all(),
    }
    if "score" in rows.columns:
        score, word = (pl.col(c).filter(~pl.col("judge").is_in(mapped)) for c in ("score", "word"))
        facts |= {"low": score.min(), "high": score.max(), "word": word.any()}
        facts["binary"] = score.is_in([0.0, 1.0]).all()
    deciding = pl.col(*_KEYS, "scale", "judge_mode", "judge", "^(score|word)$")
    distinct = rows.lazy().select(deciding).unique(maintain_order=True).collect(engine="streaming")
    return distinct.group_by(_KEYS, maintain_order=True).agg(**facts)


def _written(cells: list[str]) -> Scale | None:
    """The scale in a `scale` column. Of several, the one that spans them all."""
    scales = set()
    for cell in cells:
        with suppress(ValueError):
            scales.add(Scale.parse(cell))
    if len(scales) > 1:
        return Scale(min(s.low for s in scales), max(s.high for s in scales))
    return next(iter(scales), None)
