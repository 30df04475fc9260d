"""Importing tables into the store: all or nothing, and only the rows that it lacks."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from radar.errors import RadarError
from radar.hashing import digest
from radar.io.columns import Layout
from radar.io.gather import Gathered, answered, fingerprints, gather, judges_of, subject
from radar.io.identity import Outputs
from radar.io.names import IDS
from radar.io.scales import Rubric, Scales
from radar.outcome import Outcome, count, listing
from radar.params import checked
from radar.progress import progress
from radar.store import Store, gradings, imports
from radar.tasks import Scale, Task
from radar.workspace import Workspace

_SIDES = {"gradings": ["output_id"], "comparisons": ["output_a", "output_b"]}
_MODELS = {"gradings": ["model"], "comparisons": ["model_a", "model_b"]}
_STEP = 100_000


@dataclass(frozen=True)
class Imported:
    """What was added. `undetermined` of the added verdicts are U; `known` ones were skipped.

    `replaced` counts the stored verdicts that these rows correct.
    """

    source: str
    gradings: int
    comparisons: int
    texts: int
    undetermined: int
    known: int
    replaced: int
    notes: list[str]

    @property
    def outcome(self) -> Outcome:
        added = {"grading": self.gradings, "comparison": self.comparisons, "text": self.texts}
        what = listing(count(n, noun) for noun, n in added.items() if n) or "nothing new"
        headline = f"Imported {what} from {self.source}."
        if self.undetermined:
            headline += f" U: {count(self.undetermined, 'verdict')}."
        if self.known:
            headline += f" The store already had {count(self.known, 'verdict')}."
        correction = (
            f"These rows replace {count(self.replaced, 'verdict')} that the same judges gave the "
            "same outputs in an earlier import. To average both, import the files together."
        )
        outcome = Outcome("Import", headline, "import", (correction,) * bool(self.replaced))
        return outcome.having_read(self.notes)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        outcome = self.outcome
        return "\n".join([*outcome.notes, outcome.headline, *outcome.attention])


@checked
def import_tables(
    table: Any,
    *,
    labelled_as: Literal["human", "model"] | None = None,
    columns: Mapping[str, str] | None = None,
    values: Mapping[str, object] | None = None,
    wide: str | None = None,
    scale: object = None,
    workspace: str | Path = ".",
    repeats: bool = False,
) -> Imported:
    """Add paths or frames to the store. The reading options are those of `radar.read`.

    With `repeats`, a row is added even if the store has one that says the same.
    """
    home, layout = Workspace(workspace), Layout(columns, values, wide)
    configured, models = home.tasks(), home.models()
    with home.lock("import"):
        # Reading comes first and holds no lock on the store, so that a run can go on beside it.
        with home.store(create=False) as store:
            stored = _rubrics(store, configured)
            before = imports.outputs(store)
            outputs = Outputs(before, imports.days(store))
            scales = Scales.of({"scale": scale}, configured, list(stored.values()))
            found = gather(table, layout, scales, outputs, labelled_as)
            offered = found.gradings.height + found.comparisons.height
            new = {name: getattr(found, name) for name in _SIDES}
            stale = {}
            for name in () if repeats else _SIDES:
                new[name], stale[name] = _compare(store, name, found, stored, outputs.rows)
        found = replace(found, gradings=new["gradings"], comparisons=new["comparisons"])
        texted = outputs.rows.drop_nulls("hash").join(
            before.drop_nulls("hash"), "output_id", "anti"
        )
        added = sum(rows.height for rows in new.values())
        if added or texted.height:
            with home.store() as store, store.transaction():
                new = _add_outputs(store, new, outputs.rows, before, texted, found.texts)
                _add_verdicts(store, new, found, judges_of(found, models))
                for name, ids in stale.items():
                    imports.replace(store, name, ids)
    return Imported(
        found.name,
        found.gradings.height,
        found.comparisons.height,
        texted.height,
        undetermined=sum(rows["u_reason"].count() for rows in new.values()),
        known=offered - added,
        replaced=sum(map(len, stale.values())),
        notes=found.notes,
    )


def _rubrics(store: Store, configured: Mapping[str, Task]) -> dict[int, Rubric]:
    """The store's tasks by id. Of those with one name, the last is the one that the bench shows."""
    current = {gradings.task_hash(name, task) for name, task in configured.items()}
    rubrics = {}
    for row in sorted(imports.tasks(store), key=lambda row: (row["live"], row["hash"] in current)):
        scale = None if row["low"] is None else Scale(row["low"], row["high"], bool(row["binary"]))
        task = Task(scale=scale, rubric=row["rubric"]) if scale else None
        rubrics[row["id"]] = Rubric(row["name"], row["hash"], task)
    return rubrics


def _compare(
    store: Store, table: str, found: Gathered, tasks: Mapping[int, Rubric], outputs: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """The rows that the store lacks, and the ids of the imported verdicts that they correct.

    A row is held if it is there under any rubric of its task's name and scale.
    """
    rows: pl.DataFrame = getattr(found, table)
    held = imports.verdicts(store, table, rows["judge"].unique())
    if held.is_empty():
        return rows, held["id"]

    def with_scale(frame: pl.DataFrame, key: str, rubrics: Mapping[Any, Rubric]) -> pl.DataFrame:
        scales = {k: str(r.scale) if table == "gradings" else "" for k, r in rubrics.items()}
        return frame.with_columns(scale=pl.col(key).replace_strict(scales), source=0)

    offered = with_scale(rows, "task_version", {r.version: r for r in found.rubrics})
    held = with_scale(held, "task_id", tasks)
    # Outputs of several dates may have been given one text, which a row with that text then names.
    twin = pl.min("output_id").over(*IDS, "hash")
    known = outputs.select(
        *IDS, "output_id", same=pl.when(pl.col("hash").is_null()).then("output_id").otherwise(twin)
    )
    for side, model in zip(_SIDES[table], _MODELS[table], strict=True):
        ids = known.rename({"output_id": side, "model": model})
        offered, held = (
            frame.drop("task", "item", model, strict=False)
            .join(ids, side, maintain_order="left")
            .drop(side)
            .rename({"same": side})
            for frame in (offered, held)
        )

    def among_held(*about: str) -> pl.Series:
        return fingerprints(offered, *about).is_in(fingerprints(held, *about).implode())

    # A row that gives only ids may have been put with an output that has rivals by now.
    by_ids = ~rows["pinned"] & among_held("scale", "task", "item", *_MODELS[table])
    lacking = ~(by_ids | among_held("scale", *_SIDES[table]))

    about = "task_version", *_SIDES[table]
    versions = {task: rubric.version for task, rubric in tasks.items()}
    held = held.with_columns(task_version=pl.col("task_id").replace_strict(versions))
    said_anew = offered.filter(lacking, answered(offered)).select(subject(*about)).to_series()
    stale = held.filter(
        answered(held),
        pl.col("import_id").is_not_null(),
        subject(*about).is_in(said_anew.implode()),
        ~fingerprints(held, *about).is_in(fingerprints(offered, *about).implode()),
    )
    return rows.filter(lacking), stale["id"]


def _add_outputs(
    store: Store,
    verdicts: Mapping[str, pl.DataFrame],
    outputs: pl.DataFrame,
    before: pl.DataFrame,
    texted: pl.DataFrame,
    texts: pl.DataFrame,
) -> dict[str, pl.DataFrame]:
    """Store the new outputs, numbered after any that a run has added since they were read."""
    last = before["output_id"][-1] if before.height else 0
    shift = imports.last_id(store, "outputs") - last

    def renumbered(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return rows.with_columns(pl.col(c) + shift * (pl.col(c) > last) for c in columns)

    used = pl.concat(
        [verdicts[name][side] for name in _SIDES for side in _SIDES[name]] + [texted["output_id"]]
    )
    new = outputs[before.height :].filter(pl.col("output_id").is_in(used.unique().implode()))
    imports.add_outputs(store, renumbered(new, "output_id"), renumbered(texted, "output_id"), texts)
    return {name: renumbered(rows, *_SIDES[name]) for name, rows in verdicts.items()}


def _add_verdicts(
    store: Store, verdicts: Mapping[str, pl.DataFrame], found: Gathered, judges: pl.DataFrame
) -> None:
    files = imports.add_files(store, (_provenance(source, found) for source in found.sources))
    used = {version for rows in verdicts.values() for version in rows["task_version"].unique()}
    tasks = {
        r.version: gradings.task_id(store, r.name, r.task, r.hash)
        for r in found.rubrics
        if r.version in used
    }
    keys = ["judge", "judge_version", "judge_mode"]
    ids = [_judge(store, *row) for row in judges.select(*keys, "judge_model", "judge_lab").rows()]
    judges = judges.select(*keys, judge_id=pl.Series(ids, dtype=pl.Int64))
    with progress("Importing", sum(rows.height for rows in verdicts.values()), "rows") as bar:
        for table, rows in verdicts.items():
            for part in rows.iter_slices(_STEP):
                part = part.join(judges, keys, maintain_order="left").with_columns(
                    task_id=pl.col("task_version").replace_strict(tasks),
                    import_id=pl.col("source").replace_strict(dict(enumerate(files))),
                )
                imports.add_verdicts(store, table, part)
                bar.update(part.height)


def _judge(store: Store, name: str, version: str, mode: str, model: str, lab: str) -> int:
    judge = gradings.judge_id(store, name, version, mode, model, lab)
    if (known := imports.mode_of(store, judge)) != mode:
        raise RadarError(
            f"The store has '{name}' in version '{version}' as {known}, not {mode}. "
            "Give these rows another version with --set judge_version=NAME."
        )
    return judge


def _provenance(source: Path | None, found: Gathered) -> tuple[str, str]:
    if source is None:
        return "a frame", digest(
            *(f.hash_rows().sum() for f in (found.gradings, found.comparisons))
        )
    with source.open("rb") as stream:
        return source.name, hashlib.file_digest(stream, "sha256").hexdigest()
