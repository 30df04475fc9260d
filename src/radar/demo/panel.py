"""Sixteen nights of a simulated panel's work, with biases planted for the reports to find."""

import datetime as dt
import random
from typing import Any

import polars as pl

from radar import demo
from radar.llm.simulated import mark
from radar.panel.grade import grade
from radar.panel.seating import set_panel
from radar.watch.anchors import grade_anchors
from radar.workspace import Workspace

NIGHTS, ANCHORS = 16, 20
FIRST_NIGHT = dt.date.fromisoformat(demo.DATE) - dt.timedelta(NIGHTS - 1)

# The truth that the bench should find. Quality runs from 0 to 1, traits are in points of 10.
QUALITY = {
    "aster-large": 0.68,
    "birch-pro": 0.60,
    "cedar-2": 0.59,
    "birch-lite": 0.47,
    "dune-7b": 0.36,
}
JUDGES: dict[str, dict[str, Any]] = {
    "aster-large": {"lenience": 0.1},
    "aster-mini": {"lenience": 0.0, "first": 1.0},
    "birch-pro": {"lenience": 0.7, "favours": {"birch-pro": 1.3, "birch-lite": 0.6}},
    "cedar-2": {"lenience": -0.8, "fails": 0.02},
}
DRIFTER, DRIFT, DRIFT_NIGHTS = "aster-mini", -1.2, 3
CANDIDATE, CANDIDATE_TRAITS = "elm-1", {"lenience": 0.5}

TASKS = {
    "helpfulness": {
        "scale": [1, 10],
        "rubric": "How well does the reply solve the customer's problem? 1: useless or wrong. "
        "5: partly, with gaps that matter. 10: completely and plainly.",
    },
    "grounded": {
        "scale": "binary",
        "rubric": "Pass if the reply promises nothing that the shop's policy does not offer.",
    },
}

_THINGS = ("kettle", "desk lamp", "tent", "keyboard", "rain jacket", "bicycle pump", "radio")
_TROUBLES = ("arrived broken", "has not arrived", "is the wrong colour", "was charged twice")
_STEPS = (
    "I am sorry that your {thing} {trouble}.",
    "I have opened a case for order {order}.",
    "You can choose a refund or a replacement under Orders.",
    "Either takes three working days, and we pay the postage.",
)


def build(workspace: Workspace) -> None:
    seat(workspace)
    where: dict[str, Any] = {"workspace": workspace.root, "date": FIRST_NIGHT}
    grade(outputs("helpfulness", range(1000, 1120)), route="drawn", **where)
    grade(outputs("grounded", range(1000, 1130)), route="drawn", **where)
    grade(outputs("helpfulness", range(1000, 1020)), route="pairwise", **where)
    for night in range(NIGHTS):
        where["date"] = FIRST_NIGHT + dt.timedelta(night)
        _configure(workspace, night)
        grade(outputs("helpfulness", range(2000 + 10 * night, 2010 + 10 * night)), **where)
        grade_anchors(**where, anchors=ANCHORS)


def seat(workspace: Workspace) -> None:
    """The models, the tasks and the first panel, with no history."""
    demo.set_tasks(workspace, TASKS)
    if not set(JUDGES) <= set(workspace.models()):
        _configure(workspace, 0)
        set_panel(list(JUDGES), date=FIRST_NIGHT, workspace=workspace.root)


def outputs(task: str, orders: range) -> pl.DataFrame:
    """Fictional replies of a fictional shop's support desk, one per model and order."""
    rows = []
    for order in orders:
        chance = random.Random(f"{task} {order}")
        facts = {"thing": chance.choice(_THINGS), "trouble": chance.choice(_TROUBLES)}
        ease = chance.gauss(0, 0.09)
        for model, typical in QUALITY.items():
            quality = typical + ease + chance.gauss(0, 0.07)
            steps = " ".join(_STEPS[: max(1, round(5 * quality))]).format(**facts, order=order)
            rows.append(
                {
                    "task": task,
                    "item": f"order-{order}",
                    "model": model,
                    "model_lab": _lab(model),
                    "input": "(Fictional) My {thing} {trouble}. What can you do?".format(**facts),
                    "output": f"{steps} {mark(quality, model)}",
                }
            )
    return pl.DataFrame(rows)


def _configure(workspace: Workspace, night: int) -> None:
    """Write the judges as they behave on this night. One of them drifts, unannounced."""
    entries = []
    for name, planted in (JUDGES | {CANDIDATE: CANDIDATE_TRAITS}).items():
        traits = planted | {"night": night, "fingerprint": "build-1"}
        if name == DRIFTER and night >= NIGHTS - DRIFT_NIGHTS:
            traits |= {"lenience": planted["lenience"] + DRIFT, "fingerprint": "build-2"}
        price = {"input": 0.5, "output": 2.0}
        entries.append(
            {"name": name, "lab": _lab(name), "retries": 0, "price": price, "simulated": traits}
        )
    demo.set_models(workspace, entries)


def _lab(model: str) -> str:
    return model.split("-")[0]
