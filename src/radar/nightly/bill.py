"""What a night's calls cost, all steps together."""

from radar.outcome import Outcome, count, dollars, listing
from radar.store import calls
from radar.workspace import Workspace

_PURPOSES = {"daily": "the daily radar", "live": "grading", "anchor": "anchors"}


def last_call(home: Workspace) -> int:
    with home.store(create=False) as store:
        return calls.last_id(store)


def bill(home: Workspace, after: int) -> Outcome:
    """The calls since the one numbered `after`. If there are none, it has no headline."""
    with home.store(create=False) as store:
        rows = [row for row in calls.spending(store, after) if row[0] in _PURPOSES]
    if not rows:
        return Outcome("", "", "")
    purposes, made, costs, unpriced = zip(*rows, strict=True)
    said, shares = f"This run made {count(sum(made), 'call')}", [f"{n:,}" for n in made]
    if not any(unpriced):
        said, shares = f"{said} for {dollars(sum(costs))}", list(map(dollars, costs))
    parts = (f"{s} for {_PURPOSES[p]}" for p, s in zip(purposes, shares, strict=True))
    unknown = f" The cost of {sum(unpriced):,} of them is not known." if any(unpriced) else ""
    return Outcome("", f"{said}: {listing(parts)}.{unknown}", "")
