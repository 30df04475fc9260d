"""The notebook `method` works the bench's figures out again, with none of radar's statistics."""

import numpy as np
import polars as pl
import pytest

from radar import RadarError
from tests.cells import run_cells


def test_it_finds_planted_offsets_and_meets_the_bench_on_a_users_table(workspace):
    chance, offsets = np.random.default_rng(0), {"a": -1.0, "b": 0.25, "c": 0.75}
    rows = []
    for item in range(150):
        for model, strength in {"a": 0.0, "x": 0.6, "y": -0.6}.items():
            quality = 5 + strength + chance.normal(0, 0.8)
            for judge, offset in offsets.items():
                score = quality + offset + (judge == model) + chance.normal(0, 0.3)
                if judge != "c" or quality < 5:  # The lenient judge gets only poor outputs.
                    rows.append({"question": item, "model": model, "judge": judge, "score": score})
    reading = {"columns": {"item": "question"}, "scale": "0-10"}
    found = run_cells("method", table=pl.DataFrame(rows), reading=reading)
    assert (found["reasons"], len(found["compared"])) == ([], 6)
    assert found["largest"] < 0.02
    ours = found["compared"].filter(figure="offset")["here"].to_list()
    assert ours == pytest.approx(list(offsets.values()), abs=0.1)
    assert found["tilts"]["tilt"][2] < 0.4


def test_comparisons_alone_are_refused(workspace):
    pair = {"item": 1, "model_a": "x", "model_b": "y", "judge": "a", "winner": "a"}
    with pytest.raises(RadarError):
        run_cells("method", table=[pair])
