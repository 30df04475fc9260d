"""What a file adds to the store, and what it corrects. Where a row came from decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from radar.errors import RadarError, nearest
from radar.hashing import digest, file_hash
from radar.outcome import listing
from radar.read.gather import nth
from radar.read.loading import Loaded
from radar.store import Store, batches, extras

Names = str | Path | Sequence[str | Path] | None
_STANDING = pl.col("retracted").is_null()


@dataclass(frozen=True)
class Lineage:
    """The files of one command, and the earlier batches that they may correct."""

    kind: str
    #: Each file's name (None for a frame), hash and own columns.
    files: Sequence[tuple[str | None, str, dict[str, str]]]
    history: pl.DataFrame
    #: For each `import_id` that is an earlier version of a file, that file's index as `source`.
    #: For one with a file's content under another name, that file's index as `twin`.
    own: pl.DataFrame
    #: The files whose content is that of their last version.
    unchanged: Sequence[int]
    #: The batches that `replaces` names, and those that they had corrected.
    replaced: Sequence[int]

    @classmethod
    def of(
        cls,
        store: Store,
        root: Path,
        kind: str,
        tables: Sequence[Loaded],
        name: str | None,
        replaces: Names,
        repeat: bool,
    ) -> "Lineage":
        if replaces and repeat:
            raise RadarError("Choose one: --replaces corrects rows, and --repeat adds to them.")
        if name and len(tables) > 1:
            raise RadarError("`name` names one table. Bring the tables in one at a time.")
        history = batches.history(store).filter(kind=kind)
        names = [name or (batches.name_of(t.path, root) if t.path else None) for t in tables]
        files = [
            (called, _hash(table), extras.types_of(table.rows))
            for called, table in zip(names, tables, strict=True)
        ]
        named = [batch for one in each(replaces) for batch in find(history, one, root)["import_id"]]
        own: dict[int, int] = {}
        for n, (called, hashed, _) in enumerate(files):
            versions = _versions(history, called, hashed)
            for batch in (versions.filter(hash=hashed) if repeat else versions)["import_id"]:
                own.setdefault(batch, n)
        twins: dict[int, int] = {}
        for n, (_, hashed, _) in enumerate([] if repeat else files):
            free = history.filter(~pl.col("import_id").is_in([*own, *twins, *named]), _STANDING)
            same = free.filter(pl.col("name").is_last_distinct(), hash=hashed)["name"]
            if len(same):
                twins |= dict.fromkeys(free.filter(name=same[0])["import_id"], n)
        owners = pl.DataFrame(
            [(batch, own.get(batch), twins.get(batch)) for batch in own | twins],
            {"import_id": pl.Int64, "source": pl.Int32, "twin": pl.Int32},
            orient="row",
        )
        last = history.filter(_STANDING).join(owners, "import_id", maintain_order="left")
        last = last.drop_nulls("source")
        last = last.unique("source", keep="last").select("source", "hash")
        unchanged = [n for n, hashed in last.iter_rows() if hashed == files[n][1]]
        replaced = {*named, *batches.corrected_by(store, named)} if named else set()
        return cls(kind, files, history, owners, unchanged, sorted(replaced - set(own)))

    @property
    def earlier(self) -> list[int]:
        """The batches that these files may correct."""
        return [*self.own.drop_nulls("source")["import_id"], *self.replaced]

    def marked(self, held: pl.DataFrame) -> pl.DataFrame:
        """Stored holds, with the `source` whose earlier version has each, if any does."""
        return held.join(self.own, "import_id", "left", maintain_order="left")

    @staticmethod
    def beyond_twins(rows: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
        """The same content under another name adds nothing, not even a hold on the same rows."""
        twins = held.filter("stands").select("row_id", source="twin")
        return rows.join(twins, ["row_id", "source"], "anti", maintain_order="left")

    def corrections(
        self, offered: pl.DataFrame, held: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The offered rows that their files did not hold, and the holds that a source, `by`, ends.

        Rows of one `slot` stand in for each other, and are the same if they have `said` the same.
        A `place` holds several judges' slots, which all end if its `output` is another.
        """
        held = held.filter(~pl.col("moved_on"))
        own = held.drop_nulls("source")
        standing, prints = own.filter("stands"), nth("source", "slot", "said")
        offers, holds = (rows.select(prints).to_series() for rows in (offered, standing))
        new = offered.filter(~offers.is_in(holds.implode()))
        # A retracted row is corrected too, or undoing the retraction would count it twice.
        spare = pl.concat(
            [standing.filter(~holds.is_in(offers.implode())), own.filter(stands=False)]
        )
        # The same content corrects only what it is read differently for.
        correcting = pl.concat([new, offered.filter(~pl.col("source").is_in(self.unchanged))])
        ended = [
            _ended(rows, by, same_file)
            for rows, by, same_file in (
                (spare, correcting, ["source"]),
                (held.filter(pl.col("import_id").is_in(self.replaced)), offered, []),
            )
        ]
        return new, pl.concat(ended)

    def record(self, store: Store, *sources: pl.Series) -> pl.Expr:
        """Store a batch for each file among `sources`. The result turns `source` into its id."""
        used = pl.concat(sources).unique().sort().to_list()
        ids = batches.add(store, self.kind, (self.files[n] for n in used))
        return pl.col("source").replace_strict(used, ids, default=None, return_dtype=pl.Int64)


def _ended(held: pl.DataFrame, offered: pl.DataFrame, same_file: list[str]) -> pl.DataFrame:
    offers = offered.select("source", "slot", "place", "output", by="source")

    def met(rows: pl.DataFrame, key: str) -> pl.DataFrame:
        on = [*same_file, key]
        return rows.join(offers.select(*on, "by").unique(on, keep="first"), on)

    displaced = held.join(offers, [*same_file, "place", "output"], "anti")
    ended = pl.concat([met(held, "slot"), met(displaced, "place")])
    return ended.unique(["row_id", "import_id"], keep="first").sort("row_id", "import_id")


def each(names: Names) -> list[str | Path]:
    return [names] if isinstance(names, str | Path) else list(names or ())


def find(history: pl.DataFrame, given: str | Path, root: Path) -> pl.DataFrame:
    """The batches of the file with this path, or this name, or this last part of its name."""
    path = batches.name_of(given, root)
    last = pl.col("name").str.split("/").list.last()
    alone = Path(given).name == str(given) and not Path(given).exists()
    for found in (
        history.filter(name=path),
        history.filter(name=str(given)),
        history.filter(last == Path(given).name, pl.col("bare") | alone),
    ):
        if len(names := found.filter(bare=False)["name"].unique(maintain_order=True)) > 1:
            raise RadarError(f"{given} may be {listing(names)}. Name one of those.")
        if found.height:
            bare = history.filter("bare", name=Path(given).name)
            return pl.concat([bare, found]).unique(maintain_order=True)
    raise RadarError(
        f"The store has no rows from {given}. {nearest(str(given), set(history['name']))} "
        "`radar export batches` lists its files."
    )


def _versions(history: pl.DataFrame, name: str | None, hashed: str) -> pl.DataFrame:
    """A file's earlier batches. Of format 1's that have its last name, any with its content do."""
    if name is None:
        return history.clear()
    bare = history.filter("bare", name=Path(name).name)
    same = bare.filter(hash=hashed)
    return pl.concat([same if same.height else bare, history.filter(bare=False, name=name)])


def _hash(table: Loaded) -> str:
    if table.path is None:
        return digest(table.rows.columns, table.rows.hash_rows().sum())
    return file_hash(table.path)
