"""Shadow replay against planted truth: one of five judges is swapped, over 20 models.

Scores are whole, from 1 to 10. The sd is 0.5 for models, 1 for items, 0.7 for outputs, 1 for a
seated judge's verdict, and 0.7 for a label, as for the mean of two people as noisy as that judge.
"""

import numpy as np
import polars as pl

from radar.evidence import GRADINGS, Evidence
from radar.replay.compare import Trial, closeness, compare, surely_closer
from validation.bench import TASK

MODELS, ITEMS, JUDGES, FAVOURITE, LABELS = 20, 100, 5, 7, 200
IDS = np.arange(MODELS * ITEMS)
MODEL, ITEM = np.divmod(IDS, ITEMS)
OUTPUTS = pl.DataFrame({"output_id": IDS, "model": MODEL, "item": ITEM, "cluster": ITEM}).cast(
    dict.fromkeys(("model", "item", "cluster"), pl.String)
)


def quality(rng: np.random.Generator) -> np.ndarray:
    shared = rng.normal(5.5, 0.5, MODELS)[MODEL] + rng.normal(0, 1, ITEMS)[ITEM]
    return rng.normal(shared, 0.7)


def opinion(rng: np.random.Generator, mean: np.ndarray, noise: float = 1) -> np.ndarray:
    return rng.normal(mean, noise).round().clip(1, 10)


def better(replicates: int, noise: float, tasks: int = 1, label_noise: float = 0.7) -> float:
    """How often the candidate is surely closer to people on some task.

    That makes it `better` here, since it leaves no U and scores every item.
    """

    def called(seed: int) -> bool:
        rng, found = np.random.default_rng(seed), []
        for truth in (quality(rng) for _ in range(tasks)):
            new, old, people = (opinion(rng, truth, sd) for sd in (noise, 1, label_noise))
            pairs = OUTPUTS.with_columns(new=new, old=old, people=people)
            found.append(closeness([pairs[rng.permutation(IDS)[:LABELS]]], ("people",) * 2))
        return surely_closer(*(np.array([f[key] for f in found]) for key in ("low", "p"))).any()

    return np.mean([called(seed) for seed in range(replicates)])


def rehearse(seed: int, lenience: float = 0, bias: float = 0, seen: float = 1) -> pl.DataFrame:
    """The cells when a judge gives way to its like, but for `lenience` and a model's `bias`."""
    rng = np.random.default_rng(seed)
    truth, offsets = quality(rng), rng.normal(0, 0.5, JUDGES)
    same = {"task": "quality", "purpose": "live", "route": "panel", "judge_mode": "simulated"}

    def scored(name: str, error: np.ndarray) -> pl.DataFrame:
        facts = {k: pl.lit(v) for k, v in (same | {"judge": name, "rater": name}).items()}
        own = OUTPUTS.with_columns(score=opinion(rng, truth + error), row=IDS, own=False, **facts)
        return pl.concat([GRADINGS.to_frame(), own], how="diagonal_relaxed")

    panel = pl.concat(scored(f"judge {j}", offset) for j, offset in enumerate(offsets))
    new = scored("new", offsets[0] + lenience + bias * (MODEL == FAVOURITE))
    evidence = Evidence("the store", panel, tasks={"quality": TASK})
    trial = Trial(new.filter(rng.random(len(IDS)) < seen), evidence.reasons, "judge 0")
    return compare(evidence, {"quality": trial})["cells"]


def rates(replicates: int, **candidate: float) -> dict[str, float]:
    runs = [rehearse(seed, **candidate) for seed in range(replicates)]
    return {
        "blamed": np.mean([cells["caused"].any() for cells in runs]),
        "moved": np.mean([cells["moved"].sum() for cells in runs]),
        "chance": np.mean([cells["chance"].sum() for cells in runs]),
        "caught": np.mean([cells.filter(model=str(FAVOURITE))["differs"].item() for cells in runs]),
    }


def rows(scale: float = 1.0) -> list[tuple[str, str, str]]:
    n = max(1, round(100 * scale))
    equal, on_four = better(5 * n, 1), better(2 * n, 1, tasks=4)
    keener, blurred = (better(3 * n, 0.5, label_noise=sd) for sd in (0.7, 1))
    same, lenient, partial = rates(n), rates(n, lenience=1, seen=0.25), rates(n, bias=1)
    return [
        ("An equal candidate is called better", f"{equal:.1%}", "at most 5%"),
        ("The same, on any of four tasks", f"{on_four:.1%}", "at most 5%"),
        ("One with half the noise is called better", f"{keener:.1%}", "at least 80%"),
        ("The same, with labels as noisy as the old judge", f"{blurred:.1%}", "at least 80%"),
        ("An equal candidate is blamed for a band move", f"{same['blamed']:.0%}", "under 5%"),
        (
            "The same, 1 point more lenient and on a quarter of the work",
            f"{lenient['blamed']:.0%}",
            "under 5%",
        ),
        (
            "Bands that an equal candidate moves, and the number predicted by chance",
            f"{same['moved']:.2f}, {same['chance']:.2f}",
            "about equal",
        ),
        (
            "A bias of 1 point towards one model is named",
            f"{partial['caught']:.0%}",
            "nearly always",
        ),
    ]
