"""Simulated people, who label the demo's fictional outputs. Their labels are never saved."""

import re
from statistics import NormalDist

import polars as pl

from radar.errors import RadarError
from radar.evidence import Evidence
from radar.hashing import draw
from radar.people.labels import laid_over
from radar.people.queue import Queue

NAME = "simulated person"
# In points of 10. They like one model more than any judge does, which only labels can reveal.
LENIENCE, NOISE, FAVOURS = -0.4, 0.6, {"cedar-2": 2.0}


def labelled(queue: Queue) -> Evidence:
    """The queue's evidence, with a simulated label, in memory, on each output that has none."""
    evidence = queue.evidence()
    rows = queue.sheet.join(queue.given(), "output_id", "anti", maintain_order="left")
    texts = dict(evidence.texts(rows["output_id"].to_list())["output_id", "output"].rows())
    scores = []
    for output, task, model in rows["output_id", "task", "model"].rows():
        marked = re.search(r"\[simulated: quality (-?[\d.]+),", text := texts.get(output) or "")
        if not marked or not evidence.simulated:
            raise RadarError("Simulated people label only the demo's fictional outputs.")
        noise = NormalDist(sigma=NOISE).inv_cdf(max(draw(NAME, text), 1e-9))
        view = float(marked[1]) + (LENIENCE + FAVOURS.get(model, 0) + noise) / 9
        scale = evidence.tasks[task].scale
        scores.append(round(scale.low + min(max(view, 0), 1) * scale.span))
    said = {"judge": NAME, "reason": "(Simulated)", "route": "imported"}
    rows = rows.drop("output_id").with_columns(**{key: pl.lit(text) for key, text in said.items()})
    return laid_over(evidence, rows.with_columns(score=pl.Series(scores, dtype=pl.Float64)))
