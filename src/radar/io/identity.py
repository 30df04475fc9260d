"""Which output a row is about.

An output is its ids and its text. Without a text it is its ids and a key: `d` and its date, `t`
and the hash of a text that is kept elsewhere, or `u` when it is undated.
"""

import polars as pl

from radar.io.names import IDS, TEXTS
from radar.store.outputs import text_hash

OUTPUTS = pl.Schema(
    {"output_id": pl.Int64}
    | dict.fromkeys((*IDS, "key", "hash", "cluster", "model_lab"), pl.String)
)
DAYS = pl.Schema({"output_id": pl.Int64, "date": pl.Date})
CLAIM = (*IDS, "output_key", "hash", "date", "label", "cluster", "model_lab")

_BY_DATE = ("d" + pl.col("date").cast(pl.String)).fill_null("u")
_BY_TEXT = "t" + pl.col("hash")
_ANY = pl.lit("")


def hashed(rows: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Each row's text hash (null without an output), and the distinct texts with theirs."""
    if not rows["output"].count():
        none = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
        return none, pl.DataFrame(schema=dict.fromkeys((*TEXTS, "hash"), pl.String))
    texts = rows.select(TEXTS).drop_nulls("output").unique(maintain_order=True)
    texts = texts.with_columns(hash=pl.Series(map(text_hash, texts.iter_rows(named=True))))
    hashes = rows.select(TEXTS).join(texts, TEXTS, "left", nulls_equal=True, maintain_order="left")
    # A spreadsheet may have cut or changed a text; its key still names the true one.
    key = pl.lit(rows["output_key"])
    sound = ~key.str.starts_with("t").fill_null(False) | (key == _BY_TEXT)
    return hashes.select(pl.when(sound).then("hash")).to_series(), texts


class Outputs:
    """The outputs known so far (`rows`), and the days on which each was judged."""

    def __init__(self, rows: pl.DataFrame | None = None, days: pl.DataFrame | None = None) -> None:
        self.rows = OUTPUTS.to_frame() if rows is None else rows
        self.days = DAYS.to_frame() if days is None else days

    def identify(self, claims: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
        """Each claim's `output_id`, added if it is new, and whether a text or key `pinned` it.

        `listed` holds the texts that came without verdicts.
        """
        same = claims.select(pl.struct(CLAIM).hash()).to_series()
        first = same.is_first_distinct()
        distinct, listed = _shared_facts(claims.filter(first), listed)
        text = _text_of(distinct.rename({"output_key": "key"}), listed)
        pinned = pl.col("output_key").is_not_null() | pl.col("hash").is_not_null()
        distinct = distinct.with_columns(pl.col("hash").fill_null(text), claim=same.filter(first))
        # A label's date is the day of labelling, which says nothing of the output.
        dated = ~pinned & pl.col("date").is_not_null() & ~pl.col("label")
        placed = pl.concat(
            [
                self._place_pinned(distinct.filter(pinned)),
                self._add(self._find(distinct.filter(dated), _BY_DATE), _BY_DATE),
                self._place_loose(distinct.filter(~pinned & ~dated)),
            ]
        ).select("claim", "output_id", pinned=pinned)
        self._attach(listed)
        return same.to_frame("claim").join(placed, "claim", maintain_order="left").drop("claim")

    def _place_pinned(self, claims: pl.DataFrame) -> pl.DataFrame:
        key, unkeyed = pl.coalesce("output_key", _BY_TEXT), pl.col("output_key").is_null()
        claims = self._find(claims, key)
        # A text that comes later belongs to the output that was waiting for one.
        waiting = pl.col("hash").is_null() & ~pl.col("key").str.starts_with("t")
        claims = self._find(claims, pl.when(unkeyed).then(_BY_DATE), self.rows.filter(waiting))
        sole = self._sole().filter(waiting)
        claims = self._find(claims, pl.when(unkeyed).then(pl.lit("u")), sole)
        undated = unkeyed & (pl.col("date").is_null() | pl.col("label"))
        claims = self._find(claims, pl.when(undated).then(_ANY), sole.with_columns(key=_ANY))
        rival = unkeyed & (
            pl.col("hash") != pl.col("hash").first(ignore_nulls=True).over("output_id")
        )
        claims = self._add(claims.with_columns(pl.when(~rival).then("output_id")), key)
        texts = claims.drop_nulls("hash").unique("output_id", keep="first")
        given = pl.col("output_id").replace_strict(texts["output_id"], texts["hash"], default=None)
        self.rows = self.rows.with_columns(pl.col("hash").fill_null(given))
        self.days = pl.concat([self.days, claims.select(DAYS.names()).drop_nulls()])
        return claims

    def _place_loose(self, claims: pl.DataFrame) -> pl.DataFrame:
        """A row that gives only ids is about the one output with those ids, if there is one."""
        claims = self._find(claims, _BY_DATE)
        return self._add(self._find(claims, _ANY, self._sole().with_columns(key=_ANY)), _BY_DATE)

    def _sole(self) -> pl.DataFrame:
        return self.rows.unique(IDS, keep="none")

    def _find(
        self, claims: pl.DataFrame, key: pl.Expr, among: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        """Fill in the `output_id` of claims whose ids and `key` name a known output."""
        if among is None:
            rows = self.rows if claims.height else self.rows.clear()
            judged = rows.join(self.days, "output_id").sort("output_id")
            keys = ((rows, pl.col("key")), (rows, _BY_TEXT), (judged, _BY_DATE))
            among = pl.concat(known.select(*IDS, "output_id", key=k) for known, k in keys)
        among = among.drop_nulls("key").unique([*IDS, "key"], keep="first")
        found = claims.select(*IDS, key=key).join(
            among, [*IDS, "key"], "left", maintain_order="left"
        )
        earlier = claims.get_column("output_id", default=found["output_id"])
        return claims.with_columns(earlier.fill_null(found["output_id"]))

    def _add(self, claims: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
        """Make outputs for the claims that have none."""
        start = self.rows.select(pl.col("output_id").max().fill_null(0)).item() + 1
        new = (
            claims.filter(pl.col("output_id").is_null())
            .group_by(*IDS, key=key, maintain_order=True)
            .agg(pl.col("hash", "cluster", "model_lab").first(ignore_nulls=True))
            .with_columns(output_id=pl.int_range(start, start + pl.len()))
        )
        self.rows = pl.concat([self.rows, new.select(OUTPUTS.names())])
        return self._find(claims, key, new.select(*IDS, "key", "output_id"))

    def _attach(self, listed: pl.DataFrame) -> None:
        """Give texts to the outputs that lack one, and keep those that no output has taken."""
        day = pl.col("key").str.strip_prefix("d").str.to_date("%F", strict=False)
        held = self.rows.drop_nulls("hash").join(self.days, "output_id", "left")
        for texts in (listed, held.with_columns(output_key=pl.lit(None, pl.String))):
            if texts.height and self.rows["hash"].has_nulls():
                found = _text_of(self.rows.with_columns(date=day), texts)
                self.rows = self.rows.with_columns(pl.col("hash").fill_null(found))
        spare = listed.join(self.rows, ["item", "model", "hash"], "anti", maintain_order="left")
        spare = spare.with_columns(pl.col("task").fill_null("default"))
        self._add(self._find(spare, _BY_TEXT), _BY_TEXT)


def _shared_facts(claims: pl.DataFrame, listed: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A model's lab or an item's cluster, given on some rows, holds for the others."""
    facts = (("model_lab", ["model"]), ("cluster", ["task", "item"]), ("cluster", ["item"]))
    both = pl.concat([claims, listed])
    for fact, keys in facts:
        if 0 < both[fact].null_count() < both.height:
            both = both.with_columns(
                pl.coalesce(fact, pl.col(fact).first(ignore_nulls=True).over(keys))
            )
    return both[: claims.height], both[claims.height :]


def _text_of(outputs: pl.DataFrame, texts: pl.DataFrame) -> pl.Series:
    """For each output without a text, the hash of the one text that fits it best, if one does."""
    same_task, same_day = (pl.col(name) == pl.col(f"{name}_right") for name in ("task", "date"))
    keyed = pl.col("key").str.starts_with("t").fill_null(False)
    # Unrelated tasks may well share an item "1" of an unknown model.
    shared = (pl.col("model") != "unknown") | pl.col("task_right").is_null() | same_task
    fits = (
        pl.when(keyed)
        .then(pl.col("key") == _BY_TEXT)
        .when(pl.col("key").is_not_null() & pl.col("output_key").is_not_null())
        .then(pl.col("key") == pl.col("output_key"))
        .otherwise(shared & same_day.fill_null(True))
    )
    rank = 2 * same_task.fill_null(False) + same_day.fill_null(False)
    best = (
        outputs.with_row_index("at")
        .filter(pl.col("hash").is_null())
        .select("at", *IDS, "key", "date")
        .join(texts.select(*IDS, "output_key", "date", "hash"), ["item", "model"])
        .filter(fits)
        .filter(rank == rank.max().over("at"))
        .unique(["at", "hash"])
        .unique("at", keep="none")
    )
    at = pl.int_range(outputs.height, dtype=pl.UInt32, eager=True)
    return at.replace_strict(best["at"], best["hash"], default=None, return_dtype=pl.String)
