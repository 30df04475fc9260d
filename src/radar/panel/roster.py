"""Who sits on the panel now."""

from radar.errors import RadarError
from radar.models import Model
from radar.panel.prompts import judge_version
from radar.store import Store, panels
from radar.workspace import Workspace


def callable_as(workspace: Workspace, name: str, version: str) -> Model | None:
    """The entry of `models.yaml` that is this version of this judge, if there still is one."""
    judge = workspace.models().get(name)
    return judge if judge and judge_version(judge) == version else None


def live_judges(workspace: Workspace, store: Store, *, keys: bool = True) -> list[Model]:
    """The panel in force, ready to be called: configured as it was seated, with its keys."""
    if not (seats := panels.seated(store)):
        raise RadarError(
            "There is no panel yet. Describe your judges in params/models.yaml, then run "
            "`radar panel set NAME NAME …`."
        )
    judges = []
    for seat in seats:
        judge = callable_as(workspace, seat.name, seat.version)
        if judge is None:
            raise RadarError(
                f"The panel's judge '{seat.name}' is gone from params/models.yaml, or its model or "
                "request has changed. That is a panel change: restore the entry, or run "
                f"`radar replay {seat.name}` and then `radar panel set "
                f"{' '.join(s.name for s in seats)}`."
            )
        if keys:
            judge.key()
        judges.append(judge)
    return judges
