"""Tables read into rows that know their task and output, for `read`, `import` and `grade`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from radar.evidence import LABEL
from radar.evidence.assembly import SIDES
from radar.evidence.columns import EXTRA, TEXT_FIELDS, plain_id, spellings
from radar.models import Model
from radar.outcome import count, listing
from radar.read import identity, loading, names, verdicts
from radar.read.loading import Loaded
from radar.read.questions import reused_ids
from radar.read.scales import Rubric, Scales

_NAMES = {"task": ["task"], "judge": ["judge"], "model": ["model", "model_a", "model_b"]}
# What radar's own exports and sheets say of a row's past. These are no columns of the user's.
_BOOKKEEPING = {"origin": f"{EXTRA}file_hash", "input_key": f"{EXTRA}input_key"}


@dataclass(frozen=True)
class Gathered:
    """The rows of several tables by kind, each with the index of its table as its `source`."""

    tables: Sequence[Loaded]
    rows: Mapping[str, pl.DataFrame]
    notes: Sequence[str]
    rubrics: Sequence[Rubric] = ()

    @property
    def name(self) -> str:
        return listing((table.name for table in self.tables), 3)


def gather(loaded: Sequence[Loaded], known: Mapping[str, Sequence[str]]) -> Gathered:
    """Put tables together, spelling each task, judge and model once, and as `known` if it is."""
    once = {table.path.resolve() if table.path else n: table for n, table in enumerate(loaded)}
    tables = [replace(table, rows=_with_past(table.rows)) for table in once.values()]
    notes = [note for table in tables for note in table.notes]
    rows = {}
    for kind in ("gradings", "comparisons", "outputs"):
        parts = [(n, table.rows) for n, table in enumerate(tables) if table.kind == kind]
        rows[kind] = pl.concat(
            (
                part.with_columns(plain_id(pl.col("item")), source=pl.lit(n, pl.Int32))
                for n, part in parts or [(0, _nothing(kind))]
            ),
            how="diagonal_relaxed",
        )
    for what, columns in _NAMES.items():
        met = pl.concat(part[name] for part in rows.values() for name in columns if name in part)
        if odd := spellings(met, known.get(what, ())):
            notes.append(f"Took {listing(f'{one} for {other}' for one, other in odd.items())}.")
            usual = pl.selectors.by_name(columns, require_all=False).replace(odd)
            rows = {kind: part.with_columns(usual) for kind, part in rows.items()}
    return Gathered(tables, rows, [*notes, *reused_ids(rows)])


def on_scales(found: Gathered, scales: Scales) -> Gathered:
    """Give each verdict its `task_version`."""
    gradings, rubrics, remarks = scales.settle(found.rows["gradings"])
    scales = replace(scales, stored=[*scales.stored, *rubrics])
    comparisons, compared, _ = scales.settle(found.rows["comparisons"])
    return replace(
        found,
        rows={**found.rows, "gradings": gradings, "comparisons": comparisons},
        notes=[*found.notes, *remarks],
        rubrics=list({rubric.hash: rubric for rubric in (*rubrics, *compared)}.values()),
    )


def placed(found: Gathered, outputs: identity.Outputs) -> Gathered:
    """Give each row the ids of its outputs in place of its texts, which `outputs` gains."""
    gradings, comparisons, listed = (found.rows[kind] for kind in (*SIDES, "outputs"))
    sides = [comparisons.rename({v: k for k, v in side.items()}) for side in names.SIDES.values()]
    claims = [outputs.claims(gradings, runs=("judge", "judge_version", "purpose", "date"))]
    claims += [outputs.claims(rows) for rows in sides]
    texts = outputs.claims(listed).with_columns(listed.select(own_columns(listed)))
    ids, notes = outputs.identify(pl.concat(claims), texts.select(identity.CLAIM))
    n, m = gradings.height, comparisons.height
    a, b = ids[n : n + m], ids[n + m :]
    rows = {
        "gradings": gradings.with_columns(ids[:n]).drop(TEXT_FIELDS),
        "comparisons": comparisons.with_columns(
            output_a=a["output_id"], output_b=b["output_id"], pinned=a["pinned"] | b["pinned"]
        ),
    }
    rows = {kind: _without_copies(kind, part, notes) for kind, part in rows.items()}
    rows["outputs"] = outputs.holding(texts)
    return replace(found, rows=rows, notes=[*found.notes, *notes])


def own_columns(*frames: pl.DataFrame) -> list[str]:
    """The users' columns that hold something."""
    filled = (n for f in frames for n in f.columns if n.startswith(EXTRA) and f[n].count())
    return list(dict.fromkeys(filled))


def judges_of(frames: Iterable[pl.DataFrame], models: Mapping[str, Model]) -> pl.DataFrame:
    """One row for each version of each judge, in the order met."""
    keys, facts = ("judge", "judge_version", "judge_mode"), ("judge_lab", "judge_model")
    ids = {name: model.id for name, model in models.items()}
    configured = pl.col("judge").replace_strict(ids, default=None, return_dtype=pl.String)
    return (
        pl.concat(rows.lazy().select(*keys, *facts) for rows in frames)
        .group_by(keys, maintain_order=True)
        .agg(pl.col(facts).first(ignore_nulls=True))
        .with_columns(pl.col("judge_model").fill_null(configured))
        .collect()
    )


def speaker() -> pl.Expr:
    """Equal for one judge's verdicts, whether they were called for or imported."""
    return pl.struct("judge", "purpose", verdicts.bare_version()).hash().alias("speaker")


def answer(kind: str) -> pl.Expr:
    """Equal for verdicts of one kind of giver that say the same."""
    said = ("score", pl.col("route") == "picked") if kind == "gradings" else ("winner", "share_a")
    return pl.struct(*said, pl.when(LABEL).then("judge_mode")).hash().alias("answer")


def nth(*same: str | pl.Expr) -> pl.Expr:
    """Equal for the first rows of two frames that are the `same`, for the second, and so on."""
    alike = pl.struct(*same).hash().alias("alike")
    return pl.struct(alike, pl.int_range(pl.len()).over(alike).alias("nth")).hash()


@cache
def _nothing(kind: str) -> pl.DataFrame:
    return _with_past(loading.nothing(kind))


def _with_past(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `origin` and `input_key`, and whether the row was `exported` by radar."""
    keyed = pl.col("output_key" if "output_key" in rows else "output_key_a").is_not_null()
    own = rows.select(keyed.any()).item()
    past = {
        name: pl.col(given).cast(pl.String) if own and given in rows else pl.lit(None, pl.String)
        for name, given in _BOOKKEEPING.items()
    }
    versioned = pl.col("task_version").is_not_null() if "task_version" in rows else pl.lit(False)
    rows = rows.with_columns(**past, exported=keyed & versioned)
    return rows.drop(*_BOOKKEEPING.values(), f"{EXTRA}file", strict=False) if own else rows


def _without_copies(kind: str, rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """An export adds nothing to the files that it came from, or to an earlier export."""
    if rows["source"].n_unique() < 2 or not rows["exported"].any():
        return rows
    same = pl.struct(speaker(), answer(kind), "date", "task_version", *SIDES[kind]).hash()
    turn = pl.int_range(pl.len()).over("_same", pl.when("exported").then("source"))
    prints = rows.with_columns(_same=same).select(pl.struct("_same", turn).hash()).to_series()
    first = prints.is_first_distinct() & ~prints.is_in(prints.filter(~rows["exported"]).implode())
    kept = rows.filter(first | ~rows["exported"])
    if again := rows.height - kept.height:
        notes.append(f"Counted once {count(again, 'verdict')} that an export holds again.")
    return kept
