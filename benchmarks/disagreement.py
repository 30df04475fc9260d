"""What the scan adds to the bench, on simulated verdicts. Times are CPU seconds."""

import tempfile
import time
from pathlib import Path

import polars as pl

import radar
from benchmarks.bench import PER_ITEM
from radar.bench.graded import Graded
from radar.explore import disagreement, traits
from validation.bench import world


def rows(verdicts: int = 2_000_000) -> list[tuple[str, str, str]]:
    item, output = pl.col("item"), pl.col("output_id")
    extras = {
        "language": "l" + (item.hash(1) % 8).cast(str),
        "topic": "t" + (item.hash(2) % 30).cast(str),
        "difficulty": item.hash(3) % 1000 / 10,
        "turns": output.hash(4) % 4,
        "output_length": output.hash(5) % 2000 + 1,
    }
    names = "task", "item", "model", "model_lab", "judge", "judge_lab", "score"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "gradings.csv"
        world(0, -(-verdicts // PER_ITEM)).gradings.select(*names, **extras).write_csv(path)
        started = time.process_time()
        evidence = radar.bench(path).evidence
        whole = time.process_time() - started
    graded = Graded.of(evidence, "quality")
    assert graded and set(evidence.extras) == set(extras)
    started = time.process_time()
    disagreement.settle(**disagreement.of_scores(graded, traits.of_scores(graded)))
    scan = time.process_time() - started
    measured = f"{scan / (whole - scan):.0%} ({scan:.1f} s of {whole:.1f} s)"
    return [(f"What the scan adds at {verdicts:,} verdicts, five columns", measured, "at most 33%")]
