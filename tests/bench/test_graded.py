"""What the analyses make of the columns and files that users bring."""

import polars as pl

import radar

ROWS = [
    {"item": item, "model": model, "judge": judge, "score": 1 + (item + len(model + judge)) % 5}
    for item in range(30)
    for model in ("a", "bb")
    for judge in ("x", "yy")
]


def test_a_column_named_like_one_of_radars_figures_rides_along_under_another_name():
    names = "spread", "judged", "live", "calibrated"
    rows = pl.DataFrame(ROWS).with_columns(**dict.fromkeys(names, pl.col("item") % 2))
    outputs = radar.bench(rows).outputs
    assert [outputs[f"extra_{name}"].sum() for name in names] == [30] * 4
    assert len(radar.explore(rows).outputs()) == 60


def test_labels_beside_a_file_are_not_passed_over_in_silence(workspace):
    pl.DataFrame(ROWS).write_csv("g.csv")
    assert not radar.bench("g.csv").outcome.attention
    found = radar.explore("g.csv")
    found.label(found.outputs()["output_id"][0], 3, by="Kit")
    assert "g.labels.csv" in radar.bench("g.csv").outcome.attention[0]
    assert not radar.bench(["g.csv", "g.labels.csv"]).outcome.attention
