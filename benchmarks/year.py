"""A night's work on a store that holds a simulated year of four tasks, and 100,000 signals.

    python -m benchmarks.year [--verdicts 10000000] [--beside SRC] [--folder DIR] [--no-notebooks]

With `--beside`, the release whose `src` folder that is fills the store and works the same nights.
A `--folder` is kept, and a store that is already in it is used again.
"""

import argparse
import datetime as dt
import resource
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import python
from radar import demo
from radar.demo import daily, panel
from radar.store import Store, gradings
from radar.workspace import Workspace

VERDICTS, SIGNALS, NIGHTS = 2_000_000, 100_000, 365
TODAY = dt.date.fromisoformat(demo.DATE)
START = TODAY - dt.timedelta(NIGHTS)
LENIENCE = {"judge-a": 0.5, "judge-b": 0.1, "judge-c": -0.2, "judge-d": -0.4}
TASKS = {
    name: {"scale": [1, 10], "rubric": f"Rate the reply's {name} from 1 to 10."}
    for name in ("helpfulness", "clarity", "tone", "accuracy")
}


def rows(
    verdicts: int = VERDICTS,
    beside: Path | None = None,
    folder: Path | None = None,
    notebooks: bool = True,
) -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        filled = (folder or Path(scratch)).absolute() / "filled"
        if not filled.exists():
            filled.mkdir(parents=True)
            _run(beside, "benchmarks.year", "--fill", filled, "--verdicts", verdicts)
        for label, source in [*([("Other release", beside)] if beside else []), ("Radar", None)]:
            root = filled.with_name("other" if source else "this")
            shutil.rmtree(root, ignore_errors=True)
            shutil.copytree(filled, root)
            if beside and not source:
                cpu, memory = _run(None, "radar", "export", "panels", cwd=root)
                yield "Migrating that store, once", f"{cpu:.1f} CPU s, {memory:,.0f} MB", "–"
            # The first night also draws the anchors, and so is not the usual one.
            _night(source, root, 0, "--json")
            cpu, memory = _night(source, root, 1, "--json")
            limit = "600 MB" if verdicts <= VERDICTS else "2 GB"
            what = f"{label}: a night on {verdicts:,} verdicts, without notebooks"
            yield what, f"{cpu:.1f} CPU s, {memory:,.0f} MB", "–" if source else f"under {limit}"
        if notebooks:
            cpu, memory = _night(None, root, 2)
            yield "The same, with its notebooks", f"{cpu:.1f} CPU s, {memory:,.0f} MB", "–"
            largest = max(path.stat().st_size for path in root.rglob("*.html"))
            yield "Largest report", f"{largest / 1e6:.1f} MB", "under 5 MB"


def _night(source: Path | None, root: Path, night: int, *options: str) -> tuple[float, float]:
    (root / "to_grade").mkdir(exist_ok=True)
    new = pl.concat(panel.outputs(task, range(5 * night, 5 * night + 5)) for task in TASKS)
    new.write_ndjson(root / "to_grade" / f"{night}.jsonl")
    date = TODAY + dt.timedelta(night)
    return _run(source, "radar", "nightly", "--date", date, *options, cwd=root)


def _run(
    source: Path | None, module: str, *arguments: object, **where: Path
) -> tuple[float, float]:
    """The CPU seconds and peak MB of a module, run with the `radar` that is in `source`."""
    path = [str(source.absolute())] if source else []
    code = (
        f"import runpy, sys; sys.path[:0] = {path}; runpy.run_module({module!r}, {{}}, '__main__')"
    )
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ran = python("-c", code, *arguments, codes=(0, 3), **where)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, ran.memory


def fill(home: Workspace, verdicts: int) -> None:
    """Rows go straight into the store: calling even simulated judges 2M times takes too long."""
    daily.build(home)
    entries = [{"name": n, "lab": n, "simulated": {"lenience": v}} for n, v in LENIENCE.items()]
    demo.set_models(home, entries)
    demo.set_tasks(home, TASKS)
    source = Path(demo.__file__).parents[2]
    _run(source, "radar", "panel", "set", *LENIENCE, "--date", START, cwd=home.root)
    rng, outputs = np.random.default_rng(0), verdicts // len(LENIENCE)
    with home.store() as store, store.transaction():
        tasks = {name: gradings.task_id(store, name, task) for name, task in home.tasks().items()}
        for night, ids in enumerate(np.array_split(np.arange(1, outputs + 1), NIGHTS)):
            made = _outputs(ids, rng).with_columns(date=pl.lit(str(START + dt.timedelta(night))))
            store.insert_frame(
                "outputs", made.select("id", "task", "item", "model", text_key="hash")
            )
            store.insert_frame("texts", made.select("hash", "output"))
            _grade(store, made.with_columns(task_id=pl.col("task").replace_strict(tasks)), rng)
            _add_signals(store, made.gather_every(max(1, outputs // SIGNALS)))


def _outputs(ids: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    item, model = np.divmod(ids, len(panel.QUALITY))
    quality = np.array(list(panel.QUALITY.values()))[model] + rng.normal(0, 0.11, len(ids))
    columns = {
        "id": ids,
        "task": pl.Series(list(TASKS)).gather(item % len(TASKS)),
        "item": item,
        "model": pl.Series(list(panel.QUALITY)).gather(model),
        "quality": quality.round(3),
    }
    return pl.DataFrame(columns).with_columns(
        item=pl.format("item-{}", "item"),
        hash=pl.col("id").cast(pl.String),
        output=pl.format("Reply {} [simulated: quality {}, by {}]", "id", "quality", "model"),
    )


def _grade(store: Store, made: pl.DataFrame, rng: np.random.Generator) -> None:
    mode, purpose, empty = pl.lit("simulated"), pl.lit("live"), pl.lit("{}")
    for name, lenience in LENIENCE.items():
        call = pl.int_range(1, pl.len() + 1) + store.value("SELECT max(id) FROM calls")
        calls = made.select("date", id=call, judge=pl.lit(name), mode=mode, purpose=purpose)
        store.insert_frame("calls", calls.with_columns(attempts=1, request=empty, reply=empty))
        noise = pl.Series(rng.normal(0, 0.75, made.height))
        verdicts = made.select(
            "date",
            "task_id",
            output_id="id",
            judge_id=store.value("SELECT id FROM judges WHERE name = ?", (name,)),
            judge_mode=mode,
            route=pl.lit("panel"),
            purpose=purpose,
            score=(1 + 9 * pl.col("quality") + lenience + noise).round().clip(1, 10),
            call_id=call,
        )
        store.insert_frame("gradings", verdicts)


def _add_signals(store: Store, made: pl.DataFrame) -> None:
    signals = made.with_columns(
        signal=pl.format("url:example.org/{}", "id"),
        text=pl.format("Title: Fictional paper {}\n\n{}", "id", pl.lit("We study judges. " * 70)),
    )
    store.insert_frame("snapshots", signals.select("hash", "text"))
    listed = signals.select(id="signal", kind=pl.lit("paper"), first_seen="date")
    store.insert_frame("signals", listed)
    editions = signals.select("signal", "date", snapshot_hash="hash", title="item")
    source = pl.lit("fictional-papers")
    store.insert_frame("editions", editions.with_columns(source=source, version=1, withdrawn=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--verdicts", type=int, default=VERDICTS)
    parser.add_argument("--no-notebooks", action="store_true")
    for option in ("--beside", "--folder", "--fill"):
        parser.add_argument(option, type=Path)
    given = parser.parse_args()
    if given.fill:
        fill(Workspace(given.fill), given.verdicts)
        sys.exit()
    for row in rows(given.verdicts, given.beside, given.folder, not given.no_notebooks):
        print(" | ".join(row), flush=True)
