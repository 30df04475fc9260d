"""How quickly the explorer answers, on simulated outputs. Times are the kernel's CPU seconds."""

import random
import time

import polars as pl

import radar
from validation.bench import world

MODELS = 8
WORDS = [f"word{n}" for n in range(5000)]


def rows(outputs: int = 100_000) -> list[tuple[str, str, str]]:
    chance, output = random.Random(0), pl.col("output_id")
    texts = pl.Series([" ".join(chance.choices(WORDS, k=100)) for _ in range(2000)])
    verdicts = world(0, outputs // MODELS, models=MODELS).gradings.select(
        *("task", "item", "model", "judge", "score"),
        language="l" + (pl.col("item").hash(1) % 8).cast(str),
        output=pl.format("{} {}", pl.lit(texts).gather(output % len(texts)), output),
        reason=pl.lit(texts.str.head(120)).gather(pl.int_range(pl.len()) % len(texts)),
    )
    evidence = radar.read(verdicts)
    started = time.process_time()
    explorer = radar.explore(evidence).widget()
    opening = time.process_time() - started
    assert explorer is not None and len(explorer.selection) == outputs

    def timed(action: str, value: object) -> str:
        before, started = explorer.html, time.process_time()
        explorer.act(action, value)
        seconds = time.process_time() - started
        assert explorer.html != before and not explorer.refused
        return f"{seconds:.2f} s"

    explorer.act("column", "language")
    at, target = f"at {outputs:,} outputs", "under 0.3 s"
    return [
        (f"The explorer opens {at}, with the scan", f"{opening:.1f} s", ""),
        (f"A filter by a column {at}", timed("value", "0"), target),
        ("Taking that filter off", timed("unfilter", 0), target),
        ("A box on the map", timed("box", [0, 20, 5, 20]), target),
        ("Ranking by two judges' gap", timed("judge", ["m0", "m1"]), target),
        ("The next output", timed("step", 1), target),
        ("The first search, which loads texts and reasons", timed("search", "word17 "), ""),
        ("A later search", timed("search", "word4242"), target),
    ]
