"""Reading the scenarios, and splitting them into those worked on and those held out."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from radar.errors import RadarError
from radar.evidence.columns import EXTRA
from radar.hashing import digest, draw
from radar.outcome import count, listing
from radar.read.files import read_table
from radar.read.names import plain

MAX_SCENARIOS = 10_000
HELD_OUT_SHARE = 0.5

_COLUMNS = ("item", "input", "reference", "cluster", "held_out")
_YES, _NO = ("true", "yes", "y", "x", "1", "1.0"), ("false", "no", "n", "0", "0.0")


def read(path: Path, worked: Collection[str]) -> tuple[pl.DataFrame, list[str]]:
    """The columns item, input, reference, cluster, hash, held_out and `extra:<name>`; and notes.

    A scenario whose hash is in `worked` has shaped a prompt, so it can confirm none.
    """
    given = _columns(path)
    hashes = [digest(text.split())[:16] for text in given["input"].str.normalize("NFC")]
    frame = given.with_columns(hash=pl.Series(hashes)).sort("item")
    frame = frame.with_columns(held_out=_held_out(path, frame)).unique(
        "hash", keep="first", maintain_order=True
    )
    notes = []
    if repeats := given.height - frame.height:
        notes.append(f"Left out {count(repeats, 'scenario')} whose input repeats another's.")
    frame = frame.with_columns(cluster=pl.coalesce("cluster", "item"))
    held = pl.col("held_out")
    if split := frame.filter(held.n_unique().over("cluster") > 1)["cluster"].to_list():
        raise RadarError(f"{path}: the cluster '{split[0]}' is partly held out. Keep it together.")
    seen = pl.col("hash").is_in(list(worked)).any().over("cluster")
    if spoiled := frame.filter(held & seen).height:
        notes.append(f"{count(spoiled, 'scenario')} cannot be held out: earlier rounds used them.")
    frame = frame.with_columns(held & ~seen)
    if frame["held_out"].all():
        raise RadarError(f"{path}: every scenario is held out, which leaves none to work on.")
    return frame, notes


def _columns(path: Path) -> pl.DataFrame:
    table = read_table(path)
    found = {plain(name): name for name in table.columns}
    for needed in ("item", "input"):
        if needed not in found:
            raise RadarError(
                f"{path} needs a column '{needed}'. It has {listing(found, 20) or 'none'}."
            )
    if not 0 < table.height <= MAX_SCENARIOS:
        raise RadarError(f"{path} has {table.height:,} scenarios; give 1 to {MAX_SCENARIOS:,}.")
    frame = table.with_columns(
        pl.col(found[name]).str.strip_chars().replace("", None).alias(name)
        if name in found
        else pl.lit(None, pl.String).alias(name)
        for name in _COLUMNS
    )
    extras = [name for name in table.columns if plain(name) not in _COLUMNS]
    frame = frame.select(*_COLUMNS, *(table[name].alias(EXTRA + name) for name in extras))
    if empty := (frame["item"].is_null() | frame["input"].is_null()).arg_true().to_list():
        raise RadarError(f"{path}: scenario {empty[0] + 1} needs both an item and an input.")
    distinct = frame.unique(["item", "input"], maintain_order=True)
    if twice := distinct.filter(pl.col("item").is_duplicated())["item"].to_list():
        raise RadarError(f"{path}: two scenarios are named '{twice[0]}'. Give each its own item.")
    return frame


def _held_out(path: Path, frame: pl.DataFrame) -> pl.Series:
    marks = frame["held_out"].str.to_lowercase()
    if marks.is_null().all():
        groups = frame["cluster"].fill_null(frame["hash"])
        return pl.Series([draw("held out", group) < HELD_OUT_SHARE for group in groups])
    if odd := marks.filter(~marks.is_in([*_YES, *_NO])).to_list():
        raise RadarError(f"{path}: held_out is true or false, not '{odd[0]}'.")
    return marks.is_in(_YES).fill_null(False)
