"""The sections of the A/B report."""

from typing import Any

import numpy as np
import polars as pl

from radar import report, u_reasons
from radar.jobs.evolve import charts
from radar.jobs.evolve.ab import ABTest
from radar.outcome import count, listing
from radar.report import Blocks, Html, number
from radar.stats.ab import (
    ALPHA,
    MIN_EFFECT,
    Comparison,
    TTest,
    decide,
    gain_at_equal_length,
    p_text,
)

MAX_JUDGES = 20
MAX_MEASURED = 5_000
REGRESSIONS = 5
LONGER = 0.05

_TESTS = {"welch": "Welch's test", "paired": "The paired test"}


def everything(test: ABTest) -> Blocks:
    sections = (difference, scenarios, by_judge, by_task, unscored, length, regressions, reading)
    return Blocks(opening(test), *(section(test) for section in sections))


def opening(test: ABTest) -> Blocks:
    seen = test.result.primary
    counted = test.verdicts.filter(pl.col("rater").is_in(seen.arms.counted))["score"]
    subtitle = (
        f"{test.candidate} against {test.incumbent} · {count(seen.scenarios, 'scenario')} · "
        f"{count(len(seen.arms.counted), 'judge')} · {counted.count():,} verdicts judged and "
        f"{test.verdicts['score'].null_count():,} U"
    )
    carried = filter(None, [_decisive(seen)] if test.decision == "deploy" else [])
    findings = [*_reach(test), *_other_test(seen), *carried, *test.notes]
    figures = {
        "Incumbent": _score(seen, seen.means[0]),
        "Candidate": _score(seen, seen.means[1]),
        "Difference": _change(seen, seen.test and seen.test.difference),
        "Effect size": seen.effect_size,
    }
    return Blocks(report.opening(test.outcome, subtitle, findings), report.figures(figures))


def difference(test: ABTest) -> Blocks:
    seen, trimmed = test.result.primary, test.result.trimmed
    tests = {"Welch": seen.welch, "Paired": seen.paired}
    if trimmed is not seen:
        tests["After trimming for U"] = trimmed.test
    rows = [
        {
            "Test": label + " (the gate)" * (label.lower() == seen.gate),
            "95% interval": _interval(seen, found),
            "p": _p(found and found.p),
        }
        for label, found in tests.items()
    ]
    exact = f"Exact sign test of the scenarios that changed: {p_text(seen.sign_p)}."
    return Blocks(
        _forest(tests, "The difference, with its 95% interval by each test"),
        report.table(rows) if any(tests.values()) else None,
        report.paragraph(exact, quiet=True) if seen.arms.binary and seen.up + seen.down else None,
    )


def scenarios(test: ABTest) -> Blocks:
    seen = test.result.primary
    if not all(seen.scored):
        return Blocks()
    if not seen.pairs:
        return Blocks(charts.distributions(seen.numbers))
    moved = (
        f"The candidate is better on {count(seen.up, 'scenario')}, worse on {seen.down:,} and "
        f"level on {seen.pairs - seen.up - seen.down:,}."
    )
    changes = charts.changes(seen.arms.items, seen.changes)
    return Blocks(charts.distributions(seen.numbers), report.paragraph(moved), changes)


def by_judge(test: ABTest) -> Blocks:
    """Each judge alone, and whether the gate's decision stands without it."""
    seen = test.result.primary
    arms, judges = seen.arms, seen.arms.counted
    if not seen.test or not 0 < len(judges) <= MAX_JUDGES:
        return Blocks()
    alone = {
        judge: Comparison(arms.only(np.array(arms.judges) == judge), seen.gate).test
        for judge in judges
    }
    favour = sum(bool(own and round(own.difference, 9) > 0) for own in alone.values())
    text = f"{favour} of {len(judges)} judges score the candidate higher. "
    if len(judges) == 1:
        text = f"{judges[0]} is the only judge, so the result rests on it alone."
    else:
        text += _decisive(seen) or "No one judge carries the result: it stands without any one."
    alone["People (not counted)"] = test.people.test if test.people else None
    return Blocks(report.paragraph(text), _forest(alone, "The difference by each judge alone"))


def by_task(test: ABTest) -> Blocks:
    guards = test.result.guards
    if not guards:
        return Blocks()
    rows = [
        {
            "Task": name,
            "Result": "decides" if name == test.task else _guard(seen),
            "Difference": _change(seen, seen.test and seen.test.difference),
            "95% interval": _interval(seen, seen.test),
            "Welch p": _p(seen.welch and seen.welch.p),
            "Paired p": _p(seen.paired and seen.paired.p),
            "Scenarios": seen.scenarios,
        }
        for name, seen in {test.task: test.result.primary, **guards}.items()
    ]
    chance = report.percent(1 - (1 - ALPHA / 2) ** len(guards), 1)
    caveat = (
        f"Each guard is tested at {ALPHA:g} with no correction for their number, which would only "
        f"let more losses through. With {count(len(guards), 'guard')} that did not truly change, "
        f"chance blocks about {chance} of wins. No significant loss is not proof of no loss."
    )
    return Blocks(report.table(rows), report.paragraph(caveat, quiet=True))


def unscored(test: ABTest) -> Blocks:
    seen, rows, reasons = test.result.primary, [], []
    for side, arm in enumerate((test.incumbent, test.candidate)):
        own = test.verdicts.filter(pl.col("rater").is_in(seen.arms.judges), model=arm)
        name, u = ("Incumbent", "Candidate")[side], own["u_reason"].drop_nulls()
        rows.append(
            {
                "Arm": name,
                "Judged": own.height - len(u),
                "U": len(u),
                "Scenarios with no score": seen.unscored[side],
            }
        )
        commonest = u.value_counts().sort(-pl.col("count").cast(int), "u_reason").head(3)
        reasons += [f"{name}, {n:,} U: {u_reasons.explain(why)}." for why, n in commonest.rows()]
    if not reasons:
        judged = (
            f"{rows[0]['Judged']:,} on the incumbent and {rows[1]['Judged']:,} on the candidate"
        )
        return Blocks(report.paragraph(f"No verdict is U: {judged} have a score."))
    return Blocks(report.table(rows), report.paragraph(" ".join(reasons), quiet=True))


def length(test: ABTest) -> Blocks:
    seen = test.result.primary
    places = np.flatnonzero(np.isfinite(seen.numbers).any(axis=0))[:MAX_MEASURED]
    items = pl.DataFrame({"item": np.array(seen.arms.items, str)[places], "place": places})
    written = test.verdicts.unique("output_id").join(items, "item")
    texts = test.evidence.texts(written["output_id"].to_list()).join(written, "output_id")
    if texts["model"].n_unique() < 2:
        return Blocks()
    words = np.full(seen.numbers.shape, np.nan)
    sizes = texts.group_by("model", "place").agg(pl.col("output").str.count_matches(r"\S+").mean())
    for model, place, size in sizes.iter_rows():
        words[int(model == test.candidate), place] = size
    before, after = np.nanmean(words, axis=1)
    text = f"The candidate writes {after:,.0f} words on average, and the incumbent {before:,.0f}."
    if (even := gain_at_equal_length(seen, words)) and seen.test:
        text += (
            f" At equal length the difference would be {_change(seen, even.difference)} "
            f"({_interval(seen, even)})."
        )
        lead = np.sign(seen.test.difference)
        if seen.test.p < ALPHA and lead * (after - before) > LONGER * before:
            stands = even.p < ALPHA and lead * even.difference > 0
            can = (
                "length alone does not explain its lead"
                if stands
                else "that may be all of its lead"
            )
            text += f" The better arm is the longer one, {'but' if stands else 'and'} {can}."
        elif seen.test.p < ALPHA:
            text += " The better arm is not markedly longer."
    return Blocks(report.paragraph(text))


def regressions(test: ABTest) -> Blocks:
    seen = test.result.primary
    worst = np.argsort(seen.changes.round(9), kind="stable")[: min(REGRESSIONS, seen.down)]
    cases = []
    for place in worst:
        item = seen.arms.items[place]
        rows = test.verdicts.filter(pl.col("rater").is_in(seen.arms.counted), item=item)
        sides = [
            _side(test, rows.filter(model=arm)) | {"score": _score(seen, score)}
            for arm, score in zip(
                (test.incumbent, test.candidate), seen.numbers[:, place], strict=True
            )
        ]
        cases.append({"item": item, "change": _change(seen, seen.changes[place]), "sides": sides})
    return Blocks(report.template(__package__, "regressions.html", cases=cases) if cases else None)


def reading(test: ABTest) -> Html:
    task = test.evidence.tasks.get(test.task)
    scale = [f"Scale: {task.scale}."] if task else []
    lines = [f"From {test.evidence.source}.", *scale, *test.evidence.notes]
    return report.paragraph(" ".join(lines), quiet=True)


def _side(test: ABTest, rows: pl.DataFrame) -> dict[str, Any]:
    """An arm's latest output for one scenario, with what each judge said of it."""
    rows = rows.filter(pl.col("output_id") == pl.col("output_id").max()).head(MAX_JUDGES)
    texts = test.evidence.texts(rows["output_id"].to_list()[:1]).to_dicts()
    said = rows.join(test.evidence.reasons(rows["row"].to_list()), "row", "left").sort("rater")
    text = texts[0] if texts else {"input": None, "output": None}
    return text | {"verdicts": said.select("rater", "score", "reason").rows()}


def _reach(test: ABTest) -> list[str]:
    seen = test.result.primary
    if test.decision == "too_small":
        return [f"A gain deploys only with an effect size above {MIN_EFFECT:g}."]
    if test.decision != "no_significant_difference" or not (reach := seen.reach()):
        return []
    visible, gain, needed = reach
    lines = [
        f"This test would have caught a true gain of {_change(seen, visible)} four times in five."
    ]
    which = (
        "the one seen" if seen.test and gain == seen.test.difference else "the least that deploys"
    )
    if needed > seen.scenarios:
        return [
            *lines,
            f"About {needed:,} scenarios would settle a gain of {_change(seen, gain)}, {which}.",
        ]
    return [*lines, "It was large enough to settle any gain that could deploy."]


def _other_test(seen: Comparison) -> list[str]:
    if not (seen.welch and seen.paired) or (seen.welch.p < ALPHA) == (seen.paired_p < ALPHA):
        return []
    other, p = ("paired", seen.paired_p) if seen.gate == "welch" else ("welch", seen.welch.p)
    finds = "finds a difference" if p < ALPHA else "finds no difference"
    return [
        f"{_TESTS[other]} {finds} ({p_text(p)}), but it is not the gate. Choose the gate before "
        "you see the results, not after."
    ]


def _decisive(seen: Comparison) -> str | None:
    """Which judges the gate's decision would not stand without."""
    arms, whole = seen.arms, decide(seen.arms, seen.gate).decision
    decisive = [
        judge
        for judge in (arms.counted if 1 < len(arms.counted) <= MAX_JUDGES else ())
        if decide(arms.only(np.array(arms.judges) != judge), seen.gate).decision != whole
    ]
    who = "any one of " * (len(decisive) > 1) + listing(decisive)
    return f"The result on this task would change without {who}." if decisive else None


def _guard(seen: Comparison) -> str:
    if seen.loses:
        return Html('<span class="tag bad">loss</span>')
    return "too few scores" if seen.shortfall else "no loss seen"


def _forest(tests: dict[str, TTest | None], description: str) -> object:
    rows = [
        {"label": label, "difference": t.difference, "low": t.interval[0], "high": t.interval[1]}
        for label, t in tests.items()
        if t
    ]
    return charts.intervals(rows, description)


def _score(seen: Comparison, value: float | None) -> str:
    return report.percent(value) if seen.arms.binary else number(value)


def _change(seen: Comparison, value: float | None) -> str:
    if seen.arms.binary and value is not None:
        return report.percentage_points(value, 1)
    return number(value, signed=True)


def _interval(seen: Comparison, found: TTest | None) -> str | None:
    return found and " to ".join(_change(seen, end) for end in found.interval)


def _p(p: float | None) -> str | None:
    return None if p is None else p_text(p).removeprefix("p ").removeprefix("= ")
