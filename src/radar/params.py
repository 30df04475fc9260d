"""Reading parameter files and checking arguments, with errors that say where and what to fix."""

import datetime as dt
import functools
import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ParamSpec, Self, TypeVar, get_args, get_type_hints

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from radar.errors import RadarError, nearest

MAX_FILE_BYTES = 1_000_000

P = ParamSpec("P")
R = TypeVar("R")


class Params(BaseModel):
    """A block of a parameter file. Unknown keys are errors; a key left empty takes its default."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {nearest(str(key), cls.model_fields)}")
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate(read_yaml(path))
        except ValidationError as error:
            raise RadarError(_explain(str(path), error)) from None


def _unique_names(entries: list[Any]) -> list[Any]:
    for name, times in Counter(entry.name for entry in entries).items():
        if times > 1:
            raise ValueError(f"{times} entries are named '{name}'; give each its own name")
    return entries


def _not_far_ahead(date: dt.date) -> dt.date:
    if date.year > dt.date.today().year + 5:
        raise ValueError("it is over five years ahead, and a stored date cannot be taken back")
    return date


UniqueNames = AfterValidator(_unique_names)
RunDate = Annotated[dt.date, AfterValidator(_not_far_ahead)]


class _Loader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, which would lose the first without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key '{key.value}' appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise RadarError(f"{path} is over 1 MB, the limit for such a file.")


def read_text(path: Path) -> str:
    """A small file that someone typed, such as a prompt or a rubric."""
    _check_size(path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text or "\N{REPLACEMENT CHARACTER}" in text:
        raise RadarError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_yaml(path: Path) -> dict[str, Any]:
    """The keys of a YAML file; none for a file that holds only comments."""
    if not path.is_file():
        raise RadarError(f"{path} is missing. Run radar in a workspace; `radar init .` makes one.")
    _check_size(path)
    try:
        with path.open("rb") as stream:
            data = yaml.load(stream, _Loader)
    except yaml.reader.ReaderError:
        raise RadarError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise RadarError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(data, dict | None):
        raise RadarError(f"{path} must hold `key: value` lines, not a {type(data).__name__}.")
    return data or {}


def converted(name: str, value: object, annotation: Any) -> Any:
    """`value` as the annotated type, or else an error that gives its `name`."""
    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    try:
        # Inside a tuple, the config also applies to a dataclass or model, which has its own.
        return TypeAdapter(tuple[annotation], config=config).validate_python((value,))[0]
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise RadarError(f"{name} cannot be {value!r:.80}: {problem}") from None


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Convert arguments to their annotated types: papermill passes dates and "false" as text."""
    signature = _with_named_options(inspect.signature(function, eval_str=True))

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            bound.arguments[name] = converted(name, value, signature.parameters[name].annotation)
        return function(*bound.args, **bound.kwargs)

    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def _with_named_options(signature: inspect.Signature) -> inspect.Signature:
    """`**reading: Unpack[Reading]` as named arguments: `help` lists them, and a typo fails."""
    named = []
    for given in signature.parameters.values():
        if given.kind is not given.VAR_KEYWORD:
            named.append(given)
            continue
        (options,) = get_args(given.annotation)
        named += [
            inspect.Parameter(name, given.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in get_type_hints(options).items()
        ]
    return signature.replace(parameters=named)


def _explain(source: str, error: ValidationError) -> str:
    lines = []
    for problem in error.errors()[:5]:
        place = ", ".join(f"entry {p + 1}" if isinstance(p, int) else p for p in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            message = "this key is required"
        lines.append(": ".join(filter(None, [source, place, message])))
    return "\n".join(lines)
