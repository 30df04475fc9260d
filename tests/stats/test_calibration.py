import numpy as np
import pytest

from radar.stats.calibration import ppi
from radar.tasks import Scale
from validation.bench import calibration

SCALE = Scale(1, 10)


def sample(labels):
    rng = np.random.default_rng(0)
    human = rng.normal(5, 1, 500)
    judged = human + 1 + rng.normal(0, 0.5, 500)
    human[labels:] = np.nan
    return human, judged, np.arange(500)


@pytest.mark.parametrize("binary", [False, True])
def test_intervals_cover_and_are_narrower_than_labels_alone(binary):
    covered, width = calibration(200, 100, binary=binary)
    assert 0.91 <= covered <= 0.99
    assert width < 0.75


def test_the_estimate_is_that_of_ppi_plus_plus():
    human, judged, items = sample(50)
    y, f, g = human[:50], judged[:50], judged[50:]
    weight = np.cov(y, f)[0, 1] / ((1 + 50 / 450) * judged.var(ddof=1))
    expected = (y - weight * f).mean() + weight * g.mean()
    assert ppi(human, judged, items, SCALE)["score"] == pytest.approx(expected)


def test_too_few_labels_say_how_many_more():
    found = ppi(*sample(12), SCALE)
    assert "score" not in found and "8 more" in found["note"]


def test_labels_on_the_worst_outputs_are_called_out():
    human, judged, items = sample(500)
    human[judged > 5] = np.nan
    assert "random sample" in ppi(human, judged, items, SCALE)["note"]


def test_twenty_labels_that_all_match_the_judge_do_not_prove_it_perfect():
    judged = np.tile([3.0, 5, 6, 7], 2500)
    human = np.r_[judged[:20], np.full(9980, np.nan)]
    found = ppi(human, judged, np.arange(10_000), SCALE)
    assert found["high"] - found["low"] > 1
