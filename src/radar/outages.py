"""One alert for one outage, however many judges, tasks and steps it hit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from radar import u_reasons
from radar.outcome import Outage, Outcome, count, listing
from radar.u_reasons import Fault

_ADVICE = {
    Fault.OUTAGE: "Check the provider; the next night asks again.",
    Fault.WAIT: "Lower `concurrency` in params/models.yaml; the next night asks again.",
    Fault.ACCOUNT: "Mend the account, or the entry in params/models.yaml.",
}


def told_once(steps: Sequence[Outcome]) -> list[Outcome]:
    """The steps, with one alert for each outage in place of all the lines that told of it.

    The alert goes to the last step with a report that the outage hit, or else to the worst hit.
    """
    found = [[Outage(*row) for row in step.outages] for step in steps]  # JSON made them lists.
    every = [outage for own in found for outage in own]
    failed = {outage.judge for outage in every if outage.reason}
    # An alarm of the watch stays, unless tonight's failures explain each judge that it names.
    replaced = {o.line for o in every} - {o.line for o in every if o.judge not in failed}
    alerts, outages = defaultdict[int, list[str]](list), defaultdict[int, list[Outage]](list)
    for cause in dict.fromkeys(_cause(outage) for outage in every if outage.reason):
        event = [outage for outage in every if _cause(outage) == cause]
        judges, alert = {outage.judge for outage in event}, _alert(event)
        hit = {
            n: sum(outage.verdicts for outage in own)
            for n, own in enumerate(found)
            if any(outage.judge in judges for outage in own)
        }
        home = max((n for n in hit if steps[n].report), default=max(hit, key=lambda n: hit[n]))
        alerts[home].append(alert)
        outages[home] += [outage._replace(line=alert) for outage in event]
    return [
        replace(
            step,
            attention=(*(line for line in step.attention if line not in replaced), *alerts[n]),
            outages=(*(outage for outage in found[n] if outage.line not in replaced), *outages[n]),
        )
        for n, step in enumerate(steps)
    ]


def _cause(outage: Outage) -> str:
    """Failures in transport are one event, and each fault of an account is another."""
    return Fault.OUTAGE if u_reasons.fault(outage.reason) == Fault.OUTAGE else outage.reason


def _alert(event: Sequence[Outage]) -> str:
    judges = listing(sorted({outage.judge for outage in event}))
    lost = count(sum(outage.verdicts for outage in event), "verdict")
    # Once a judge is stopped, its other verdicts are `judge_down`, which names no cause.
    main = max(event, key=lambda outage: (outage.reason != "judge_down", outage.verdicts))
    alert = f"{judges} left {lost} U: {u_reasons.explain(main.reason)}."
    said = next((f" It was stopped after: {o.said}" for o in event if o.said), "")
    return f"{alert} {_ADVICE[u_reasons.fault(main.reason)]}{said}"
