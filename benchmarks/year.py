"""A night's work on a store that holds a simulated year: 2M gradings and 100,000 signals."""

import datetime as dt
import tempfile
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.measure import python
from radar import demo
from radar.demo import daily, panel
from radar.jobs import scoring
from radar.jobs.seating import set_panel
from radar.store import gradings
from radar.workspace import Workspace

OUTPUTS, SIGNALS, NIGHTS = 500_000, 100_000, 365
TODAY = dt.date.fromisoformat(demo.DATE)
START = TODAY - dt.timedelta(NIGHTS)
LENIENCE = {"judge-a": 0.5, "judge-b": 0.1, "judge-c": -0.2, "judge-d": -0.4}


def rows() -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as root:
        python("-m", __name__, root)
        night = ("-m", "radar", "nightly", "--date")
        _drop_new_outputs(Workspace(root), 0)
        whole = python(*night, TODAY, cwd=root, codes=(0, 3))
        _drop_new_outputs(Workspace(root), 1)
        work = python(*night, TODAY + dt.timedelta(1), "--json", cwd=root, codes=(0, 3))
        largest = max(path.stat().st_size for path in Workspace(root).outputs.rglob("*.html"))
    yield "`nightly`: all its work, without notebooks", f"{work.wall:.0f} s", "under 30 s"
    yield "`nightly`, with its three notebooks", f"{whole.wall:.0f} s", "–"
    yield "Peak memory of a process", f"{max(work.memory, whole.memory):,.0f} MB", "under 2 GB"
    yield "Largest report", f"{largest / 1e6:.1f} MB", "under 5 MB"


def _drop_new_outputs(home: Workspace, night: int) -> None:
    (home.root / "to_grade").mkdir(exist_ok=True)
    orders = range(20 * night, 20 * night + 20)
    panel.outputs("helpfulness", orders).write_ndjson(home.root / "to_grade" / f"{night}.jsonl")


def fill(home: Workspace) -> None:
    """Rows go straight into the store: calling even simulated judges 2M times takes too long."""
    daily.build(home)
    entries = [{"name": n, "lab": n, "simulated": {"lenience": v}} for n, v in LENIENCE.items()]
    demo.set_models(home, entries)
    demo.set_tasks(home, {"helpfulness": panel.TASKS["helpfulness"]})
    set_panel(list(LENIENCE), date=START, workspace=home.root)
    rng, ids = np.random.default_rng(0), np.arange(1, OUTPUTS + 1)
    model = ids % len(panel.QUALITY)
    quality = np.array(list(panel.QUALITY.values()))[model] + rng.normal(0, 0.11, OUTPUTS)
    dates = pl.Series([str(START + dt.timedelta(n)) for n in range(NIGHTS)])
    past = pl.DataFrame(
        {
            "id": ids,
            "model": pl.Series(list(panel.QUALITY)).gather(model),
            "quality": quality.round(3),
            "date": dates.gather((ids - 1) * NIGHTS // OUTPUTS),
        }
    ).with_columns(
        task=pl.lit("helpfulness"),
        item=pl.format("item-{}", pl.col("id") // len(panel.QUALITY)),
        hash=pl.col("id").cast(pl.String),
        output=pl.format("Reply {} [simulated: quality {}, by {}]", "id", "quality", "model"),
    )
    with home.store() as store, store.transaction():
        store.insert_frame("outputs", past.select("id", "task", "item", "model"))
        store.insert_frame("texts", past.select("hash", "output"))
        store.insert_frame("output_texts", past.select("hash", output_id="id"))
        task = gradings.task_id(store, "helpfulness", home.tasks()["helpfulness"])
        for name, lenience in LENIENCE.items():
            call = pl.col("id") + store.value("SELECT max(id) FROM calls")
            noise = pl.Series(rng.normal(0, 0.75, OUTPUTS))
            mode, purpose = pl.lit("simulated"), pl.lit("live")
            calls = past.select("date", id=call, judge=pl.lit(name), mode=mode, purpose=purpose)
            reply = pl.lit("{}")
            store.insert_frame("calls", calls.with_columns(attempts=1, request=reply, reply=reply))
            verdicts = past.select(
                "date",
                output_id="id",
                task_id=task,
                judge_id=scoring.register(store, home.model(name)),
                judge_mode=mode,
                route=pl.lit("panel"),
                purpose=purpose,
                score=(1 + 9 * pl.col("quality") + lenience + noise).round().clip(1, 10),
                call_id=call,
            )
            store.insert_frame("gradings", verdicts)
        signals = past.gather_every(OUTPUTS // SIGNALS).with_columns(
            signal=pl.format("url:example.org/{}", "id"),
            text=pl.format(
                "Title: Fictional paper {}\n\n{}", "id", pl.lit("We study judges. " * 70)
            ),
        )
        store.insert_frame("snapshots", signals.select("hash", "text"))
        listed = signals.select(id="signal", kind=pl.lit("paper"), first_seen="date")
        store.insert_frame("signals", listed)
        editions = signals.select("signal", "date", snapshot_hash="hash", title="item")
        source = pl.lit("fictional-papers")
        store.insert_frame("editions", editions.with_columns(source=source, version=1, withdrawn=0))


if __name__ == "__main__":
    import sys

    fill(Workspace(sys.argv[1]))
