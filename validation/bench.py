"""The bench's estimators against planted truth."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from radar.evidence import GRADINGS, Evidence
from radar.tasks import Scale, Task

TASK = Task(scale=Scale(1, 10))


@dataclass(frozen=True)
class World:
    """Simulated verdicts, and the truth behind them by judge and by model."""

    gradings: pl.DataFrame
    offsets: dict[str, float]
    scores: dict[str, float]

    @property
    def evidence(self) -> Evidence:
        return Evidence("a simulation", self.gradings, tasks={"quality": TASK})


def world(
    seed: int,
    items: int = 400,
    *,
    judges: int = 5,
    models: int = 8,
    panel: float = 1.0,
    bridges: float = 0.0,
    skew: str | None = None,
    own: float = 0.0,
    lab: float = 0.0,
    slopes: float = 0.0,
    noises: float = 0.0,
    centre: float = 5.5,
    spread: float = 0.5,
    cluster: int = 1,
) -> World:
    """Whole scores from 1 to 10. Judge `m0` is model `m0`; further models are the judges' siblings.

    A share `panel` of the items goes to every judge but the model's own. The rest go to one drawn
    judge, and `bridges` of those to a second. With `skew` the first judges mostly get the weak
    "outputs", "models" or "items". `own` and `lab` are preferences. Judges' slopes run from
    1 - `slopes` to 1 + `slopes`, and their noise likewise. Models have sd `spread`, and items come
    in clusters of about `cluster`.
    """
    rng = np.random.default_rng(seed)
    offset = rng.normal(0, 0.5, judges)
    offset -= offset.mean()
    strength = rng.normal(0, spread, models)
    strength -= strength.mean()
    slope = 1 + slopes * rng.permutation(np.linspace(-1, 1, judges))
    noise = 1 + noises * rng.permutation(np.linspace(-1, 1, judges))
    group = np.arange(items)
    if cluster > 1:
        group = rng.choice(items // cluster, items, p=rng.dirichlet([3] * (items // cluster)))
    ease = rng.normal(0, 1, items)[group]
    quality = strength + ease[:, None] + rng.normal(0, 0.7, (items, models))

    j, m, place = np.arange(judges), np.arange(models)[:, None], np.linspace(-1, 1, judges)
    is_own, sibling = m == j, (m % judges == j) & (m != j)
    odds = 1.5 * ease[:, None] * place * (skew == "items")
    order = np.argsort(-(odds + rng.gumbel(size=(items, judges))), axis=1).argsort(axis=1)
    drawn = order < 1 + (rng.random((items, 1)) < bridges)
    graded = np.where(rng.random((items, 1, 1)) < panel, ~is_own, drawn[:, None, :])
    if skew in ("outputs", "models"):
        level = quality if skew == "outputs" else np.broadcast_to(strength, quality.shape)
        keep = 1 / (1 + np.exp(-1.5 * (level / level.std())[..., None] * place))
        graded &= rng.random(graded.shape) < keep

    i, m, j = np.nonzero(graded)
    liking = own * is_own[m, j] + lab * sibling[m, j]
    score = centre + slope[j] * quality[i, m] + offset[j] + liking + rng.normal(0, noise[j])

    # The truth is on the scale as the judges use it, where the ends cut scores off.
    mean = _on_scale(
        centre + offset + slope * strength[:, None], np.sqrt(noise**2 + 1.49 * slope**2)
    )

    def name(prefix: str, codes: np.ndarray) -> pl.Series:
        return pl.Series([f"{prefix}{n}" for n in range(codes.max() + 1)]).gather(codes)

    gradings = pl.DataFrame(
        {
            "row": np.arange(len(i)),
            "item": name("i", i),
            "cluster": name("i", group[i]),
            "model": name("m", m),
            "model_lab": name("lab", m % judges),
            "output_id": i * models + m,
            "judge": name("m", j),
            "judge_lab": name("lab", j),
            "own": is_own[m, j],
            "score": score.round().clip(1, 10),
        }
    )
    fixed = {"task": "quality", "judge_version": "1", "judge_mode": "simulated"}
    fixed |= {"purpose": "live", "route": "imported", "date": None, "u_reason": None}
    gradings = gradings.with_columns(rater="judge", **{k: pl.lit(v) for k, v in fixed.items()})
    return World(
        gradings.select(GRADINGS.names()).cast(GRADINGS),
        {f"m{n}": value for n, value in enumerate(mean.mean(axis=0) - mean.mean())},
        {f"m{n}": value for n, value in enumerate(mean.mean(axis=1))},
    )


def _on_scale(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The mean of a normal score once it is rounded and held to 1 to 10."""
    return 1 + sum(special.ndtr((mean - cut) / sd) for cut in np.arange(1.5, 10))
