"""The command line. It parses arguments and calls what a notebook would call.

A command's options are the arguments of its Python function, with that function's types and
defaults. Only the command that is run imports its function, so that `radar --help` is quick.
"""

import inspect
import io
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

import radar
from radar.cli.commands import COMMANDS, OPTIONS, READING, Job, say
from radar.errors import RadarError, explain_os_error


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A scheduler's locale may be plain ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Treat a scheduler's request to stop as Ctrl-C, so that no child process is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        build([word for word in sys.argv[1:] if not word.startswith("-")])(prog_name="radar")
    except SystemExit as stop:
        if stop.code == 130:  # typer's code for Ctrl-C
            say("\nradar: stopped. All that was stored is kept; run the command again to go on.")
        raise
    except (RadarError, OSError) as error:
        say(f"radar: {explain_os_error(error) if isinstance(error, OSError) else error}")
        sys.exit(2)
    except Exception:
        say(traceback.format_exc())  # Unlike Python's own traceback, this masks secrets.
        sys.exit(1)


def build(words: Sequence[str]) -> typer.Typer:
    """The application. The command that `words` begin with has its options; the rest only help."""
    app = typer.Typer(
        help="Run LLM judges, keep what they said, and measure whether to believe them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    panel = typer.Typer(help="Show or change the panel of judges.", no_args_is_help=True)
    app.add_typer(panel, name="panel")
    for name, (job, run, text) in COMMANDS.items():
        path = name.split()
        chosen = list(words[: len(path)]) == path
        callback = _callback(path[0], getattr(radar, job), run) if chosen else lambda: None
        (panel if path[0] == "panel" else app).command(path[-1], help=text)(callback)
    return app


def _callback(command: str, job: Job, run: Callable[..., None]) -> Callable[..., None]:
    """A function whose signature tells typer the options, and which runs the command."""
    arguments = {**inspect.signature(job).parameters, **inspect.signature(run).parameters}
    described = {name: OPTIONS.get(f"{command}.{name}", OPTIONS.get(name)) for name in arguments}
    options = {name: text for name, text in described.items() if text}

    def callback(**typed: Any) -> None:
        # An option that was left out is not passed, so the parameter file's value still counts.
        given = {
            name: _converted(arguments[name], options[name][0].split()[0], value)
            for name, value in typed.items()
            if value is not None and (value or name not in READING)
        }
        run(job, **given)

    parameters = [_for_typer(arguments[name], *text) for name, text in options.items()]
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return callback


def _for_typer(argument: inspect.Parameter, usage: str, text: str) -> inspect.Parameter:
    """Typer only collects text and flags. `_converted` then gives them the argument's type."""
    required = argument.default is argument.empty
    if argument.default and not required and argument.default is not True:
        text = f"{text} Default: {argument.default}"
    kind: Any = list[str] if usage.endswith("...") else str
    if usage.startswith("--"):
        flag, _, value = usage.removesuffix("...").partition(" ")
        text += " Can be repeated." if usage.endswith("...") else ""
        heading = "Reading the table" if argument.name in READING else None
        info = typer.Option(flag, metavar=value or None, help=text, rich_help_panel=heading)
        kind = kind if value else bool
    else:
        info = typer.Argument(metavar=usage.removesuffix("..."), help=text)
    return argument.replace(
        kind=argument.KEYWORD_ONLY,
        default=argument.empty if required else None,
        annotation=Annotated[kind | None, info],
    )


def _converted(argument: inspect.Parameter, flag: str, value: Any) -> Any:
    from radar.params import converted

    if flag == "--scale" and len(value) == 1:
        (value,) = value
    elif flag in ("--column", "--set", "--winner"):
        for pair in value:
            if "=" not in pair:
                raise RadarError(f"{flag} takes NAME=VALUE, not '{pair}'.")
        split = str.rsplit if flag == "--winner" else str.split  # A winner may be spelled A=B.
        value = dict(split(pair, "=", 1) for pair in value)
    return converted(flag, value, argument.annotation)
