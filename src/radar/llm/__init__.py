"""The one client that every job uses to ask a model, and the reading of its replies."""

from radar.llm.budgets import budget
from radar.llm.client import ask, estimate
from radar.llm.prompts import ReplyFormat, fence
from radar.llm.questions import Answer, Batch, Question, Tally
from radar.llm.replies import Unusable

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
]
