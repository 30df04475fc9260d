"""The commands of the daily radar."""

from typing import Annotated, Literal

import typer

from radar.cli import common
from radar.errors import RadarError

app = typer.Typer()


@app.command()
def daily(
    rules: Annotated[bool, typer.Option("--rules", help="Use the gates alone: no key.")] = False,
    llm: Annotated[bool, typer.Option("--llm", help="Have a model judge each signal.")] = False,
    judge: Annotated[
        str | None, typer.Option(metavar="NAME", help="An entry of models.yaml. Implies --llm.")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Signals to judge for the date.")
    ] = None,
    date: common.Date = None,
    as_json: common.Json = False,
) -> None:
    """Fetch your sources, judge the best signals, and write the digest."""
    if rules and (llm or judge):
        raise RadarError("--rules asks no model, so it cannot go with --llm or --judge.")
    mode = "llm" if llm or judge else "rules" if rules else None
    options = {"mode": mode, "judge": judge, "budget": budget, "date": date}
    common.run("daily_radar", "run_daily", as_json=as_json, **options)


@app.command()
def label(
    signal: Annotated[str, typer.Argument(help="Its id in the digest, its link or its arXiv id.")],
    value: Annotated[str, typer.Option(metavar="L0…L4", help="What it was worth to you.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who says so.")],
    labeller: Annotated[
        Literal["human", "model"], typer.Option("--as", help="Whether that is a person.")
    ],
) -> None:
    """Record a signal's value, to measure the judge by."""
    from radar.daily import feedback

    title = feedback.label(signal, value, by, labeller)
    common.say(f"Labelled {value.upper()} by {by} ({labeller}): {title}", result=True)


@app.command()
def selftest(
    llm: Annotated[
        bool, typer.Option("--llm", help="Also ask your daily judge nine questions, for flips.")
    ] = False,
) -> None:
    """Check radar's rules on this installation, offline. The exit code is the verdict."""
    from radar.daily.judge import choose
    from radar.jobs.publish import parameters
    from radar.outcome import worst_exit
    from radar.selftest import RULES, check
    from radar.selftest.probe import probe
    from radar.workspace import Workspace

    home = Workspace()
    model = choose(home, parameters(home, "daily_radar", {}).get("judge")) if llm else None
    results, codes = [], []
    for rule in RULES:
        common.say(rule, result=True)
        for done in check(rule):
            common.say(f"  {'ok' if done.passed else 'FAILED':7} {done.name}", result=True)
            results.append(done.passed)
    if model:
        probed = probe(home, model)
        common.say("\n  ".join([f"{model.name}, asked three times", *probed.lines()]), result=True)
        codes.append(probed.tally.exit_code)
    common.say(f"{results.count(True)} passed, {results.count(False)} failed", result=True)
    raise typer.Exit(worst_exit([*codes, int(not all(results))]))
