"""The watch report's blocks."""

from collections.abc import Mapping

import altair as alt
import polars as pl

from radar import report
from radar.jobs.watch.result import Watch
from radar.jobs.watch.standing import SCATTERS, SHIFTS, Standing
from radar.outcome import count, listing
from radar.report import Blocks, Html, charts, percent

NIGHTS, MOST_TASKS, MOST_JUDGES, MOST_CHANGES = 60, 6, 40, 30
_TONES = {"ok": "good", "alert": "warn", "severe": "bad"}
_CHARTS = {
    "peers": ("beside its peers", "shift from usual"),
    "anchors": ("on the frozen anchors", "shift from usual"),
    "agreement": ("scatter around its peers", "times the usual"),
    "consistency": ("scatter on the anchors", "times the usual"),
    "no_score": ("no usable verdict (U)", "share of calls"),
    "invented": ("invented quotes", "share of answers"),
    "flips": ("flips on frozen snapshots", "share of answers"),
}


def whole(result: Watch) -> Blocks:
    parts = (drift, judges, failures, served)
    return Blocks(opening(result), *(block for part in parts for block in part(result).blocks))


def opening(result: Watch) -> object:
    alarmed, findings = {alarm.judge for alarm in result.alarms}, []
    for change in result.served:
        if change["judge"] in alarmed or change["date"] == str(result.date):
            findings.append(f"On {change['date']} {change['judge']}'s provider {_serves(change)}.")
            alarmed.discard(change["judge"])
    if blind := sorted({standing.task for standing in result.current if standing.blind}):
        findings.append(
            f"On {listing(blind)} some judges have no baseline on peers or anchors yet, so only "
            "their rate of U is watched."
        )
    sizes = (len({getattr(s, key) for s in result.current}) for key in ("judge", "task"))
    subtitle = " · ".join([str(result.date), *map(count, sizes, ("judge", "task"))])
    return report.opening(result.outcome, subtitle, [*findings[:8], *result.notes])


def drift(result: Watch) -> Blocks:
    return _charts(result, (*SHIFTS, "flips"))


def scatter(result: Watch) -> Blocks:
    return _charts(result, SCATTERS)


def failures(result: Watch) -> Blocks:
    return _charts(result, ("no_score", "invented"))


def judges(result: Watch) -> Blocks:
    def shift(standing: Standing, check: str) -> str | None:
        reading = standing.checks.get(check)
        return standing.shift(reading.value, signed=True) if reading else None

    def status(standing: Standing) -> Html:
        tag = Html('<span class="tag {}">{}</span>')
        needs = f", needs {count(standing.warm_up, 'night')}" * (standing.status == "warming_up")
        return tag.format(
            _TONES.get(standing.status, ""), standing.status.replace("_", " ") + needs
        )

    rows = [
        {
            "Judge": standing.judge,
            "Task": standing.task,
            "Status": status(standing),
            "Beside peers": shift(standing, "peers"),
            "On anchors": shift(standing, "anchors"),
            "Judged": standing.judged,
            "U": standing.undetermined,
            "Usual U": None if standing.warm_up else percent(standing.checks["no_score"].limit),
            "Last night": standing.last,
        }
        for standing in result.current
    ]
    return Blocks(report.table(rows) if rows else None)


def served(result: Watch) -> Blocks:
    rows = [
        {"Date": change["date"], "Judge": change["judge"], "Its provider": _serves(change)}
        for change in result.served[:MOST_CHANGES]
    ]
    return Blocks(report.table(rows) if rows else None)


def _serves(change: Mapping[str, str]) -> str:
    if change["served_model"] != change["model_before"]:
        return f"began to serve {change['served_model']}, after {change['model_before']}"
    new, old = (change[key] or "none" for key in ("fingerprint", "fingerprint_before"))
    return f"gave the new fingerprint {new}, after {old}"


def _charts(result: Watch, checks: tuple[str, ...]) -> Blocks:
    drawn = []
    tasks = {s.task: bool(s.scale and s.scale.binary) for s in result.current}
    for task, binary in list(tasks.items())[:MOST_TASKS]:
        nights = result.nights.filter(task=task)
        nights = nights.filter(pl.col("date").rank("dense", descending=True) <= NIGHTS)
        worst = nights.group_by("judge").agg(pl.max("level")).sort(-pl.col("level"), "judge")
        for check in checks:
            rows = nights.filter(
                pl.col("judge").is_in(list(worst["judge"][:MOST_JUDGES])), check=check
            )
            # A rate that has always been zero is said by the table.
            if rows["date"].n_unique() > 1 and (rows["value"] != 0).any():
                drawn.append(_control_chart(rows.sort("date", "judge"), task, check, worst, binary))
    return Blocks(*drawn)


def _control_chart(
    rows: pl.DataFrame, task: str, check: str, worst: pl.DataFrame, binary: bool
) -> charts.Chart:
    """A line a judge, over the band that chance usually gives; a ring marks a night of alarm."""
    about, axis = _CHARTS[check]
    many = len(worst) >= len(charts.PALETTE)
    named = (worst.filter(pl.col("level") > 0) if many else worst)["judge"][
        : len(charts.PALETTE) - 1
    ]
    band = rows.group_by("date").agg(high=pl.median("limit")).sort("date")
    band = band.with_columns(low=-pl.col("high") * (check in (*SHIFTS, *SCATTERS)))
    if check in SCATTERS:
        rows = rows.with_columns((pl.col("value") / 2).exp())
        band = band.with_columns((pl.col("low", "high") / 2).exp())
    group = pl.when(pl.col("judge").is_in(list(named))).then("judge").otherwise(pl.lit("others"))
    rows = rows.select("judge", "value", "level", pl.col("date").cast(pl.String), group=group)
    x = alt.X("date:T", title=None).scale(type="utc", padding=10)
    x = x.axis(format="%-d %b", tickCount=min(6, len(band) - 1), grid=False, labelOverlap=True)
    form = charts.NUMBER if check in SCATTERS or (check in SHIFTS and not binary) else ".0%"
    y = alt.Y("value:Q", title=axis).scale(zero=False, padding=8).axis(format=form, tickCount=5)
    colours = dict(zip(named, charts.PALETTE, strict=False)) | (
        {"others": charts.GREY} if many else {}
    )
    colour = alt.Color("group:N", title=None).scale(
        domain=list(colours), range=list(colours.values())
    )
    night = alt.Tooltip("utcyearmonthdate(date):T", title="night")
    tips = [alt.Tooltip("judge:N"), night, alt.Tooltip("value:Q", format=form)]
    lines = charts.data(rows).encode(
        x, y, colour.legend(columns=3, symbolType="stroke"), tooltip=tips
    )
    usual = charts.data(band.select("high", pl.col("date").cast(pl.String), value="low"))
    drawn = alt.layer(
        usual.mark_area(color=charts.RULE, opacity=0.6).encode(x, y, y2="high:Q"),
        lines.mark_line(strokeWidth=1.8).encode(detail="judge:N"),
        lines.transform_filter("datum.level > 0").mark_point(size=70, fill="white", opacity=1),
    )
    title = alt.Title(f"{task}: {about}", limit=340)
    return charts.chart(drawn.properties(title=title, height=170), f"{task}: {about}, by night")
