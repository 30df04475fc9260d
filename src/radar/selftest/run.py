"""Running the checks of each rule in a workspace of its own."""

from collections.abc import Callable
from dataclasses import dataclass

from radar.selftest import calling, screening, verdicts
from radar.selftest.rig import Checks, Rig, rig

RULES: dict[str, Callable[[Rig], Checks]] = {
    "Narrow degradation": verdicts.narrow_degradation,
    "No silent degradation": verdicts.no_silent_degradation,
    "U is not D": verdicts.u_is_not_d,
    "U stays out of statistics": verdicts.u_stays_out,
    "Facts apart from judgments": verdicts.facts_apart,
    "Provenance is a query": verdicts.provenance,
    "Determinism": verdicts.determinism,
    "Versions never overwrite": verdicts.versions,
    "Modes say who judged": verdicts.modes,
    "Calling a judge": calling.requests,
    "When a provider fails": calling.failures,
    "Grading by a panel": calling.panel,
    "Notebooks are safe to open": verdicts.notebooks,
    "Truth, value and decision": screening.levels,
    "Signals and selection": screening.selection,
}


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool


def check(rule: str) -> list[Check]:
    """A rule's checks. An error on the way is a failed check, and ends only this rule."""
    checks = []
    with rig() as scene:
        try:
            for name, passed in RULES[rule](scene):
                checks.append(Check(name, passed))
        except Exception as error:
            checks.append(Check(f"the checks run to their end, but met {error!r}", False))
    return checks
