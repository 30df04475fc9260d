"""A task is a rubric and the scale that it is scored on."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from radar.params import Params

_NUMBER = r"(-?\d+(?:\.\d+)?)"


@dataclass(frozen=True)
class Scale:
    """The lowest and highest score. Pass/fail is 0 to 1 with `binary` set."""

    low: float
    high: float
    binary: bool = False

    @classmethod
    def parse(cls, value: object) -> "Scale":
        """Read `[1, 5]`, `"1-5"` or `"binary"`; anything else is a ValueError."""
        if isinstance(value, Scale):
            return value
        text = "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        if text.strip().lower() in ("binary", "pass/fail"):
            return cls(0, 1, binary=True)
        ends = re.fullmatch(rf"\s*{_NUMBER}\s*(?:-|–|\.\.|to)\s*{_NUMBER}\s*", text)
        if not ends or not -math.inf < float(ends[1]) < float(ends[2]) < math.inf:
            raise ValueError("a scale is its lowest and highest score, such as 1-5, or binary")
        return cls(float(ends[1]), float(ends[2]))

    def points(self, on_ten: float) -> float:
        """A threshold given in points of a 1-10 scale, on this one."""
        return on_ten * (self.high - self.low) / 9

    def __str__(self) -> str:
        return "pass/fail" if self.binary else f"{self.low:g} to {self.high:g}"


ScaleLike = Annotated[Scale, BeforeValidator(Scale.parse)]


class Task(Params):
    """`bands` maps each band's name to its lowest score; the default is five equal parts."""

    scale: ScaleLike
    rubric: str = ""
    bands: dict[str, float] | None = None
    #: Scores keep their values; leaders, bands and decisions turn round.
    lower_is_better: bool = False

    @model_validator(mode="after")
    def _bands_cover_the_scale(self) -> Self:
        cuts = sorted(self.bands.values()) if self.bands else [self.scale.low]
        if cuts[0] != self.scale.low or cuts[-1] > self.scale.high or len(set(cuts)) < len(cuts):
            raise ValueError(
                f"bands gives each band's lowest score: different numbers within {self.scale}, "
                f"starting at {self.scale.low:g}"
            )
        return self


class Tasks(Params):
    tasks: dict[str, Task] = Field(default_factory=dict)
