"""`sources.yaml` and `profile.yaml`."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from radar.params import Params

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Phrases = Annotated[
    list[Text], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class Source(Params):
    name: Text
    kind: Literal["feed", "github_releases", "hf_papers", "leaderboard", "inbox"]
    url: Text
    max_age_days: int | None = Field(None, ge=0)
    full_text: bool = False
    timeout: float = Field(30, gt=0)

    @property
    def remote(self) -> bool:
        return self.url.lower().startswith(("http://", "https://"))


class Sources(Params):
    sources: list[Source] = Field(min_length=1)

    @model_validator(mode="after")
    def _one_entry_a_name(self) -> Self:
        for name, times in Counter(source.name for source in self.sources).items():
            if times > 1:
                raise ValueError(f"{times} sources are named '{name}'; give each its own name")
        return self


class Limits(Params):
    """What the reader can spend on trying something. None is no limit."""

    gpu_memory_gb: float | None = Field(None, ge=0)
    gpus: float | None = Field(None, ge=0)
    hours: float | None = Field(None, ge=0)
    usd: float | None = Field(None, ge=0)


class Profile(Params):
    interests: Phrases = Field(min_length=1)
    keywords: Phrases = Field(default_factory=list)
    exclude: Phrases = Field(default_factory=list)
    limits: Limits = Limits()
