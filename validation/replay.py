"""Shadow replay against planted truth: one of five judges is swapped, over 20 models."""

import numpy as np
import polars as pl

from radar.analysis.replay import Trial, compare, recommend
from radar.evidence import GRADINGS, Evidence
from validation.bench import TASK

MODELS, ITEMS, JUDGES, FAVOURITE = 20, 100, 5, 7


def rehearse(
    seed: int,
    *,
    lenience: float = 0,
    taste: float = 0,
    noise: float = 1,
    seen: float = 1,
    labels: int = 0,
    label_noise: float = 1,
) -> dict[str, pl.DataFrame]:
    """The last judge gives way to its like, but for `lenience`, `noise` and `taste` for a model.

    Scores are whole, from 1 to 10. The sd is 0.5 for models, 1 for items, 0.7 for outputs and 1 for
    a seated judge's verdict. The candidate has `seen` a share of the outputs, the labelled first.
    """
    rng, ids = np.random.default_rng(seed), np.arange(MODELS * ITEMS)
    model, item = np.divmod(ids, ITEMS)
    truth = 5.5 + rng.normal(0, 0.5, MODELS)[model] + rng.normal(0, 1, ITEMS)[item]
    truth += rng.normal(0, 0.7, len(ids))
    offsets, order = rng.normal(0, 0.5, JUDGES), rng.permutation(ids)
    outputs = pl.DataFrame({"output_id": ids, "model": model, "item": item, "cluster": item})
    same = {"task": "quality", "purpose": "live", "route": "panel", "own": False}
    outputs = outputs.with_columns(**{name: pl.lit(value) for name, value in same.items()})

    def scored(name: str, bias: np.ndarray, sd: float, mode: str = "simulated") -> pl.DataFrame:
        score = (truth + bias + rng.normal(0, sd, len(ids))).round().clip(1, 10)
        who = {"judge": pl.lit(name), "rater": pl.lit(name), "judge_mode": pl.lit(mode)}
        own = outputs.with_columns(score=score, row="output_id", **who)
        return pl.concat([GRADINGS.to_frame(), own], how="diagonal_relaxed")

    panel = [scored(f"judge {j}", offset, 1) for j, offset in enumerate(offsets)]
    new = scored("new", offsets[-1] + lenience + taste * (model == FAVOURITE), noise)
    people = scored("person", np.zeros(1), label_noise, "human")[order[:labels]]
    evidence = Evidence("the store", pl.concat([*panel, people]), tasks={"quality": TASK})
    trial = Trial(new[order[: round(seen * len(ids))]], evidence.reasons, f"judge {JUDGES - 1}")
    return compare(evidence, {"quality": trial})


def rates(replicates: int, **candidate: float) -> dict[str, float]:
    runs = [rehearse(seed, **candidate) for seed in range(replicates)]
    each = [run["cells"] for run in runs]
    return {
        "blamed": np.mean([cells["caused"].any() for cells in each]),
        "moved": np.mean([cells["moved"].sum() for cells in each]),
        "chance": np.mean([cells["chance"].sum() for cells in each]),
        "caught": np.mean([cells.filter(model=str(FAVOURITE))["differs"].item() for cells in each]),
        "better": np.mean([recommend(run["tasks"], run["cells"]) == "better" for run in runs]),
    }


def rows(scale: float = 1.0) -> list[tuple[str, str, str]]:
    n = max(1, round(200 * scale))
    same, lenient = rates(n, labels=200), rates(n, lenience=1, seen=0.25, labels=200)
    keener, partial = rates(n, noise=0.5, labels=200), rates(n, taste=1)
    lenient_one = "The same, 1 point more lenient and on a quarter of the work"
    return [
        ("An equal candidate is called better", f"{same['better']:.1%}", "at most 5%"),
        (lenient_one, f"{lenient['better']:.1%}", "at most 5%"),
        ("One with half the noise is called better", f"{keener['better']:.1%}", "at least 80%"),
        ("An equal candidate is blamed for a band move", f"{same['blamed']:.1%}", "under 5%"),
        (lenient_one, f"{lenient['blamed']:.1%}", "under 5%"),
        (
            "Bands that an equal candidate moves, and the number predicted by chance",
            f"{same['moved']:.2f}, {same['chance']:.2f}",
            "about equal",
        ),
        ("A taste of 1 point for one model is named", f"{partial['caught']:.1%}", "nearly always"),
    ]
