"""What the bench must not take for a family preference, or for a ranking."""

import random
from itertools import product

import numpy as np
import polars as pl
import pytest

import radar
from radar.bench.fit import Verdicts, fit
from validation.bench import TASK, world

QUALITY = {"aster": 6.5, "birch": 6.0, "cedar": 5.0}


def gradings(bonus, judges=("aster", "birch", "x", "y", "z")):
    chance, rows = random.Random(0), []
    for item, model in product(range(150), QUALITY):
        quality = QUALITY[model] + chance.gauss(0, 0.8)
        for judge in judges:
            score = round(quality + bonus.get((judge, model), 0) + chance.gauss(0, 0.7))
            rows.append({"item": item, "model": model, "judge": judge, "score": min(score, 10)})
    return rows


def preferences(result):
    return dict(result.preference.filter(kind="self")["judge", "estimate"].rows())


def test_one_judges_taste_is_named_and_is_no_ones_self_preference():
    result = radar.bench(gradings({("aster", "aster"): 0.8, ("z", "birch"): 2}), scale="1-10")
    assert result.tastes["judge", "model"].rows() == [("z", "birch")]
    assert preferences(result)["aster"] == pytest.approx(0.8, abs=0.25)
    assert preferences(result)["birch"] == pytest.approx(0, abs=0.25)
    assert result.concerns.filter(kind="taste")["judge"].to_list() == ["z"]


def test_a_wide_scorer_has_no_taste():
    made = (world(seed, slopes=0.3, own=0.5, lab=0.25).gradings for seed in range(20))
    assert not np.any([fit(Verdicts.of(rows), TASK.scale).taste for rows in made])


def test_a_provider_before_the_name_is_the_same_model():
    judges = ("lab/aster", "disaster", "x", "y")
    result = radar.bench(gradings({("lab/aster", "aster"): 1}, judges), scale="1-10")
    assert preferences(result) == pytest.approx({None: 1, "lab/aster": 1}, abs=0.25)


def test_judges_that_agreed_a_few_times_are_not_known_to_be_alike():
    rows = [{"item": i, "judge": j, "score": i % 2} for i in range(4) for j in "ab"]
    assert radar.bench(rows).offsets["high"].min() > 0.25


def test_people_who_reverse_the_order_are_heard():
    rows = gradings({}, "xy") + [
        row | {"judge": "human", "score": 11 - row["score"]} for row in gradings({}, "x")
    ]
    result = radar.bench(rows, scale="1-10")
    assert (result.cells["model"][0], result.leaders["model"].item()) == ("aster", "cedar")
    assert any("cedar" in line and "aster" in line for line in result.findings)


def duels(rates, orders=(1, -1)):
    chance, rows = random.Random(0), []
    for (pair, rate), item in product(rates.items(), range(100)):
        winner = pair[chance.random() >= rate]
        for a, b in (pair[::order] for order in orders):
            rows.append({"item": item, "judge": "j", "model_a": a, "model_b": b, "winner": winner})
    return rows


@pytest.mark.parametrize("orders", [(1, -1), (1,)])
def test_models_that_met_one_reference_are_compared_through_it(orders):
    result = radar.bench(duels({("m1", "ref"): 0.95, ("m2", "ref"): 0.7}, orders))
    (row,) = result.rating_gaps.filter(other="m2").to_dicts()
    assert (row["better"], row["items"]) == ("m1", 0)
    assert result.concerns.is_empty()  # Always winning from the first place is no taste for it.


def test_models_that_nothing_links_are_not_called_equal():
    result = radar.bench(duels({("top", "second"): 0.8, ("third", "worst"): 0.9}))
    assert set(result.leaders["model"]) == {"top", "third"}
    (note,) = result.rating_gaps.filter(pl.col("p_adjusted").is_null())["note"].unique()
    assert any(note in line for line in result.findings)


@pytest.mark.parametrize(("outputs", "blamed"), [(24, []), (240, ["easy"])])
def test_passing_a_short_run_of_outputs_is_not_called_constant(workspace, outputs, blamed):
    rows = [
        {"item": item, "judge": judge, "score": int(judge == "easy" or item % 8 > 0)}
        for item in range(outputs)
        for judge in ("easy", "one", "two")
    ]
    assert radar.bench(rows).concerns.filter(kind="constant")["judge"].to_list() == blamed
