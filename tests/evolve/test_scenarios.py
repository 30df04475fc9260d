import pytest

from radar.errors import RadarError
from radar.evolve.setup import read_scenarios


@pytest.fixture
def read(tmp_path):
    def from_lines(*lines, worked=()):
        (tmp_path / "s.csv").write_text("\n".join(lines))
        return read_scenarios(tmp_path / "s.csv", worked)

    return from_lines


def held_out(frame):
    return set(frame.filter("held_out")["input"])


def test_the_hash_split_outlasts_growth_renaming_and_order(read):
    few, _ = read("item,input", *(f"{n},q{n}" for n in range(100)))
    more, _ = read("item,input", *(f"x{n},q{n}" for n in reversed(range(200))))
    assert 35 < len(held_out(few)) < 65
    assert held_out(more) & set(few["input"]) == held_out(few)


def test_a_cluster_stays_on_one_side(read):
    frame, _ = read("item,input,cluster", *(f"{n},q{n},c{n % 10}" for n in range(100)))
    assert frame.select("cluster", "held_out").n_unique() == 10
    assert held_out(frame)


def test_a_column_is_read_as_people_type_it(read):
    frame, notes = read(
        "Item;Input;Held out", "007;a;Yes", "2;b;", "3;c;FALSE", "4;d; x", "5; a ;no"
    )
    assert (held_out(frame), frame["item"].to_list()) == ({"a", "d"}, ["007", "2", "3", "4"])
    assert len(notes) == 1


def test_one_text_in_two_spellings_is_one_scenario(read):
    frame, _ = read("item,input,held_out", "1,a caf\u00e9,no", "2,a\u00a0cafe\u0301,yes")
    assert frame["item"].to_list() == ["1"]


def test_what_was_worked_on_cannot_be_held_out_later(read):
    before, _ = read("item,input,held_out", "1,a,no")
    frame, notes = read("item,input,held_out", "9,a,yes", "2,b,yes", worked=set(before["hash"]))
    assert held_out(frame) == {"b"}
    assert len(notes) == 1


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["item,question", "1,a"], "'input'"),
        (["item,input"], "10,000"),
        (["item,input", "1,a", "2,"], "scenario 2"),
        (["item,input", "1,a", "1,b"], "'1'"),
        (["item,input,held_out", "1,a,maybe"], "'maybe'"),
        (["item,input,held_out", "1,a,yes"], "held out"),
        (["item,input,held_out,cluster", "1,a,yes,c", "2,b,no,c"], "'c'"),
    ],
)
def test_a_bad_file_names_its_fault(read, lines, message):
    with pytest.raises(RadarError, match=message):
        read(*lines)
