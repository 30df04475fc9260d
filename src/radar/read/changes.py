"""Imported verdicts set against the stored ones: which are new, corrections, or in conflict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import polars as pl

from radar.errors import RadarError
from radar.evidence import LABEL, PICKED
from radar.evidence.assembly import SIDES, Version
from radar.evidence.columns import IDS, SHARE_A
from radar.outcome import count, listing
from radar.read.gather import Gathered, answer, nth, speaker
from radar.read.overlap import Lineage
from radar.read.scales import Rubric
from radar.store import Store, extras, imports

_ENDED = {"row_id": pl.Int64, "import_id": pl.Int64, "stands": pl.Boolean, "by": pl.Int32}


@dataclass(frozen=True)
class Changes:
    """The verdicts to add, and how many of those offered are `repeats` of each other."""

    new: pl.DataFrame
    repeats: int
    #: Stored rows (`row_id`) that a `source` holds too.
    shared: pl.DataFrame
    #: Holds (`row_id`, `import_id`) that the source `by` ends.
    ended: pl.DataFrame

    @property
    def sources(self) -> list[pl.Series]:
        """The files that change anything."""
        return [self.new["source"], self.shared["source"], self.ended["by"]]


def changes(
    store: Store,
    kind: str,
    found: Gathered,
    outputs: pl.DataFrame,
    versions: Mapping[int, Version],
    lineage: Lineage,
    *,
    repeat: bool,
) -> Changes:
    """What the gathered verdicts of one kind change. `outputs` holds all that they refer to."""
    rows = extras.packed(found.rows[kind])
    if rows.is_empty():
        none = pl.DataFrame(schema=_ENDED)
        return Changes(rows, 0, none.rename({"by": "source"}), none)
    rows = rows.with_columns(imports.scrubbed(rows["reason"]))
    stored = outputs["output_id"].filter(outputs["output_id"] <= store.last_id("outputs"))
    held = lineage.marked(imports.verdicts(store, kind, stored.to_list(), rows, lineage.earlier))
    rubrics = {n: Rubric(v.name, str(v.hash), v.task) for n, v in versions.items()}
    named = {n: rubric.version for n, rubric in rubrics.items()}
    held = held.with_columns(
        task_version=pl.col("task_id").replace_strict(named, return_dtype=pl.String)
    )
    scales = {r.version: str(r.scale) for r in (*rubrics.values(), *found.rubrics)}

    def marked(frame: pl.DataFrame) -> pl.DataFrame:
        return _marked(kind, frame, outputs, scales, lineage)

    held = marked(held)
    offered = marked(_as_before(kind, marked(rows), held) if held.height else rows)
    about = offered.filter("answered")["about"]
    repeats = len(about) - about.n_unique()
    new, ended = lineage.corrections(_beyond_export(offered, held), held)
    ended = pl.concat([ended[list(_ENDED)], _recast(new, held)]).unique(maintain_order=True)
    others = held.filter(
        "stands",
        pl.col("source").is_null() & pl.col("import_id").is_not_null(),
        ~pl.col("import_id").is_in(lineage.replaced),
        # A file that was let in beside another's verdict may go on correcting its own.
        ~pl.col("about").is_in(held.filter("stands").drop_nulls("source")["about"].implode())
        | pl.col("row_id").is_in(ended["row_id"].implode()),
        not repeat,
    ).unique("row_id", keep="first", maintain_order=True)
    equal = others.select("row_id", equal=nth("about", "answer"))
    new = new.with_columns(equal=nth("about", "answer") if others.height else pl.lit(0, pl.UInt64))
    shared = lineage.beyond_twins(new.join(equal, "equal").select("row_id", "source"), held)
    new = new.join(equal, "equal", "anti", maintain_order="left")
    rivals = others.filter("answered")
    clashing = new.filter("answered").join(rivals, ["about", "answer"], "anti")
    if (clashing := clashing.join(rivals, "about", maintain_order="left")).height:
        _refuse(kind, clashing, found, lineage)
    return Changes(new, repeats, shared, ended)


def _marked(
    kind: str,
    rows: pl.DataFrame,
    outputs: pl.DataFrame,
    scales: Mapping[str, str],
    lineage: Lineage,
) -> pl.DataFrame:
    """Add the hashes by which offered and stored verdicts are compared."""
    # Outputs of several dates may have been given one text, which a row with that text then names.
    exact = pl.when(pl.col("key").str.starts_with("t")).then("key")
    key = pl.coalesce(exact, "t" + pl.col("hash"), pl.concat_str("key", "asked", ignore_nulls=True))
    known = outputs.select(
        "asked", ids=pl.struct(IDS).hash(), output=pl.struct(*IDS, key.alias("key")).hash()
    )
    sides = [known[outputs["output_id"].search_sorted(rows[side])] for side in SIDES[kind]]
    rows = rows.with_columns(
        pl.struct(side[name].alias(str(n)) for n, side in enumerate(sides)).hash().alias(name)
        for name in known.columns
    )
    if kind == "comparisons":
        rows = rows.with_columns(SHARE_A)
    picked = PICKED if kind == "gradings" else pl.lit(False)
    # A label's date is the day of labelling: a person who thinks again corrects it on another.
    day = pl.when(~LABEL).then("date")
    # The same content is the same, though tasks.yaml has been given another rubric since.
    version = pl.col("task_version")
    scale = version.replace_strict(scales, return_dtype=pl.String)
    rubric = pl.when(pl.col("source").is_in(lineage.unchanged)).then(scale).otherwise(version)
    detail = "ordered" if kind == "comparisons" else "route"
    return rows.with_columns(speaker(), answer(kind), picked=picked).with_columns(
        seat=pl.struct("speaker", "picked", "ids", day).hash(),
        slot=pl.struct("speaker", "picked", "ids", "asked", day, _of_label()).hash(),
        place=pl.when(~LABEL).then(pl.struct("ids", "asked", "date").hash()),
        said=pl.struct(
            "output", "answer", rubric.alias("rubric"), detail, "reason", "cells"
        ).hash(),
        about=pl.struct("speaker", "output", "date", "task_version", LABEL).hash(),
        answered=pl.col("u_reason").is_null() & ~pl.col("picked"),
    )


def _of_label() -> pl.Expr:
    """Labels of two outputs with the same ids never stand in for each other."""
    return pl.when(LABEL).then("output")


def _beyond_export(offered: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """Drop exported rows that are here from the same file or from a call, counting or not."""
    if held.is_empty() or not offered["exported"].any():
        return offered
    calls = pl.col("import_id").is_null()
    for rows, same in ((held.filter(~calls), ["origin"]), (held.filter(calls), [])):
        again = nth("about", "answer", *same)
        there = rows.unique("row_id").select(again).to_series().implode()
        offered = offered.filter(~(pl.col("exported") & again.is_in(there)))
    return offered


def _recast(new: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """A file's verdicts that now come as labels, or the reverse, as when `--as` was forgotten."""
    on = ["source", "speaker", "output"]
    turned = new.select(*on, label=~LABEL, by="source").unique()
    holds = held.filter("stands").with_columns(label=LABEL).filter(LABEL.n_unique().over(on) == 1)
    return holds.join(turned, [*on, "label"])[list(_ENDED)]


def _as_before(kind: str, offered: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """A row that gives only ids is about the output that its file meant, whatever came since."""
    on = ["source", "seat"]
    meant = held.filter("stands").select(pl.coalesce("source", "twin"), "seat", *SIDES[kind])
    meant = meant.unique().unique(on, keep="none")
    found = offered.select(on).join(meant, on, "left", maintain_order="left")
    return offered.with_columns(
        pl.when("pinned").then(side).otherwise(found[side].fill_null(offered[side]))
        for side in SIDES[kind]
    )


def _refuse(kind: str, clashing: pl.DataFrame, found: Gathered, lineage: Lineage) -> NoReturn:
    """`clashing` has each offered row beside a stored one."""
    row, said = clashing.row(0, named=True), "score" if kind == "gradings" else "share_a"
    said = "winner" if row.get("winner") != row.get("winner_right") else said
    earlier = lineage.history.join(clashing, "import_id", "semi")["name"].unique(
        maintain_order=True
    )
    first = lineage.history.filter(import_id=row["import_id"])["name"][0]
    models = row.get("model") or f"{row['model_a']} against {row['model_b']}"
    then, now = (f"{v:g}" if isinstance(v, float) else v for v in (row[f"{said}_right"], row[said]))
    raise RadarError(
        f"{found.tables[row['source']].name} differs from {listing(earlier, 3)} on "
        f"{count(clashing['about'].n_unique(), 'verdict')} by the same judge on the same output "
        f"and date: {row['judge']} gave item {row['item']} of {models} {then} there, and {now} "
        f"here. Nothing was imported. If it is a correction, pass --replaces {first}. If it is "
        "another run, pass --repeat, and both count. If it is another day's work, pass "
        "--set date=YYYY-MM-DD. In Python these are replaces=, repeat=True and values=."
    )
