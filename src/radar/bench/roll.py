"""Who graded: the dated panel, its history, and which models have a judge of their own family."""

import datetime as dt
from collections.abc import Sequence

import polars as pl

from radar.evidence import GRADINGS, same_model
from radar.schemas import strings
from radar.seats import Seat, Snapshot

_SEAT = strings("judge", "version", "model", "lab", "mode")


def work(verdicts: pl.LazyFrame) -> pl.DataFrame:
    """What each judge did for each model, from gradings or comparisons."""
    facts = [pl.col(f"judge_{name}").alias(name) for name in ("version", "lab", "mode")]
    compared = "model_a" in verdicts.collect_schema()
    route = pl.lit("pairwise") if compared else pl.col("route")
    return pl.concat(
        verdicts.group_by(
            "judge", *facts, route=route, model=f"model{side}", model_lab=f"model{side}_lab"
        ).agg(
            first=pl.col("date").min(),
            last=pl.col("date").max(),
            own=pl.col(f"own{side}").any(),
            verdicts=pl.len() * (side != "_b"),  # A comparison is one verdict, on two models.
        )
        for side in (("_a", "_b") if compared else ("",))
    ).collect()


def publish(parts: Sequence[pl.DataFrame], history: Sequence[Snapshot]) -> dict[str, pl.DataFrame]:
    """The bench's frames on who graded, from every task's `work`."""
    done = pl.concat(parts) if parts else work(GRADINGS.to_frame().lazy())
    panel = _panel(done, history)
    written = done.select("model", "judge", "own", lab="model_lab")
    return {
        "panel": panel,
        "panel_history": _history(history),
        "families": _families(written, panel),
    }


def _panel(served: pl.DataFrame, history: Sequence[Snapshot]) -> pl.DataFrame:
    """Every judge that sits or has graded. `seated` is since when; null if it does not sit now."""
    since: dict[Seat, dt.date] = {}
    for snapshot in history:
        since = {seat: since.get(seat, snapshot.effective) for seat in snapshot.seats}
    ever = {seat for snapshot in history for seat in snapshot.seats}
    seats = pl.DataFrame(
        [(s.name, s.version, s.model, s.lab, s.mode, since.get(s)) for s in ever],
        {**_SEAT, "seated": pl.Date},
        orient="row",
    )
    work = served.group_by("judge", "version").agg(
        pl.col("lab", "mode", "last").max(),
        pl.col("first").min(),
        pl.col("verdicts").sum(),
        routes=pl.col("route").unique().sort().str.join(", "),
    )
    return (
        work.join(seats, ["judge", "version"], "full", coalesce=True)
        .with_columns(pl.coalesce(name, f"{name}_right") for name in ("lab", "mode"))
        .with_columns(pl.col("verdicts").fill_null(0))
        .filter((pl.col("verdicts") > 0) | pl.col("seated").is_not_null())
        .sort(pl.col("seated").is_null(), "judge", "version")
    )


def _history(history: Sequence[Snapshot]) -> pl.DataFrame:
    def names(seats: Sequence[Seat], but: Sequence[Seat] = ()) -> str | None:
        return ", ".join(seat.name for seat in seats if seat not in but) or None

    earlier = [(), *(snapshot.seats for snapshot in history)]
    rows = [
        {
            "effective": snapshot.effective,
            "judges": names(snapshot.seats),
            "joined": names(snapshot.seats, before),
            "left": names(before, snapshot.seats),
            "reason": snapshot.reason,
            "provisional": snapshot.provisional,
        }
        for snapshot, before in zip(history, earlier, strict=False)
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _families(written: pl.DataFrame, panel: pl.DataFrame) -> pl.DataFrame:
    """By name as well as by verdict, since the panel route never shows a judge its own outputs."""
    judges = panel.select("judge", judge_model="model", judge_lab="lab")
    graded = written.group_by("model", "judge").agg(pl.col("own").any())
    models = written.group_by("model").agg(pl.col("lab").max())
    named = same_model(pl.col("model"), pl.col("judge"), pl.col("judge_model"))
    own = named | pl.col("own").fill_null(False)
    sibling = ~own & (pl.col("lab") == pl.col("judge_lab"))

    def listed(chosen: pl.Expr) -> pl.Expr:
        return pl.col("judge").filter(chosen).unique().sort().str.join(", ").replace("", None)

    return (
        models.join(judges, how="cross")
        .join(graded, ["model", "judge"], "left")
        .group_by("model", "lab")
        .agg(own_judges=listed(own), sibling_judges=listed(sibling))
        .sort("model")
    )
