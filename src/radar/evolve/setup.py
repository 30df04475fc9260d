"""`params/evolve.yaml`, and all that it names, checked before anything is paid for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import polars as pl
from pydantic import Discriminator, Field, Tag, field_validator

from radar.ab.arms import MIN_CLUSTERS, MIN_SCENARIOS
from radar.ab.comparison import MIN_EFFECT, Gate
from radar.errors import RadarError, nearest
from radar.evidence.tasks import Task
from radar.evolve import records as evolve
from radar.evolve import scenarios
from radar.evolve.command import Command
from radar.hashing import digest
from radar.models import Model
from radar.panel import roster, routes, scoring
from radar.panel.prompts import judge_version
from radar.params import Params, read_text, read_yaml
from radar.store import Store
from radar.store.gradings import task_hash
from radar.workspace import Workspace

MAX_PROMPT = 50_000

_Target = Annotated[
    Annotated[str, Tag("as a model")] | Annotated[Command, Tag("as a command")],
    Discriminator(lambda given: "as a command" if isinstance(given, dict) else "as a model"),
]


class Config(Params):
    name: str
    prompt: Path
    scenarios: Path
    task: str
    guard_tasks: list[str] = Field(default_factory=list)
    target: _Target
    generator: str
    gate: Gate = "welch"
    min_effect: float = Field(MIN_EFFECT, ge=0)

    @field_validator("name")
    @classmethod
    def _names_a_file(cls, name: str) -> str:
        if not (name[:1].isalnum() and all(c.isalnum() or c in "-_." for c in name)):
            raise ValueError("it names the live prompt's file: use letters, digits, - _ and .")
        return name

    @field_validator("guard_tasks", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @classmethod
    def of(cls, home: Workspace) -> Self:
        path = home.params / "evolve.yaml"
        if not read_yaml(path):
            raise RadarError(f"{path} names no prompt to improve yet. Fill in its example.")
        return cls.load(path)


@dataclass(frozen=True)
class Setup:
    """`written` is the prompt file's text. `tasks` starts with the primary one."""

    config: Config
    written: str
    tasks: dict[str, Task]
    working: pl.DataFrame
    held_out: pl.DataFrame
    target: Model | Command
    generator: Model
    judges: list[Model]
    notes: list[str]
    #: A hash of all that a round's result depends on, but for the prompts.
    conditions: str

    @classmethod
    def of(cls, config: Config, home: Workspace, store: Store) -> Self:
        written, tasks = _prompt(home.root / config.prompt), _tasks(config, home)
        target = home.model(config.target) if isinstance(config.target, str) else config.target
        generator, panel = home.model(config.generator), roster.live_judges(home, store)
        for model in (target, generator):
            if isinstance(model, Model):
                model.key()
        frame, notes = scenarios.read(
            home.root / config.scenarios, evolve.worked(store, config.name)
        )
        # Whatever else a judge's own prompt shows must be a column of the scenarios.
        given = dict.fromkeys(("output", "context", "model", "task"), pl.lit(""))
        for name, task in tasks.items():
            scoring.require_columns(name, task, frame.with_columns(**given))
        judges = _impartial(panel, target, home)
        notes += [
            f"{j.name} is the target's own model, so it does not judge."
            for j in panel
            if j not in judges
        ]
        if isinstance(target, Command):
            notes.append("Costs leave out whatever the target's command spends itself.")
        conditions = digest(
            target.identity if isinstance(target, Model) else target.identity(home.root),
            [(task_hash(name, task), task.lower_is_better) for name, task in tasks.items()],
            [(judge.name, judge_version(judge)) for judge in judges],
            frame.rows(),
            (config.gate, config.min_effect),
        )
        sides = frame.filter(~pl.col("held_out")), frame.filter("held_out")
        return cls(config, written, tasks, *sides, target, generator, judges, notes, conditions)

    @property
    def models(self) -> list[Model]:
        return [m for m in (self.target, self.generator, *self.judges) if isinstance(m, Model)]

    @property
    def shortfall(self) -> str | None:
        """Why no round can deploy with these scenarios. One can still run, to try the set-up."""
        sides = self.working, self.held_out
        if any(side.height < MIN_SCENARIOS for side in sides):
            what, needed, (a, b) = "scenarios", MIN_SCENARIOS, (side.height for side in sides)
        else:
            what, needed = "clusters", MIN_CLUSTERS
            a, b = (side["cluster"].n_unique() for side in sides)
        if min(a, b) >= needed:
            return None
        return (
            f"Too few {what} to deploy: {a} to work on and {b} held out, and each needs {needed}."
        )


def _prompt(path: Path) -> str:
    if not path.is_file():
        raise RadarError(f"{path} is missing. Write the first prompt there.")
    text = read_text(path)
    if not text.strip() or len(text) > MAX_PROMPT:
        raise RadarError(f"{path} must hold a prompt of 1 to {MAX_PROMPT:,} characters.")
    return text


def _tasks(config: Config, home: Workspace) -> dict[str, Task]:
    known, wanted = home.tasks(), [config.task, *config.guard_tasks]
    for name in wanted:
        if name not in known:
            raise RadarError(f"No task named '{name}' in params/tasks.yaml. {nearest(name, known)}")
        scoring.require_rubric(name, known[name])
    return {name: known[name] for name in wanted}


def _impartial(panel: list[Model], target: Model | Command, home: Workspace) -> list[Model]:
    if isinstance(target, Command):
        if target.model is None:
            return panel
        target = home.models().get(target.model) or Model(name=target.model)
    names = pl.DataFrame({"model": [target.name, target.id]})
    judges = [judge for judge in panel if names.filter(routes.is_own(judge)).is_empty()]
    if not judges:
        raise RadarError(
            f"Every judge on the panel is the target's own model, '{target.id}', and none may "
            "grade its own work. Seat another with `radar panel set`."
        )
    return judges
