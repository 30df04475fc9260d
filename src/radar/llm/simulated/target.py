"""A simulated application, whose replies really depend on its prompt.

Traits: `quality` (0 to 1), `opening` (what it always says), and `skills`: each has a `cue`, and a
prompt that holds the cue gains `gain` in quality and makes the reply add what it `says`.
"""

import random
from typing import Any

from radar.llm.simulated import Request
from radar.llm.simulated.grading import mark


def reply(traits: dict[str, Any], request: Request) -> str:
    used = [skill for skill in traits.get("skills", ()) if skill["cue"] in request.system]
    ease = random.Random(request.user).gauss(0, 0.08)
    luck = random.Random(request.system + request.user).gauss(0, 0.1)
    quality = traits.get("quality", 0.5) + sum(skill["gain"] for skill in used) + ease + luck
    sentences = [traits.get("opening", "(Simulated)"), *(skill["says"] for skill in used)]
    if luck < -0.05:
        sentences = sentences[:1]
    return " ".join([*sentences, mark(quality, request.judge)])
