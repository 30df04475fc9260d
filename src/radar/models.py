"""The entries of `models.yaml`: judges, targets, generators, and the labs of graded models."""

import os
import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from radar.errors import RadarError
from radar.params import Params, UniqueNames

OPENAI_URL = "https://api.openai.com/v1"


class Price(Params):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, tokens_in: float, tokens_out: float) -> float:
        return (tokens_in * self.input + tokens_out * self.output) / 1e6


class Model(Params):
    """One model at one OpenAI-compatible address. With `simulated`, no network is used."""

    name: str = Field(min_length=1)
    model: str | None = None
    lab: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: int = Field(16, ge=1, le=1024)
    timeout: float = Field(60, gt=0)
    retries: int = Field(2, ge=0, le=20)
    price: Price | None = None
    request: dict[str, Any] = Field(default_factory=dict)
    simulated: dict[str, Any] | None = None

    @field_validator("base_url")
    @classmethod
    def _http_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("give a full address, such as http://127.0.0.1:8080/v1")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError("give the name of an environment variable, never the key itself")
        return name

    @field_validator("request")
    @classmethod
    def _leaves_the_call_alone(cls, request: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted({"model", "messages", "stream"} & request.keys()):
            raise ValueError(f"radar sets '{taken[0]}' itself; remove it")
        return request

    @property
    def id(self) -> str:
        """What the provider calls it."""
        return self.model or self.name

    @property
    def mode(self) -> str:
        """The `judge_mode` of its verdicts."""
        return "llm" if self.simulated is None else "simulated"

    @property
    def identity(self) -> tuple[object, ...]:
        """The settings that shape its replies, for a version's hash."""
        return self.mode, self.id, self.request

    def key(self) -> str | None:
        """Its own API key; None if it needs none. A key that is needed and missing is an error."""
        variable = self.api_key_env or (None if self.base_url else "OPENAI_API_KEY")
        if variable is None or self.simulated is not None:
            return None
        key = os.environ.get(variable, "").strip()
        if not key and len(variable) > 20 and not variable.isupper():
            raise RadarError(
                f"No API key for '{self.name}'. Its api_key_env must name a variable that is set, "
                "and looks like a key itself."
            )
        if not key:
            raise RadarError(f"No API key for '{self.name}': set {variable} in the environment.")
        if not (key.isascii() and key.isprintable()):
            raise RadarError(f"{variable} holds a character that no API key has. Copy it again.")
        return key


class Models(Params):
    models: Annotated[list[Model], UniqueNames] = Field(default_factory=list)
