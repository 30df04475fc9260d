"""The daily radar's facts: fetches, signals and their snapshots. Dates are ISO text."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from radar.store.database import Store, listed

#: Each row's cells, by the row's name and then the column's.
Board = dict[str, dict[str, str]]

# The fields of an `Edition`, from `editions e` joined by `WITH_TEXT`.
EDITION = "e.signal, kind, e.date, source, title, text, url, published, version, withdrawn, e.id"
WITH_TEXT = "JOIN signals ON signals.id = e.signal JOIN snapshots ON hash = snapshot_hash"


@dataclass(frozen=True)
class Fetch:
    """What became of asking a source. Beside `ok`, an `error_code` is damage that it survived."""

    fetch_status: str
    error_code: str | None = None
    detail: str | None = None
    entries: int | None = None
    etag: str | None = None
    modified: str | None = None
    moved_to: str | None = None


@dataclass(frozen=True)
class Edition:
    """A signal as one source gave it. `text` is its snapshot, and `id` is set once it is stored."""

    signal: str
    kind: str
    date: str
    source: str
    title: str
    text: str
    url: str | None = None
    published: str | None = None
    version: int = 1
    withdrawn: bool = False
    id: int = 0

    @property
    def snapshot_hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


@dataclass(frozen=True)
class Sighting:
    """How a feed named a post. `guid`, `address` and `body` are hashes."""

    signal: str
    source: str
    guid: str | None
    address: str
    url: str | None
    title: str
    published: str | None
    body: str | None


def add_fetch(store: Store, date: str, source: str, settings: str, fetch: Fetch) -> None:
    store.insert("fetches", date=date, source=source, settings=settings, **vars(fetch))


def last_fetch(store: Store, settings: str) -> Fetch | None:
    sql = """SELECT fetch_status, error_code, detail, entries, etag, modified, moved_to
             FROM fetches WHERE settings = ? ORDER BY id DESC LIMIT 1"""
    row = store.db.execute(sql, (settings,)).fetchone()
    return Fetch(*row) if row else None


def last_whole_fetch(store: Store, settings: str) -> str | None:
    """The last date on which a source was read with nothing lost."""
    sql = "SELECT date FROM fetches WHERE settings = ? AND error_code IS NULL ORDER BY id DESC"
    found: str | None = store.value(sql, (settings,))
    return found


def previous_run(store: Store, date: str) -> str | None:
    found: str | None = store.value("SELECT max(date) FROM fetches WHERE date < ?", (date,))
    return found


def add_board(store: Store, date: str, name: str, board: Board) -> None:
    store.insert("boards", date=date, board=name, rows=json.dumps(board))


def last_board(store: Store, name: str) -> Board | None:
    rows = store.value("SELECT rows FROM boards WHERE board = ? ORDER BY id DESC LIMIT 1", (name,))
    return json.loads(rows) if rows else None


def add_edition(store: Store, edition: Edition) -> None:
    signal = (edition.signal, edition.kind, edition.date)
    store.db.execute("INSERT INTO signals VALUES (?, ?, ?) ON CONFLICT DO NOTHING", signal)
    snapshot = (edition.snapshot_hash, edition.text)
    store.db.execute("INSERT INTO snapshots VALUES (?, ?) ON CONFLICT DO NOTHING", snapshot)
    own = {name: v for name, v in vars(edition).items() if name not in ("kind", "text", "id")}
    store.insert("editions", snapshot_hash=snapshot[0], **own)


def current_edition(store: Store, signal: str) -> Edition | None:
    found = _editions(store, "e.signal = ? ORDER BY e.id DESC LIMIT 1", signal)
    return found[0] if found else None


def with_snapshots(store: Store, hashes: Sequence[str]) -> list[Edition]:
    """An edition for each of these snapshots."""
    among = "hash IN (SELECT value FROM json_each(?)) GROUP BY hash"
    return _editions(store, among, listed(hashes))


def with_url(store: Store, url: str) -> list[str]:
    sql = """SELECT signal FROM editions WHERE url = :url
             UNION SELECT signal FROM sightings WHERE url = :url"""
    return [signal for (signal,) in store.db.execute(sql, {"url": url})]


def new_by_source(store: Store, date: str) -> dict[str, int]:
    """How many signals each source was the first to give on this date."""
    sql = """SELECT source, count(*) FROM editions e
             WHERE date = ? AND id = (SELECT min(id) FROM editions WHERE signal = e.signal)
             GROUP BY source"""
    return dict(store.db.execute(sql, (date,)))


def add_sighting(store: Store, sighting: Sighting) -> None:
    store.insert("sightings", **vars(sighting))


def sightings_like(store: Store, seen: Sighting) -> list[Sighting]:
    """Those that share its address, or in its source its GUID or title. The latest comes first."""
    sql = """SELECT signal, source, guid, address, url, title, published, body FROM sightings
             WHERE address IN (:address, :signal) OR (guid = :guid AND source = :source)
                OR (title = :title AND source = :source) ORDER BY id DESC"""
    return [Sighting(*row) for row in store.db.execute(sql, vars(seen)).fetchall()]


def _editions(store: Store, where: str, argument: str) -> list[Edition]:
    sql = f"SELECT {EDITION} FROM editions e {WITH_TEXT} WHERE {where}"
    return [Edition(*row) for row in store.db.execute(sql, (argument,)).fetchall()]
