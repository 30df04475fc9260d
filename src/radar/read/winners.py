"""Who won a comparison: a side, a tie, a model's name, or the probability that `a` wins."""

from collections.abc import Mapping

import polars as pl

from radar.errors import RadarError
from radar.read import cells
from radar.read.records import as_text

_SHARES = {"a": 1.0, "b": 0.0, "tie": 0.5, "u": None}
_SIDES = {"a": 1.0, "model_a": 1.0, "b": 0.0, "model_b": 0.0}
_WORDS = (
    _SIDES
    | dict.fromkeys(("tie", "draw", "equal", "tie_(bothbad)"), 0.5)
    | dict.fromkeys(cells.NO_ANSWER)
)
_TRUTHS = dict.fromkeys(("true", "yes", "1"), "true") | dict.fromkeys(("false", "no", "0"), "false")
_SHARE = pl.col("share_a")


def check(spellings: Mapping[str, str]) -> None:
    for spelling, meaning in spellings.items():
        if meaning.lower() not in (*_SHARES, "name"):
            raise RadarError(
                f"--winner {spelling}={meaning}: a spelling stands for a, b, tie or U, or for "
                "`name` where it is the name of the model that won."
            )


def read(rows: pl.DataFrame, spellings: Mapping[str, str]) -> pl.DataFrame:
    """Give comparisons their `winner`, `share_a` and `ordered`."""
    stated = cells.numbers(rows["share_a"])
    if (odd := (rows["share_a"].is_not_null() & ~stated.is_between(0, 1).fill_null(False))).any():
        text = as_text(rows["share_a"])
        for cell in text.filter(odd & ~text.str.to_lowercase().is_in(cells.NO_ANSWER)).head(1):
            raise cells.refusal(text, cell, "A share of the win lies between 0 and 1.")
    given = {_key(spelling): meaning.lower() for spelling, meaning in spellings.items()}
    told = _shares(rows, given, has_share=stated.is_not_null())
    if (clash := (told - 0.5).sign() != (stated - 0.5).sign()).any():
        raise RadarError(
            f"winner and share_a disagree in data row {clash.arg_true()[0] + 1:,}. Mend one, or "
            "leave it empty."
        )
    side = (_SHARE - 0.5).sign().cast(pl.Int8).replace_strict({1: "a", -1: "b", 0: "tie"})
    ordered = cells.choice(as_text(rows["ordered"]), _TRUTHS, "true or false")
    rows = rows.with_columns(share_a=stated.fill_null(told), ordered=ordered.ne_missing("false"))
    return rows.with_columns(winner=side)


def _key(cell: str) -> str:
    return cells.word(cell).removesuffix(".0")


def _shares(rows: pl.DataFrame, given: Mapping[str, str], has_share: pl.Series) -> pl.Series:
    winner = rows["winner"]
    if winner.dtype.is_float() and not given and _are_probabilities(winner):
        return cells.numbers(winner)
    winner = as_text(winner)
    distinct = winner.drop_nulls().unique(maintain_order=True)
    meanings = _WORDS | {key: _SHARES[m] for key, m in given.items() if m != "name"}
    # Winners are all names or all places: saying so of one says it of the others.
    names_first = "name" in given.values()
    spelled = {cell: meanings[_key(cell)] for cell in distinct if _key(cell) in meanings}
    by_word = winner.replace_strict(spelled, default=None, return_dtype=pl.Float64)

    cell, a, b = (pl.lit(c).str.to_lowercase() for c in (winner, rows["model_a"], rows["model_b"]))
    by_name = pl.select(
        pl.when(a != b).then(pl.when(cell == a).then(1.0).when(cell == b).then(0.0))
    )
    named = by_name.to_series()
    exact = (winner == rows["model_a"]) | (winner == rows["model_b"])
    for crossed in winner.filter(exact & (named != by_word) & ~has_share).unique().sort():
        if not names_first and given.keys().isdisjoint((_key(crossed), *_SIDES)):
            place = {share: side for side, share in _SHARES.items()}[spelled[crossed]]
            raise cells.refusal(
                winner,
                crossed,
                f"That is both a model's name and a place in the order shown. Pass --winner "
                f"'{crossed}=name' if it names the model, or --winner '{crossed}={place}' if not.",
            )
    shares = named.fill_null(by_word) if names_first else by_word.fill_null(named)
    known = winner.is_in(list(spelled))
    shares = shares.set(known & by_word.is_null(), None)
    unread = winner.filter(~known & named.is_null()).drop_nulls()
    numbers = cells.numbers(unread)
    if len(unread) and (
        numbers.has_nulls() or any(map(str.isdigit, given)) or not _are_probabilities(numbers)
    ):
        odd = unread.filter(~numbers.is_between(0, 1).fill_null(False)).append(unread)[0]
        advice = (
            "Use a, b, tie, a model's name or the probability that a wins, or say what each "
            f"spelling means: --winner '{odd:.60}=a' (or =b, =tie, =U)."
        )
        raise cells.refusal(winner, odd, advice)
    return shares.fill_null(cells.numbers(winner).set(known, None)) if len(unread) else shares


def _are_probabilities(numbers: pl.Series) -> bool:
    """0 and 1 alone could as well number the sides, either way round."""
    return numbers.is_between(0, 1).all() and numbers.is_between(0, 1, "none").any()
