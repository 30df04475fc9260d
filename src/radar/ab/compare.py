"""An A/B test of two models in the evidence."""

from collections.abc import Collection

import polars as pl

from radar.ab import frames, notes
from radar.ab.comparison import ARMS, MIN_EFFECT, Gate
from radar.ab.contest import Contest, Design, models
from radar.ab.gate import decide
from radar.ab.result import ABTest
from radar.errors import RadarError, nearest
from radar.evidence import Evidence
from radar.outcome import listing


def compare(
    evidence: Evidence,
    incumbent: str | None,
    candidate: str | None,
    *,
    task: str | None = None,
    gate: Gate = "welch",
    min_effect: float = MIN_EFFECT,
    shared_only: bool = False,
) -> ABTest:
    """Decide on `task`, with every other task that the arms met as a guard."""
    by_task = {name: models(evidence.only(name)) for name in evidence.task_names}
    names = _arms(
        {m for own in by_task.values() for m in own}, evidence.source, incumbent, candidate
    )
    met = [name for name, own in by_task.items() if own.intersection(names)]
    task = _task(met, task)
    if absent := [arm for arm in names if arm not in by_task[task]]:
        raise RadarError(f"'{absent[0]}' was not graded on {task}.")
    # In the store an incumbent has simply been graded for longer. A table is one run of both arms.
    missing_is_u = not (evidence.stored or shared_only)
    contests = {
        name: found
        for name in met
        if (found := Contest.of(evidence.only(name), name, *names, missing_is_u=missing_is_u))
    }
    if task not in contests:
        raise RadarError(
            f"On {task} '{names[0]}' and '{names[1]}' met neither each other nor the same "
            "opponent. Compare them head to head, or both with one baseline."
        )
    main = contests.pop(task)
    if shared_only and not main.arms.shared:
        raise RadarError("The arms met different scenarios: drop --shared-only (`shared_only`).")
    ruling = decide(main.arms, gate, {name: c.arms for name, c in contests.items()}, min_effect)

    seen, figures = ruling.primary, ruling.figures()
    figures["guards"] = pl.DataFrame(figures["guards"], infer_schema_length=None)
    # A guard that lost comes first: it is why the candidate is refused.
    tested = [(main, seen), *((contests[name], guard) for name, guard in ruling.guards.items())]
    broken = [*(pair for pair in tested[1:] if pair[1].loses), tested[0]]
    words = frames.words(main, evidence, names[1])
    scenarios = pl.concat(frames.by_scenario(c.task, found) for c, found in tested)
    doubts = list(notes.doubts([main, *contests.values()]))
    told = list(notes.notes(main, seen, names[1]))
    if unguarded := sorted(set(met) - {task, *contests}):
        told.append(f"Only one arm was graded on {listing(unguarded)}, so no loss there can show.")
    if turned := [c.task for c, _ in tested if c.arms.sign < 0]:
        told.append(f"Lower is better on {listing(turned)}.")
    return ABTest(
        **figures,
        test_decision=ruling.decision,
        incumbent=names[0],
        candidate=names[1],
        task=task,
        design=main.design,
        simulated=bool((main.rows["judge_mode"] == "simulated").any()),
        notes=[*doubts, *told],
        words={arm: words.select(pl.mean(f"{arm}_words")).item() for arm in ARMS},
        tests=frames.tests(seen),
        by_judge=frames.by_judge(ruling),
        length=frames.length(seen, words),
        regressions=pl.concat(frames.regressions(*pair, evidence, names) for pair in broken),
        undetermined=pl.concat(frames.undetermined(*pair, names[1]) for pair in tested),
        by_scenario=scenarios.join(
            words.with_columns(task=pl.lit(task)), ["task", "item"], "left", maintain_order="left"
        ),
        doubts=doubts,
        reading=evidence.notes,
        scale=str(evidence.tasks[task].scale)
        if main.design == Design.SCORES and task in evidence.tasks
        else None,
        report=evidence.report_name("ab_analysis"),
    )


def _arms(known: Collection[str], source: str, *given: str | None) -> tuple[str, str]:
    """The two names as the evidence spells them."""
    if not known:
        raise RadarError(f"An A/B test needs verdicts, and {source} holds none for it.")
    spelled = {name.lower(): name for name in known}
    one, other = (arm if arm in known else arm and spelled.get(arm.lower(), arm) for arm in given)
    if one is None or other is None or one == other:
        raise RadarError(
            "Name two different arms with --incumbent and --candidate (`incumbent=`, "
            f"`candidate=`), from {listing(sorted(known), 20)}."
        )
    for arm in (one, other):
        if arm not in known:
            raise RadarError(f"No model named '{arm}' in {source}. {nearest(arm, known)}")
    return one, other


def _task(met: list[str], task: str | None) -> str:
    if task is None and len(met) > 1:
        raise RadarError(
            f"These arms were graded on {listing(met, 20)}. Name the one that decides with --task "
            "(`task=`); the others will guard it."
        )
    if task is not None and task not in met:
        raise RadarError(f"These arms have no task '{task}'. {nearest(task, met)}")
    return task or met[0]
