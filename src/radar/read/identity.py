"""Which output a row is about.

An output is its ids and a key: `t` and the hash of its text, or without one `d` and its date, or
`u` when it is undated. A row that says less than that is about the one output that it can mean.
"""

from collections.abc import Iterable, Sequence

import polars as pl

from radar.evidence import LABEL
from radar.evidence.columns import IDS, TEXT_FIELDS
from radar.hashing import input_hash
from radar.outcome import Doubt, count
from radar.read import questions
from radar.result import strings
from radar.store import Store, imports
from radar.store.outputs import OUTPUTS, of_items, text_hash

_FACTS = ("hash", "asked", "cluster", "model_lab")
#: What a row says of its output.
CLAIM = (*IDS, "output_key", *_FACTS, "question", "date", "label", "source")

_BY_DATE = ("d" + pl.col("date").cast(pl.String)).fill_null("u")
_BY_TEXT = "t" + pl.col("hash")
_OF_TEXT = pl.col("key").str.starts_with("t").fill_null(False)
_ANY = pl.lit("")


class Outputs:
    """The outputs known so far (`rows`), and the `texts` that tables have brought."""

    def __init__(
        self, stored: pl.DataFrame | None = None, uses: pl.DataFrame | None = None, last: int = 0
    ) -> None:
        """Begin with the store's outputs and their `uses`; number new ones after `last`."""
        self.rows = OUTPUTS.to_frame() if stored is None else stored
        self.texts = pl.DataFrame(schema=strings(*TEXT_FIELDS, "hash"))
        self._last = last
        if uses is None:
            uses = pl.DataFrame(schema={"output_id": pl.Int64, "date": pl.Date, "stands": bool})
        self._days = uses.filter("stands").select("output_id", "date").drop_nulls()
        standing = uses.group_by("output_id").agg(pl.any("stands"))
        # What was corrected or retracted answers only to its exact key.
        self._gone = pl.col("output_id").is_in(standing.filter(stands=False)["output_id"].implode())

    @classmethod
    def stored(cls, store: Store, tables: Iterable[pl.DataFrame]) -> "Outputs":
        """The stored outputs that the rows of these tables may be about."""
        found = of_items(store, pl.concat(rows["item"] for rows in tables).unique())
        return cls(
            found, imports.uses(store, found["output_id"].to_list()), store.last_id("outputs")
        )

    def forget_texts(self, ids: pl.Series) -> None:
        """Have these outputs wait for a text again, as when its file comes back changed."""
        kept = pl.when(~pl.col("output_id").is_in(ids.implode()))
        self.rows = self.rows.with_columns(
            kept.then(name) for name in ("hash", "asked", "question")
        )

    def claims(self, rows: pl.DataFrame, runs: Sequence[str] | None = None) -> pl.DataFrame:
        """The CLAIM of each row. Rows that are equal in the columns `runs` are separate runs."""
        rows = rows.with_columns(
            hash=self._hashes(rows), label=LABEL if "judge_mode" in rows else pl.lit(False)
        )
        # A spreadsheet may have cut or changed a text; its key still names the true one.
        key = pl.col("output_key")
        sound = ~key.str.starts_with("t").fill_null(False) | key.str.starts_with(_BY_TEXT)
        rows = rows.with_columns(pl.when(sound).then("hash"))
        inputs = rows["input"].drop_nulls().unique()
        hashes = pl.Series(map(input_hash, inputs), dtype=pl.String)
        asked = pl.when(key.is_null() | pl.col("hash").is_not_null()).then(
            pl.col("input").replace_strict(inputs, hashes, default=None, return_dtype=pl.String)
        )
        given = pl.col("input_key").str.strip_prefix("i").str.split_exact("-", 1).struct
        rows = rows.with_columns(asked=pl.coalesce(given[0], asked), question=given[1])
        if runs is not None and rows["hash"].count():
            # Nine runs that gave one text and a tenth that gave another are ten outputs, not two.
            run = pl.int_range(pl.len()).over(*IDS, "hash", "label", *runs)
            varied = pl.col("hash").drop_nulls().n_unique().over(IDS) > 1
            again = pl.when(varied, run > 0, ~pl.col("label"))
            rows = rows.with_columns(key.fill_null(again.then(pl.format("{}+{}", _BY_TEXT, run))))
        return rows.select(CLAIM)

    def identify(
        self, claims: pl.DataFrame, listed: pl.DataFrame
    ) -> tuple[pl.DataFrame, list[str]]:
        """Each claim's `output_id`, added if it is new, and whether more than ids `pinned` it.

        `listed` holds the texts that came without verdicts.
        """
        same = claims.select(pl.struct(CLAIM).hash()).to_series()
        first = same.is_first_distinct()
        claims, listed = claims.filter(first), listed.drop_nulls("hash")
        said = pl.concat([claims, listed])
        asked = questions.of_inputs(said, self.rows.filter(~self._gone))
        claims, listed = _shared_facts(claims, listed)
        text = _text_of(claims.rename({"output_key": "key"}), listed)
        claims = claims.with_columns(
            pl.col("hash").fill_null(text),
            claim=same.filter(first),
            output_id=pl.lit(None, pl.Int64),
        )
        exact = pl.col("output_key").is_not_null() | pl.col("hash").is_not_null()
        # A label's date is the day of labelling, which says nothing of the output.
        dated = pl.col("date").is_not_null() & ~pl.col("label")
        placed = [self._place_exact(claims.filter(exact))]
        placed.append(self._add(self._find(claims.filter(~exact, dated), _BY_DATE), _BY_DATE))
        loose = self._find(self._find(claims.filter(~exact, ~dated), _BY_DATE), _ANY, sole=True)
        lost = loose.filter("label", pl.col("output_id").is_null())
        lost = lost.join(self.rows.filter(~self._gone), IDS, "semi")
        claims = pl.concat([*placed, self._add(loose, _BY_DATE)])
        self._learn(claims)
        rivals = self._attach(listed)
        inputs = pl.concat(f.select("hash", "asked") for f in (said, self.rows)).drop_nulls()
        self._fill(inputs, ["hash"])
        self._fill(asked, ["item", "asked"])
        ids = claims.select("claim", "output_id", pinned=exact | pl.col("asked").is_not_null())
        found = same.to_frame("claim").join(ids, "claim", maintain_order="left").drop("claim")
        return found, _doubts(lost.height, rivals)

    def holding(self, listed: pl.DataFrame) -> pl.DataFrame:
        """Listed texts, once for the `output_id` of each output that has one of them."""
        held = self.rows.filter(~self._gone).select("output_id", *IDS, "hash")
        pairs = listed.join(held, ["item", "model", "hash"], maintain_order="left")
        own = pl.col("task").eq_missing(pl.col("task_right"))
        return pairs.sort(own, maintain_order=True).unique(
            ["source", "output_id"], keep="last", maintain_order=True
        )

    def _hashes(self, rows: pl.DataFrame) -> pl.Series:
        if not rows["output"].count():
            return pl.repeat(None, rows.height, dtype=pl.String, eager=True)
        texts = rows.select(TEXT_FIELDS).drop_nulls("output").unique(maintain_order=True)
        texts = texts.with_columns(hash=pl.Series(map(text_hash, texts.iter_rows(named=True))))
        self.texts = pl.concat([self.texts, texts]).unique("hash", maintain_order=True)
        found = rows.select(TEXT_FIELDS).join(
            texts, TEXT_FIELDS, "left", nulls_equal=True, maintain_order="left"
        )
        return found["hash"]

    def _place_exact(self, claims: pl.DataFrame) -> pl.DataFrame:
        key, unkeyed = pl.coalesce("output_key", _BY_TEXT), pl.col("output_key").is_null()
        claims = self._find(claims, key)
        # A text that comes later belongs to the output that was waiting for one.
        waiting = pl.col("hash").is_null() & ~_OF_TEXT
        undated = pl.col("date").is_null() | pl.col("label")
        claims = self._find(claims, pl.when(unkeyed).then(_BY_DATE), waiting)
        fitting = pl.when(unkeyed).then(pl.when(undated).then(_ANY).otherwise(pl.lit("u")))
        claims = self._find(claims, fitting, waiting, sole=True)
        rival = pl.col("hash") != pl.col("hash").first(ignore_nulls=True).over("output_id")
        claims = self._add(claims.with_columns(pl.when(~(unkeyed & rival)).then("output_id")), key)
        self._learn(claims)
        self._days = pl.concat([self._days, claims.select(self._days.columns).drop_nulls()])
        return claims

    def _find(
        self, claims: pl.DataFrame, key: pl.Expr, fit: pl.Expr | None = None, *, sole: bool = False
    ) -> pl.DataFrame:
        """Fill in the `output_id` of claims whose ids and `key` name a known output that is `fit`.

        With `sole`, an output answers only if no other has its ids and could have its input.
        """
        if not claims["output_id"].has_nulls() or self.rows.is_empty():
            return claims
        rows = self.rows.with_columns(gone=self._gone, fit=True if fit is None else fit)
        if sole:
            rows = rows.filter(~pl.col("gone"))
            names = [rows.with_columns(key=_ANY), rows.unique(IDS, keep="none")]
        else:
            rows = rows.filter("fit")
            names = [
                rows,
                rows.filter(~_OF_TEXT).with_columns(key=_BY_TEXT),
                rows.join(self._days, "output_id").with_columns(key=_BY_DATE).drop("date"),
            ]
        known = pl.concat(names).drop_nulls("key").sort("gone", maintain_order=True)
        wanted = claims.select(*IDS, "asked", key=key, keyed=pl.col("output_key").is_not_null())
        found = _match(wanted, known, sole=sole)
        return claims.with_columns(pl.col("output_id").fill_null(found))

    def _add(self, claims: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
        """Make outputs for the claims that have none."""
        same = pl.struct(*IDS, "key", pl.when(~_OF_TEXT).then("asked")).hash()
        claims = claims.with_columns(key=key).with_columns(same=same)
        new = (
            claims.filter(pl.col("output_id").is_null())
            .group_by("same", maintain_order=True)
            .agg(pl.col(*IDS, "key", *_FACTS).first(ignore_nulls=True))
            .with_columns(output_id=self._last + pl.int_range(1, pl.len() + 1))
        )
        self._last += new.height
        self.rows = pl.concat([self.rows, new.drop("same")], how="diagonal")
        made = claims.select("same").join(new, "same", "left", maintain_order="left")["output_id"]
        return claims.with_columns(pl.col("output_id").fill_null(made)).drop("key", "same")

    def _learn(self, claims: pl.DataFrame) -> None:
        for fact in ("hash", "asked"):
            self._fill(claims.select("output_id", fact).drop_nulls(), ["output_id"])

    def _fill(self, facts: pl.DataFrame, on: Sequence[str]) -> None:
        """Fill the gaps in the one column of `facts` that is not among `on`."""
        if facts.height:
            (fact,) = set(facts.columns).difference(on)
            facts = facts.unique(on, keep="first")
            found = self.rows.select(on).join(facts, on, "left", maintain_order="left")
            self.rows = self.rows.with_columns(pl.col(fact).fill_null(found[fact]))

    def _attach(self, listed: pl.DataFrame) -> int:
        """Give texts to the outputs that lack one, and keep those that no output has taken.

        Count those of them that have the ids of an output in use.
        """
        day = pl.col("key").str.strip_prefix("d").str.to_date("%F", strict=False)
        held = (
            self.rows.filter(~self._gone).drop_nulls("hash").join(self._days, "output_id", "left")
        )
        for texts in (listed, held.with_columns(output_key=pl.lit(None, pl.String))):
            if texts.height and self.rows["hash"].has_nulls():
                found = pl.when(~self._gone).then(_text_of(self.rows.with_columns(date=day), texts))
                self.rows = self.rows.with_columns(pl.col("hash").fill_null(found))
        spare = listed.join(self.rows, ["item", "model", "hash"], "anti", maintain_order="left")
        spare = spare.with_columns(pl.col("task").fill_null("default"))
        rivals = spare.join(self.rows.filter(~self._gone), IDS, "semi").height
        self._add(spare.with_columns(output_id=pl.lit(None, pl.Int64)), _BY_TEXT)
        return rivals


def _doubts(lost_labels: int, rival_texts: int) -> list[str]:
    lost = Doubt(
        f"The ids of {count(lost_labels, 'label')} fit several outputs, so they meet none. "
        "Give those labels an `output` column, or draw a sheet with `radar sample`."
    )
    apart = Doubt(
        f"Kept apart {count(rival_texts, 'text')} that no verdict is known to be about: other "
        "texts have the same ids. Name each file of texts together with its own verdicts."
    )
    return [doubt for doubt, n in ((lost, lost_labels), (apart, rival_texts)) if n]


def _match(wanted: pl.DataFrame, known: pl.DataFrame, *, sole: bool) -> pl.Series:
    """The known output with each wanted row's ids, key and input; else the only one that may be."""
    on = [*IDS, "key"]
    known = known.select(*on, "asked", "output_id", "gone", "fit")
    distinct = known.unique([*on, "asked"], keep="none" if sole else "first")
    alone = (known if sole else distinct).unique(on, keep="none")
    unknown = pl.col("asked").is_null() | pl.col("asked_right").is_null()
    allowed = pl.col("fit") & (pl.col("keyed") | ~pl.col("gone"))
    same_input, any_input = (
        wanted.join(among, keys, "left", nulls_equal=True, maintain_order="left")
        .select(pl.when(allowed, fits).then("output_id"))
        .to_series()
        for among, keys, fits in (
            (distinct, [*on, "asked"], pl.lit(True)),
            (alone, on, unknown | _OF_TEXT),
        )
    )
    return same_input.fill_null(any_input)


def _shared_facts(claims: pl.DataFrame, listed: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A model's lab, an item's cluster or an output's input, given on some rows, holds for all."""
    both = pl.concat([claims, listed])
    if 0 < both["asked"].null_count() < both.height:
        inputs = pl.col("asked").drop_nulls()
        only = pl.when(inputs.n_unique() == 1).then(inputs.first()).over(IDS)
        silent = pl.col("hash").is_null() & pl.col("output_key").is_null()
        both = both.with_columns(pl.col("asked").fill_null(pl.when(silent).then(only)))
    facts = (("model_lab", ["model"]), ("cluster", ["task", "item"]), ("cluster", ["item"]))
    for fact, keys in facts:
        if 0 < both[fact].null_count() < both.height:
            both = both.with_columns(
                pl.coalesce(fact, pl.col(fact).first(ignore_nulls=True).over(keys))
            )
    return both[: claims.height], both[claims.height :]


def _text_of(outputs: pl.DataFrame, texts: pl.DataFrame) -> pl.Series:
    """For each output without a text, the hash of the one text that fits it best, if one does."""
    same_task, same_day, same_input = (
        pl.col(name) == pl.col(f"{name}_right") for name in ("task", "date", "asked")
    )
    # Unrelated tasks may well share an item "1" of an unknown model.
    shared = (pl.col("model") != "unknown") | pl.col("task_right").is_null() | same_task
    fits = (
        pl.when(_OF_TEXT)
        .then(pl.col("key").str.starts_with(_BY_TEXT))
        .when(pl.col("key").is_not_null() & pl.col("output_key").is_not_null())
        .then((pl.col("key") == pl.col("output_key")) & same_input.fill_null(True))
        .otherwise(shared & same_day.fill_null(True) & same_input.fill_null(True))
    )
    rank = 2 * same_task.fill_null(False) + same_day.fill_null(False)
    best = (
        outputs.with_row_index("at")
        .filter(pl.col("hash").is_null())
        .select("at", *IDS, "key", "date", "asked")
        .join(texts.select(*IDS, "output_key", "date", "asked", "hash"), ["item", "model"])
        .filter(fits)
        .filter(rank == rank.max().over("at"))
        .unique(["at", "hash"])
        .unique("at", keep="none")
    )
    at = pl.int_range(outputs.height, dtype=pl.UInt32, eager=True)
    return at.replace_strict(best["at"], best["hash"], default=None, return_dtype=pl.String)
