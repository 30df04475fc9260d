"""The bench's figures, each a frame with a declared schema."""

from dataclasses import dataclass, fields

import polars as pl
from polars import Boolean, Date, Float64, Int64, String

from radar.bench import comparisons, slices
from radar.evidence import Evidence
from radar.explore import disagreement
from radar.people import labelled as people
from radar.result import Result, floats, frame, hidden, strings

_TASK, _NOTE = {"task": String}, {"note": String}
_MODEL, _JUDGE = _TASK | {"model": String}, _TASK | {"judge": String}
_INTERVAL = {"low": Float64, "high": Float64}
_TESTED = _INTERVAL | {"p_adjusted": Float64}
_TALLY = {"judged": Int64, "undetermined": Int64}
_BAND = {"band": String, "firm": Boolean, "shown": Boolean}
_DUEL = _TESTED | {"better": String, "items": Int64} | _NOTE
_PREFERENCE = {**_TASK, "kind": String, "judge": String, "estimate": Float64, **_TESTED}
_PREFERENCE |= {"items": Int64} | _NOTE


@dataclass(frozen=True, repr=False, kw_only=True)
class Frames(Result):
    """`low` and `high` are a 95% interval. What the data cannot tell is null, with a `note`."""

    evidence: Evidence = hidden()

    # The answer: on people's scale wherever there is one.
    #: A row for each task's scores, and for its comparisons (with no `scale`).
    tasks: pl.DataFrame = frame(
        strings("task", "scale", "basis", "answer", "rubric", "bands")
        | {"lower_is_better": Boolean, "labels": Int64, "labels_needed": Int64}
    )
    leaders: pl.DataFrame = frame(_MODEL | {"basis": String})
    #: `merit` is the score as a share of the way from the scale's worst end to its best.
    scores: pl.DataFrame = frame(
        _MODEL
        | {"basis": String, "score": Float64, **_INTERVAL, **_BAND, "leads": Boolean}
        | {"by_judges": Float64, "merit": Float64}
    )

    # What the judges say.
    cells: pl.DataFrame = frame(
        _MODEL
        | {"score": Float64, **_INTERVAL, "plain": Float64, **_BAND}
        | {"items": Int64, "items_needed": Int64, **_TALLY, **_NOTE}
    )
    gaps: pl.DataFrame = frame(_MODEL | {"other": String, "gap": Float64} | _DUEL)
    slices: pl.DataFrame = frame(slices.SCHEMA)

    # What people would say.
    calibration: pl.DataFrame = frame(people.SCHEMAS["calibration"])
    calibrated_gaps: pl.DataFrame = frame(people.SCHEMAS["calibrated_gaps"])
    labelling: pl.DataFrame = frame(people.SCHEMAS["labelling"])

    # The judges.
    offsets: pl.DataFrame = frame(
        _JUDGE
        | {"offset": Float64, **_TESTED, "tilt": Float64, "shared_items": Int64, "group": Int64}
        | _NOTE
    )
    preference: pl.DataFrame = frame(_PREFERENCE)
    tastes: pl.DataFrame = frame(_JUDGE | {"model": String, "estimate": Float64})
    agreement: pl.DataFrame = frame(people.SCHEMAS["agreement"])
    judges: pl.DataFrame = frame(
        {**people.SCHEMAS["judges"], **comparisons.SCHEMAS["judges"], "outages": Int64}
    )
    swing: pl.DataFrame = frame(_JUDGE | {"model": String} | floats("raw", "corrected"))
    changes: pl.DataFrame = frame(_JUDGE | {"since": Date, "shift": Float64})
    disagreements: pl.DataFrame = frame(disagreement.SCHEMAS["disagreements"])
    length: pl.DataFrame = frame(disagreement.SCHEMAS["length"])
    concerns: pl.DataFrame = frame(_JUDGE | {"kind": String, "value": Float64, "serious": Boolean})

    # Comparisons.
    ratings: pl.DataFrame = frame(comparisons.SCHEMAS["ratings"])
    rating_gaps: pl.DataFrame = frame(comparisons.SCHEMAS["rating_gaps"])
    people_ratings: pl.DataFrame = frame(comparisons.SCHEMAS["people_ratings"])
    people_rating_gaps: pl.DataFrame = frame(comparisons.SCHEMAS["people_rating_gaps"])
    win_rates: pl.DataFrame = frame(
        _MODEL
        | floats("win_rate", "low", "high", "unrelated_rate", "human_rate")
        | {"items": Int64, **_TALLY, **_NOTE}
    )
    matchups: pl.DataFrame = frame(_MODEL | {"other": String, "win_rate": Float64} | _DUEL)
    position: pl.DataFrame = frame(
        _JUDGE
        | floats("first_rate", "second_rate", "consistent_rate")
        | {"both_orders": Int64}
        | floats("lean", "low", "high", "people", "people_no_ties", "people_steady")
        | _TALLY
        | _NOTE
    )
    pair_preference: pl.DataFrame = frame(_PREFERENCE)

    # Who graded.
    panel: pl.DataFrame = frame(
        strings("judge", "version", "model", "lab", "mode")
        | {"seated": Date, "routes": String, "first": Date, "last": Date, "verdicts": Int64}
    )
    panel_history: pl.DataFrame = frame(
        {"effective": Date, **strings("judges", "joined", "left", "reason"), "provisional": Boolean}
    )
    families: pl.DataFrame = frame(strings("model", "lab", "own_judges", "sibling_judges"))

    # In Python only.
    #: Each output's `task`, `item`, `model`, `score`, `calibrated`, `spread` and extra columns.
    outputs: pl.DataFrame = hidden(default_factory=pl.DataFrame)
    examples: pl.DataFrame = hidden(
        schema=strings("task", "example", "item", "model", "verdicts")
        | strings("input", "output", "other_output")
    )


SCHEMAS = {f.name: f.metadata["schema"] for f in fields(Frames) if f.metadata.get("schema")}
