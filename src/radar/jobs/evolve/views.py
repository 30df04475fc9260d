"""The sections of the evolution report."""

import difflib
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from radar import report
from radar.jobs.evolve import charts, live
from radar.jobs.evolve.result import Evolution
from radar.outcome import count, dollars
from radar.report import Blocks, Html
from radar.store.evolve import Round

SHOWN_ROUNDS = 20
MAX_EDITS = 400

_DECISIONS = {
    "deploy": ("deployed", "good"),
    "no_significant_difference": ("no significant difference", ""),
    "too_small": ("too small", ""),
    "worse": ("worse", "bad"),
    "undetermined": ("undetermined", "warn"),
    None: ("unfinished", "warn"),
}
_SOURCES = {
    "prompt_file": "Your edit of the prompt file.",
    "retry": "The previous round's candidate, whose test gave no answer.",
}


def everything(run: Evolution) -> Blocks:
    return Blocks(opening(run), lineage(run), gains(run), rounds(run))


def opening(run: Evolution) -> Blocks:
    if not run.history:
        return Blocks(report.opening(run.outcome))
    dates = " to ".join(dict.fromkeys((run.history[0].date, run.history[-1].date)))
    subtitle = f"{dates} · {count(len(run.rounds), 'round')} in this run"
    figures = {
        "Rounds": len(run.history),
        "Deployed": sum(past.decision == "deploy" for past in run.history),
        "Cost of this run": _cost(run.rounds),
        "Cost of all rounds": _cost(run.history),
    }
    return Blocks(report.opening(run.outcome, subtitle, run.notes), report.figures(figures))


def lineage(run: Evolution) -> Blocks:
    if run.prompt is None:
        return Blocks()
    told = {
        "start": "Your own prompt went live",
        "deploy": "Round {} won and went live",
        "rollback": "Round {} was rolled back",
    }
    changes = [{"Change": told[c.action].format(c.round), "Date": c.date} for c in run.changes]
    return Blocks(
        Html('<div class="text">{}</div>').format(run.prompt.strip()),
        report.paragraph(f"Applications read it from {live.live_file(run.name)}.", quiet=True),
        report.table(changes[::-1]),
    )


def gains(run: Evolution) -> Blocks:
    rows = [
        {"label": f"Round {past.number}{suffix}"}
        | {k: seen[k] for k in ("difference", "low", "high")}
        for past in run.history[-SHOWN_ROUNDS:]
        for key, suffix in (("working", ""), ("held_out", ", held out"))
        if (seen := past.evidence.get(key)) and seen["difference"] is not None
    ]
    return Blocks(charts.intervals(rows, "Each candidate's difference from its incumbent"))


def rounds(run: Evolution) -> Blocks:
    if not run.history:
        return Blocks()
    undone = {change.round for change in run.changes if change.action == "rollback"}
    cards = [_card(past) for past in reversed(run.history[-SHOWN_ROUNDS:])]
    earlier = [
        {
            "Round": p.number,
            "Date": p.date,
            "Decision": _DECISIONS[p.decision][0],
            "Cost": _cost([p]),
        }
        for p in reversed(run.history[:-SHOWN_ROUNDS])
    ]
    return Blocks(
        report.template(__package__, "rounds.html", cards=cards, undone=undone),
        report.fold(count(len(earlier), "earlier round"), report.table(earlier))
        if earlier
        else None,
    )


def _card(past: Round) -> dict[str, Any]:
    return {
        "round": past,
        "task": shlex.quote(past.evidence.get("task", "")),
        "tag": _DECISIONS[past.decision],
        "why": _SOURCES.get(past.source or "", past.rationale),
        "edits": list(_edits(past.incumbent, past.candidate)) if past.candidate else [],
        "figures": list(_figures(past)),
        "cost": f"{count(past.calls, 'call')}, cost {_cost([past])}",
    }


def _figures(past: Round) -> Iterator[str]:
    for key, name in (("working", "Worked on"), ("held_out", f"Held out, look {past.look}")):
        if (seen := past.evidence.get(key)) and all(seen["scored"].values()):
            means = " → ".join(report.number(mean) for mean in seen["means"].values())
            scored, unscored = (sum(seen[kind].values()) for kind in ("scored", "unscored"))
            line = f"{name}: {means} ({scored:,} outputs scored, {unscored:,} U)"
            if key == "held_out":
                line += f"; a pass needs a one-sided p < {seen['level']:.2g}"
            yield f"{line}."
            if key == "working" and seen["detectable_gain"]:
                needed = max(seen["scenarios_needed"], seen["scenarios"])
                yield (
                    f"It could have seen a gain of {report.number(seen['detectable_gain'])}; "
                    f"about {needed:,} scenarios to work on would settle it."
                )


def _edits(old: str, new: str) -> Iterator[tuple[str, str]]:
    """The new text word by word, with what was removed: runs marked "del", "ins" or ""."""
    a, b = (re.findall(r"\S+\s*", text.strip() + "\n") for text in (old, new))
    steps = difflib.SequenceMatcher(None, old.split(), new.split()).get_opcodes()
    if len(steps) > MAX_EDITS:
        steps = [("replace", 0, len(a), 0, len(b))]
    for step, i, j, k, m in steps:
        if step != "equal":
            yield from (("del", "".join(a[i:j])), ("ins", "".join(b[k:m])))
        elif m - k > 60:
            yield "", f"{''.join(b[k : k + 20])}[…] {''.join(b[m - 20 : m])}"
        else:
            yield "", "".join(b[k:m])


def _cost(played: Sequence[Round]) -> str:
    costs = [past.cost for past in played if past.cost is not None]
    return dollars(sum(costs)) if len(costs) == len(played) else "unknown"
