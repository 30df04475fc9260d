"""The one client that every job uses to ask a model, and the reading of its replies."""

from radar.llm.client import ask, estimate
from radar.llm.costs import budget
from radar.llm.faults import Unusable
from radar.llm.questions import Answer, Batch, Question, ReplyFormat, Tally, fence, unfence

__all__ = [
    "Answer",
    "Batch",
    "Question",
    "ReplyFormat",
    "Tally",
    "Unusable",
    "ask",
    "budget",
    "estimate",
    "fence",
    "unfence",
]
