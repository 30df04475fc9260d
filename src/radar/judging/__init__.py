"""The one client that every job uses to ask a model, and the reading of its replies."""

from radar.judging.client import ask, estimate
from radar.judging.prompts import ReplyFormat, fence
from radar.judging.questions import Answer, Batch, Question, Tally
from radar.judging.replies import Unusable

__all__ = [
    "Answer",
    "Batch",
    "Question",
    "ReplyFormat",
    "Tally",
    "Unusable",
    "ask",
    "estimate",
    "fence",
]
