"""The A/B gate and the held-out looks, on simulated scores whose true gain is known.

Three judges of unequal strictness score 100 scenarios. Unless a row says otherwise the sd is 1 for
scenarios, 0.7 for outputs and 1 for a verdict's noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from radar.ab.arms import Arms
from radar.ab.comparison import Gate
from radar.ab.gate import confirm, decide, gate_alone
from radar.bench.intervals import Floats

SCENARIOS = 100
STRICTNESS = np.array([-1.0, 0.0, 1.0])
GAINS = (0.5, 1, 1.5)


@dataclass
class World:
    """One set of scenarios."""

    rng: np.random.Generator
    scenario_sd: float = 1.0
    output_sd: float = 0.7

    def __post_init__(self) -> None:
        self.level = self.rng.normal(5.5, self.scenario_sd, SCENARIOS)

    def graded(self, gain: float | Floats = 0.0) -> Floats:
        outputs = self.level + gain + self.rng.normal(0, self.output_sd, SCENARIOS)
        return outputs[:, None] + STRICTNESS + self.rng.normal(0, 1, (SCENARIOS, 3))


def arms(a: Floats, b: Floats, cluster_size: int = 1, *, binary: bool = False) -> Arms:
    """NaN is U."""
    score = np.stack([a, b])
    return Arms(score, np.isnan(score) * 1.0, np.arange(len(a)) // cluster_size, binary)


def no_gain(world: World) -> Arms:
    return arms(world.graded(), world.graded())


def worst_outputs_u(world: World) -> Arms:
    a, b = world.graded(), world.graded()
    a[world.rng.random(SCENARIOS) < 0.02] = np.nan
    b[b.mean(axis=1).argsort()[:30]] = np.nan
    return arms(a, b)


def worst_verdicts_u(world: World) -> Arms:
    b = world.graded()
    return arms(world.graded(), np.where(b < np.quantile(b, 0.3, axis=0), np.nan, b))


def strict_judge_u(world: World) -> Arms:
    b = world.graded()
    b[world.rng.random(SCENARIOS) < 0.8, 0] = np.nan
    return arms(world.graded(), b)


def gain_with_random_u(world: World) -> Arms:
    a, b = world.graded(), world.graded(0.5)
    for arm in (a, b):
        arm[world.rng.random(arm.shape) < 0.05] = np.nan
    return arms(a, b)


def clustered(world: World) -> Arms:
    a, b = (world.graded(world.rng.normal(0, 1, 10).repeat(10)) for _ in range(2))
    return arms(a, b, cluster_size=10)


def pass_fail(world: World) -> Arms:
    a, b = ((world.graded()[:25, :1] > 3) * 1.0 for _ in range(2))
    return arms(a, b, binary=True)


def split_traffic(world: World) -> Arms:
    """Each scenario meets one arm and one judge; the candidate mostly has the lenient one."""
    score = np.full((2, 2 * SCENARIOS, 3), np.nan)
    for arm, shares in enumerate(([0.9, 0, 0.1], [0.1, 0, 0.9])):
        rows, judges = np.arange(SCENARIOS), world.rng.choice(3, SCENARIOS, p=shares)
        score[arm, rows + arm * SCENARIOS, judges] = World(world.rng).graded()[rows, judges]
    return Arms(score, score * 0, np.arange(2 * SCENARIOS))


NULLS: dict[str, Callable[[World], Arms]] = {
    "every verdict scored": no_gain,
    "the candidate's worst 30% of outputs U": worst_outputs_u,
    "each judge's worst 30% of verdicts on the candidate U": worst_verdicts_u,
    "the strictest judge U on 80% of the candidate": strict_judge_u,
    "10 clusters of 10": clustered,
    "pass/fail, 25 scenarios, one judge": pass_fail,
    "separate scenarios, the candidate mostly with the lenient judge": split_traffic,
}


def tests_deployed(replicates: int, case: Callable[[World], Arms], gate: Gate) -> float:
    rng = np.random.default_rng(1)
    decisions = [decide([case(World(rng))], gate).decision for _ in range(replicates)]
    return decisions.count("deploy") / replicates


def loops_deployed(replicates: int, gain: float = 0, gate: Gate = "welch", **sds: float) -> float:
    """The share of 20-round loops that deploy round 10's prompt or, with no `gain`, any prompt.

    As in the real loop, both arms are run afresh in each round and each look.
    """
    rng, deployed = np.random.default_rng(2), 0
    for _ in range(replicates):
        working, held_out = World(rng, **sds), World(rng, **sds)
        looks = 0
        for number in range(1, 11 if gain else 21):
            true = gain * (number == 10)
            if decide([arms(working.graded(), working.graded(true))], gate).decision != "deploy":
                continue
            looks += 1
            look = confirm([arms(held_out.graded(), held_out.graded(true))], looks)
            if look.decision == "deploy":
                deployed += true == gain
                break
    return deployed / replicates


@dataclass(frozen=True)
class Labelled:
    """200 scenarios, 100 of whose 400 outputs have a label with this `noise` (sd)."""

    gain: float
    noise: float
    paired: bool = True
    binary: bool = False
    labels: int = 100

    def draw(self, rng: np.random.Generator, *, real: bool) -> Arms:
        """The judges see the gain; people see it only if it is `real`."""
        n, arm = 2 * SCENARIOS, np.array([[0], [1]])
        quality = rng.normal(0, 1, n) + rng.normal(0, 0.7, (2, n))
        score = (quality + self.gain * arm)[:, :, None] + STRICTNESS + rng.normal(0, 1, (2, n, 3))
        people = quality + real * self.gain * arm + rng.normal(0, self.noise, (2, n))
        if self.binary:
            score, people = (score > 0) * 1.0, (people > 0) * 1.0
        people[0, self.labels // 2 :] = np.nan
        people[1, (np.arange(n) if self.paired else rng.permutation(n))[self.labels // 2 :]] = (
            np.nan
        )
        return replace(arms(*score, binary=self.binary), labels=people)

    def rates(self, replicates: int) -> tuple[float, float, float]:
        """False wins deployed; real wins kept; and intervals that cover a true difference of 0."""
        rng = np.random.default_rng(3)
        false = [decide([self.draw(rng, real=False)]) for _ in range(replicates)]
        real = [decide([self.draw(rng, real=True)]) for _ in range(replicates)]
        won = [found for found in real if gate_alone(found.main)[0] == "deploy"]
        people = [found.main.figures()["people"] for found in false]
        return (
            sum(found.decision == "deploy" for found in false) / replicates,
            sum(found.decision == "deploy" for found in won) / max(len(won), 1),
            sum(seen["low"] <= 0 <= seen["high"] for seen in people) / replicates,
        )


def compared(world: World, *, both_orders: bool) -> Arms:
    """Equal arms head to head, before judges who give 65% of wins to the one shown second."""
    edge = world.rng.normal(0, 1, (SCENARIOS, 1, 1))
    shifts = np.array([0.55, -0.55] if both_orders else [0.55])
    share = (edge + shifts + world.rng.normal(0, 1, (SCENARIOS, 3, len(shifts))) > 0).mean(axis=2)
    found = arms(1 - share, share, binary=True)
    return replace(found, head_to_head=True, position_gap=0 if both_orders else 1)


def rows(scale: float = 1.0) -> list[tuple[str, str, str]]:
    tests, loops = max(int(2000 * scale), 1), max(int(1500 * scale), 1)
    found = []
    for name, case in NULLS.items():
        welch = tests_deployed(tests, case, "welch")
        paired = tests_deployed(tests, case, "paired")
        what = f"No gain, Welch / paired gate: {name}"
        found.append((what, f"{welch:.1%} / {paired:.1%}", "at most 5%"))
    power = tests_deployed(tests, gain_with_random_u, "welch")
    what = "A gain of 0.5, with 5% of verdicts U at random"
    found.append((what, f"{power:.1%}", "–"))
    for what, share, target in (
        ("no gain", loops_deployed(loops), "at most 2%"),
        (
            "no gain, scenario sd 0.5, output sd 1",
            loops_deployed(loops, scenario_sd=0.5, output_sd=1),
            "at most 2%",
        ),
        ("no gain, paired gate", loops_deployed(loops, gate="paired"), "at most 2%"),
        ("a gain of 0.5 in round 10", loops_deployed(loops, 0.5), "about 80%"),
    ):
        found.append((f"20-round loops: {what}", f"{share:.1%}", target))
    for orders, both in (("both orders", True), ("the candidate always second", False)):
        share = tests_deployed(tests, partial(compared, both_orders=both), "paired")
        found.append((f"No gain, head to head: {orders}", f"{share:.1%}", "at most 5%"))
    for binary, paired, noise, gain in product((False, True), (True, False), (0.5, 1), GAINS):
        rates = Labelled(gain, noise, paired, binary).rates(max(tests // 4, 1))
        what = (
            f"100 {'paired' if paired else 'unpaired'} {'pass/fail' if binary else 'score'} labels "
            f"of noise {noise:g}, judges' gain {gain:g}: false wins / real wins kept / coverage"
        )
        found.append((what, " / ".join(f"{rate:.1%}" for rate in rates), "5% / – / 95%"))
    return found
