"""The commands of the daily radar."""

from typing import Annotated, Literal

import typer

import radar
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
    max_cost: common.MaxCost = None,
    date: common.Date = None,
    as_json: common.Json = False,
) -> None:
    """Fetch your sources, judge the best signals, and write the digest."""
    if rules and (llm or judge):
        raise RadarError("--rules asks no model, so it cannot go with --llm or --judge.")
    mode = "llm" if llm or judge else "rules" if rules else None
    options = {"mode": mode, "judge": judge, "budget": budget, "date": date}
    common.run("daily_radar", radar.run_daily, as_json=as_json, max_cost=max_cost, **options)


@app.command()
def label(
    signal: Annotated[str, typer.Argument(help="Its id in the digest, its link or its arXiv id.")],
    value: Annotated[str, typer.Option(metavar="L0…L4", help="What it was worth to you.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who says so.")],
    labeller: Annotated[
        Literal["human", "model"], typer.Option("--as", help="Whether that is a person.")
    ],
    date: common.Date = None,
) -> None:
    """Record a signal's value, to measure the judge by."""
    title = radar.label(signal, value, by, labeller, date=date)  # type: ignore[arg-type]
    common.say(f"Labelled {value.upper()} by {by} ({labeller}): {title}", result=True)


@app.command()
def selftest(
    llm: Annotated[
        bool, typer.Option("--llm", help="Also ask your daily judge nine questions, for flips.")
    ] = False,
) -> None:
    """Check radar's rules on this installation, offline. The exit code is the verdict."""
    result, lines = radar.run_selftest(llm), []
    for (rule,), checks in result.checks.group_by("rule", maintain_order=True):
        lines += [
            rule,
            *(f"  {'ok' if ok else 'FAILED':7} {name}" for _, name, ok in checks.rows()),
        ]
    if result.judge:
        lines.append(f"{result.judge}, asked three times")
        lines += [
            f"  {how:7} {text}: {', '.join(said)}" for text, how, said in result.probes.rows()
        ]
    common.say("\n".join([*lines, *result.tally.problems(), result.outcome.headline]), result=True)
    raise typer.Exit(result.outcome.exit_code)
