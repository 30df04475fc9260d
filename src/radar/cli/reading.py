"""The options that say how to read a table, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from radar.errors import RadarError

Command = Callable[..., None]


def _option(kind: Any, flag: str, metavar: str | None, text: str) -> Any:
    option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading the table")
    return Annotated[kind | None, option]


# By the names of their arguments in Python.
OPTIONS = {
    "columns": _option(
        list[str], "--column", "item=question_id", "Which of the file's columns is which."
    ),
    "values": _option(
        list[str], "--set", "judge=NAME", "A value for a column the file lacks, or JUDGE=human."
    ),
    "wide": _option(str, "--wide", "judges|tasks", "What the score columns stand for."),
    "scale": _option(
        list[str],
        "--scale",
        "[JUDGE=]1-5|binary",
        "The task's scale (default: tasks.yaml, else the data), or one judge's own.",
    ),
    "encoding": _option(str, "--encoding", "cp1252", "Of a text file that is not UTF-8."),
    "winners": _option(list[str], "--winner", "model_1=a", "Another spelling of a winner."),
    "lower_is_better": _option(bool, "--lower-is-better", None, "As for toxicity or errors."),
    "same_items": _option(
        bool, "--same-items", None, "Pair items by id, even where their inputs differ."
    ),
    "where": _option(str, "--where", "SQL", "Keep only such rows: \"category = 'math'\"."),
    "since": _option(str, "--since", "YYYY-MM-DD", "Keep only rows of this date or later."),
}
_PAIRS = {"columns": "--column", "values": "--set", "winners": "--winner"}


def reads(*names: str) -> Callable[[Command], Command]:
    """Give a command these options, by default all. It gets those that were used as `**reading`."""
    chosen = {name: OPTIONS[name] for name in names or OPTIONS}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**given: Any) -> None:
            used = {name: value for name in chosen if (value := given.pop(name))}
            command(**given, **{name: _parsed(name, value) for name, value in used.items()})

        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in chosen.items()
        ]
        call.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        call.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return call

    return decorate


def _parsed(name: str, value: Any) -> Any:
    if name == "scale" and len(value) == 1:
        return value[0]
    if name not in _PAIRS:
        return value
    for pair in value:
        if "=" not in pair:
            raise RadarError(f"{_PAIRS[name]} takes NAME=VALUE, not '{pair}'.")
    # A winner may be spelled A=B.
    return dict(pair.rsplit("=", 1) if name == "winners" else pair.split("=", 1) for pair in value)
