import krippendorff
import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from radar.stats import agreement
from radar.stats.fit import fit
from radar.stats.verdicts import Verdicts
from validation.bench import TASK, world


@given(st.lists(st.tuples(*[st.none() | st.integers(1, 5)] * 3), min_size=2, max_size=20))
def test_alpha_equals_the_krippendorff_package(outputs):
    grid = np.array(outputs, dtype=float)
    output, judge = np.nonzero(~np.isnan(grid))
    ours = agreement.alpha(output, grid[output, judge])
    assume(ours is not None)
    assert ours == pytest.approx(krippendorff.alpha(grid.T, level_of_measurement="interval"))


def test_the_raw_swing_is_the_change_from_leaving_a_judge_out():
    gradings = world(0, 40, panel=0.5, bridges=0.2).gradings

    def scores(rows):
        by_output = rows.group_by("model", "output_id").agg(pl.col("score").mean())
        return by_output.group_by("model").mean().sort("model")["score"]

    moved = scores(gradings) - scores(gradings.filter(pl.col("judge") != "m2"))
    found = agreement.swing(fit(Verdicts.of(gradings), TASK.scale)).filter(judge="m2")
    assert found["raw"].to_list() == pytest.approx(moved.to_list())
