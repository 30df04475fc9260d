"""A filter keeps the zero point of the whole, whichever judges it leaves."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import radar

pytestmark = pytest.mark.usefixtures("workspace")
EARLY, LATE = dt.date(2026, 3, 1), dt.date(2026, 3, 9)
TRUTH = pytest.approx([6, 5], abs=0.15)


def gradings(offsets, items, date=EARLY):
    """Models a and b, worth 6 and 5, before judges with these offsets."""
    rng = np.random.default_rng(items[0])
    return [
        {"item": item, "model": model, "judge": judge, "date": date}
        | {"score": worth + offset + item % 3 - 1 + rng.normal(0, 0.3)}
        for item in items
        for model, worth in (("a", 6), ("b", 5))
        for judge, offset in offsets.items()
    ]


def evidence(rows, zero=None, **more):
    read = radar.read(rows, scale="1-10")
    return replace(read, zero={"default": zero} if zero else {}, **more)


def scores(result):
    return result.cells["score"].to_list()


@pytest.mark.parametrize("zero", [None, ["x", "y", "harsh"]])
@pytest.mark.parametrize("kept", ["judge != 'harsh'", "judge = 'harsh'", "judge != 'x'"])
def test_leaving_out_judges_moves_no_score_and_no_offset(zero, kept):
    whole = evidence(gradings({"x": 1, "y": 1, "harsh": -2}, range(90)), zero)
    part = radar.bench(whole.filter(kept))
    assert scores(part) == TRUTH
    both = part.offsets.join(radar.bench(whole).offsets, "judge")
    assert both["offset"].to_list() == pytest.approx(both["offset_right"].to_list(), abs=0.02)
    assert both["low"].null_count() == 0


def test_the_option_where_keeps_the_zero_point():
    rows = gradings({"x": 1, "y": 1, "harsh": -2}, range(90))
    assert scores(radar.bench(rows, scale="1-10", where="judge != 'harsh'")) == TRUTH


def swapped(linking_items):
    """The panel {old} gives way to two lenient judges, after they shared some items."""
    new = {"new": 2, "newer": 1}
    rows = gradings({"old": 0}, range(100, 160)) + gradings({"old": 0} | new, range(linking_items))
    return evidence(rows + gradings(new, range(200, 290), LATE), ["old"])


def test_after_a_panel_swap_the_first_panel_still_sets_the_zero_point():
    assert scores(radar.bench(swapped(60).filter(pl.col("date") >= LATE))) == TRUTH


def test_a_thin_link_to_the_reference_judges_widens_the_interval():
    thin, thick = (radar.bench(swapped(n).filter(pl.col("date") >= LATE)).cells for n in (3, 60))
    assert (thin["high"] - thin["low"] > 1.1 * (thick["high"] - thick["low"])).all()


@pytest.mark.parametrize("zero", [None, ["x", "y", "z"]])
@pytest.mark.parametrize("judges", ["xyz", "z"])
def test_after_a_drift_the_judge_does_not_take_the_zero_point_with_it(zero, judges):
    rows = gradings({"x": -1, "y": 0, "z": 1}, range(60))
    rows += gradings({"x": -1, "y": 0, "z": -2}, range(60, 120), LATE)
    changes = pl.DataFrame({"task": "default", "rater": "z", "since": LATE})
    kept = pl.col("date") >= LATE, pl.col("judge").is_in(list(judges))
    assert scores(radar.bench(evidence(rows, zero, changes=changes).filter(*kept))) == TRUTH


def test_judges_that_only_the_filter_unlinks_stay_on_one_scale():
    rows = gradings({"kind": 1.5, "harsh": -1.5}, range(90))
    crossed = (pl.col("judge") == "harsh") == (pl.col("model") == "a")
    result = radar.bench(evidence(rows).filter(crossed))
    assert scores(result) == TRUTH
    assert result.gaps["better"].to_list() == ["a"]
