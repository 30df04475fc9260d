"""A task is a rubric and the scale that it is scored on."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from radar.params import Params

_NUMBER = r"(-?\d+(?:\.\d+)?)"
# {name}, or {{ name }} as other tools write it. Braces around anything else, such as a JSON
# example, are plain text, and so are those after a backslash.
_NAME = r"[^\W\d](?:[\w .-]*\w)?"
_PLACEHOLDER = re.compile(rf"(\\)?(?:\{{\{{ *({_NAME}) *\}}\}}|\{{({_NAME})\}})")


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


class Task(Params):
    """`bands` maps each band's name to its lowest score; the default is five equal parts."""

    scale: Annotated[Scale, BeforeValidator(Scale.parse)]
    rubric: str = ""
    #: The team's own judge prompt, with `{output}` and any of `{input}`, `{rubric}` or a column.
    prompt: str = ""
    bands: dict[str, float] | None = None
    #: Scores keep their values; leaders, bands and decisions turn round.
    lower_is_better: bool = False

    @property
    def identity(self) -> tuple[str, ...]:
        """What makes a version of the task. Without a prompt, it is the rubric and the scale."""
        own = (self.prompt.strip(),) if self.prompt.strip() else ()
        return self.rubric.strip(), str(self.scale), *own

    @property
    def gradable(self) -> bool:
        """Whether there is anything to tell a judge."""
        return bool(self.rubric.strip() or self.prompt.strip())

    @property
    def columns(self) -> list[str]:
        """The columns that its own prompt shows to the judge, as the prompt spells them."""
        names = (a or b for escaped, a, b in _PLACEHOLDER.findall(self.prompt) if not escaped)
        return [name for name in dict.fromkeys(names) if name != "rubric"]

    def fill(self, column: Callable[[str], str]) -> str:
        """Its own prompt, filled in one pass, so that braces in a column's text stay text."""

        def value(found: re.Match[str]) -> str:
            if found[1]:
                return found[0][1:]
            name = found[2] or found[3]
            return self.rubric.strip() if name == "rubric" else column(name)

        return _PLACEHOLDER.sub(value, self.prompt.strip())

    @model_validator(mode="after")
    def _prompt_shows_the_work(self) -> Self:
        shown = {name.lower() for name in self.columns}
        if self.prompt.strip() and "output" not in shown and not {"output_a", "output_b"} <= shown:
            raise ValueError(
                "the prompt must show the judge the work: put {output} where it belongs, or "
                "{output_a} and {output_b} for the pairwise route"
            )
        named = (a or b for escaped, a, b in _PLACEHOLDER.findall(self.prompt) if not escaped)
        if "rubric" in named and not self.rubric.strip():
            raise ValueError("the prompt has {rubric}, but the task has no `rubric`")
        return self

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
