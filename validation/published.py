"""The bench on published sets of verdicts, beside the published figures."""

import json
import os
from pathlib import Path

import numpy as np

import radar
from validation.bench import real

# Spiliopoulou et al., "Play Favorites" (arXiv:2508.06709): self-bias on faithfulness.
SELF_BIAS = {
    "claude-2.1": 0.0079,
    "claude-3-sonnet": 0.0083,
    "claude-3.5-sonnet": 0.0140,
    "gpt-3.5-turbo": 0.0197,
    "gpt-4o": 0.0230,
    "llama-3.1-8b": -0.0650,
    "llama-3.1-70b": -0.0440,
    "mistral-7b": -0.0187,
    "mistral-large": 0.0299,
}
# Li et al., "PRD" (arXiv:2307.02762): win rates before all five judges.
WIN_RATES = {
    "gpt-4": 0.7498,
    "claude-1": 0.6617,
    "vicuna-13b": 0.3934,
    "gpt-3.5-turbo": 0.3755,
    "bard": 0.3195,
}
# The share of pairs with the same verdict in both orders, counted from PRD's files.
CONSISTENT = {
    "claude-1": 0.549,
    "gpt-3.5-turbo": 0.691,
    "gpt-4": 0.689,
    "text-bison-001": 0.369,
    "vicuna-13b": 0.374,
}
HEADER = "What", "radar", "Published or reference"


def rows():
    if not os.environ.get("RADAR_REFERENCE_DATA"):
        return
    folder = Path(os.environ["RADAR_REFERENCE_DATA"])
    sets = {n: radar.bench(real(folder, n)) for n in ("summeval", "play_favorites", "llmjudge")}
    for name, result in sets.items():
        reference = json.loads((folder / "gradings" / name / "reference.json").read_text())
        for task, alpha in result.agreement["task", "alpha"].rows():
            ours = result.offsets.filter(task=task)["tilt"]
            theirs = [judge["tilt"] for judge in reference[task]["judges"].values()]
            yield (
                f"{name}, {task}: alpha; tilts",
                f"{alpha:.3f}; {min(ours):+.3f} to {max(ours):+.3f}",
                f"{reference[task]['alpha_llm']:.3f}; {min(theirs):+.3f} to {max(theirs):+.3f}",
            )
    pairs = radar.bench(real(folder, "prd_vicuna80"))
    for model, rate in pairs.win_rates["model", "win_rate"].rows():
        yield f"prd_vicuna80: win rate of {model}", f"{rate:.4f}", f"{WIN_RATES[model]:.4f}"
    for judge, rate in pairs.position["judge", "consistent_rate"].rows():
        yield (
            f"prd_vicuna80: {judge} flips with the order",
            f"{1 - rate:.1%}",
            f"{1 - CONSISTENT[judge]:.1%}",
        )
    liking = sets["play_favorites"].preference.filter(task="faithfulness", kind="self")
    ours = dict(liking["judge", "estimate"].rows())
    for judge, published in SELF_BIAS.items():
        # The published figures are shares of the scale's top, which is 4.
        yield (
            f"play_favorites: self-preference of {judge}",
            f"{ours[judge] / 4:+.4f}",
            f"{published:+.4f}",
        )
    together = np.corrcoef([ours[judge] for judge in SELF_BIAS], list(SELF_BIAS.values()))[0, 1]
    yield "The correlation of those nine", f"{together:.2f}", "–"
