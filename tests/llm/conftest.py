import datetime as dt
from functools import partial

import pytest

from radar import llm
from radar.evidence.tasks import Scale
from radar.llm import Batch, Question, fence
from radar.panel.prompts import read_score, score_format

TEN = Scale(1, 10)


@pytest.fixture
def ask(workspace):
    """Ask each model `n` questions; return the tally and, by model, each score or reason for U."""

    def run(*models, n=1, text="Text {}".format, max_cost=None, on_answer=lambda name: None):
        got = {model.name: [] for model in models}

        def record(name, answer):
            got[name].append(answer.u_reason or answer.value[0])
            on_answer(name)

        def batch(model):
            rest = score_format(TEN), partial(read_score, TEN), partial(record, model.name)
            return Batch(
                model, (Question("Grade.", fence(output=text(i)), *rest) for i in range(n)), n
            )

        with workspace.store() as store:
            when = {"date": dt.date(2026, 1, 5), "purpose": "live", "max_cost": max_cost}
            tally = llm.ask(store, [batch(model) for model in models], **when)
        return tally, got if len(models) > 1 else got[models[0].name]

    return run
