"""The command line. It parses arguments and calls what a notebook would call.

Each command imports its job when it runs, so that `radar --help` is quick.
"""

import io
import signal
import sys
import traceback

import typer

from radar.cli import (
    bench,
    common,
    daily,
    evolve,
    explore,
    nightly,
    panel,
    people,
    replay,
    tables,
    watch,
    workspace,
)
from radar.errors import RadarError, explain_os_error

app = typer.Typer(
    help="Run LLM judges, keep what they said, and measure whether to believe them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (
    workspace,
    bench,
    explore,
    people,
    tables,
    panel,
    replay,
    watch,
    evolve,
    daily,
    nightly,
):
    app.add_typer(module.app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A scheduler's locale may be plain ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A scheduler's request to stop is met as Ctrl-C is, so that no child process is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="radar")
    except SystemExit as stop:
        if stop.code == 130:  # typer's code for Ctrl-C
            common.say(
                "\nradar: stopped. All that was stored is kept; run the command again to go on."
            )
        raise
    except RadarError as error:
        common.say(f"radar: {error}")
        sys.exit(2)
    except OSError as error:
        common.say(f"radar: {explain_os_error(error)}")
        sys.exit(2)
    except Exception:
        common.say(traceback.format_exc())  # which takes out any secret that it quotes
        sys.exit(1)
