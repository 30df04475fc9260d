"""A scale is told from the data only where one scale explains it."""

import pytest

import radar
from radar import RadarError
from radar.outcome import Doubt

pytestmark = pytest.mark.usefixtures("workspace")

TENS = [n % 10 + 1 for n in range(100)]


def scored(**judges):
    return [
        {"item": n, "judge": judge, "score": score}
        for judge, scores in judges.items()
        for n, score in enumerate(scores)
    ]


def doubts(evidence):
    return [note for note in evidence.notes if isinstance(note, Doubt)]


@pytest.mark.parametrize(
    ("usual", "strays", "option"),
    [
        (TENS, [77], "1-10"),
        (TENS, [-1] * 5, "1-10"),
        ([1, 2, 3, 4, 5] * 20, [99, 999], "1-5"),
        ([0, 1] * 50, [9], "binary"),
    ],
)
def test_a_stray_score_is_refused_and_the_advice_makes_it_u(usual, strays, option):
    scores = usual + strays
    with pytest.raises(RadarError, match=f"--scale {option} "):
        radar.read(scored(a=scores))
    evidence = radar.read(scored(a=scores), scale=option)
    assert evidence.gradings["score"].null_count() == len(strays)
    assert "off the scale" in doubts(evidence)[0]


def test_a_judge_on_another_scale_is_refused_or_doubted():
    with pytest.raises(RadarError, match="a 1 to 10, and b 10 to 100"):
        radar.read(scored(a=TENS, b=[10 * s for s in TENS]))
    (doubt,) = doubts(radar.read(scored(a=TENS, b=[(s + 1) // 2 for s in TENS])))
    assert "may not share a scale" in doubt


@pytest.mark.parametrize(
    "judges",
    [
        {"a": TENS, "constant": [2] * 100},
        {"strict": [2, 3, 4] * 20, "lenient": [7, 8, 9] * 20},
        {"a": [1, 2, 3] * 30 + [4, 6, 9]},
        {"a": [-1, 0, 1, 1, 1, 1, 0, 0, 1, 1, 1] * 5},
        {"a": list(range(101))},
    ],
)
def test_honest_scores_raise_no_doubt(judges):
    assert doubts(radar.read(scored(**judges))) == []


def test_the_terminal_says_how_it_read_and_a_doubt_stands_beside_the_answer(workspace, radar_cli):
    for name in ("tone", "facts"):
        rows = "".join(f"{n},a,{n % 3 + len(name)}\n" for n in range(9))
        (workspace.root / f"{name}.csv").write_text("item,judge,score\n" + rows)
    ran = radar_cli("bench", "tone.csv", "facts.csv", "--json")
    assert "judged from the data" in ran.err
    assert "Averaged 9 repeats" in radar.bench(["tone.csv", "facts.csv"]).outcome.attention[0]
    apart = radar.bench(["tone.csv", "facts.csv"], values={"task": "{file}"})
    assert (apart.cells["task"].to_list(), apart.outcome.attention) == (["facts", "tone"], ())


def test_partly_right_is_half():
    read = radar.read(scored(a=["Correct", "Partially", "incorrect", "partial"]))
    assert read.gradings["score"].to_list() == [1, 0.5, 0, 0.5]


def test_winners_that_could_be_names_are_doubted():
    row = {"item": 1, "judge": "j", "model_a": "B", "model_b": "A", "winner": "A"}
    assert "other names" in doubts(radar.read([row]))[0]
    assert doubts(radar.read([row | {"model_a": "A", "model_b": "B"}])) == []
