"""Stemmed word search over some texts, by SQLite's FTS5 in memory."""

import math
import sqlite3
from collections.abc import Sequence

TITLE_WEIGHT = 3
_BM25_CEILING = 2.2  # k1 + 1, with the k1 that FTS5 uses


class Index:
    """Documents are (title, body) pairs, known by their place in the list."""

    def __init__(self, documents: Sequence[tuple[str, str]]) -> None:
        self.size = len(documents)
        self._db = sqlite3.connect(":memory:")
        self._db.execute(
            "CREATE VIRTUAL TABLE docs USING fts5"
            "(title, body, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )
        rows = ((n, *document) for n, document in enumerate(documents))
        self._db.executemany("INSERT INTO docs (rowid, title, body) VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._db.close()

    def strengths(self, phrase: str) -> dict[int, float]:
        """From 0 to 1, how much each document that holds the phrase is about it."""
        sql = f"SELECT rowid, -bm25(docs, {TITLE_WEIGHT}, 1) FROM docs WHERE docs MATCH ?"
        found = self._db.execute(sql, (_quoted(phrase),)).fetchall()
        # FTS5 gives no weight to a word that half of the documents hold. Divide its weight out.
        weight = max(math.log((self.size - len(found) + 0.5) / (len(found) + 0.5)), 1e-6)
        return {n: score / weight / _BM25_CEILING for n, score in found}

    def near(self, words: Sequence[str], within: int) -> set[int]:
        """The documents that hold all the words close together."""
        query = f"NEAR({' '.join(map(_quoted, words))}, {within})"
        return {n for (n,) in self._db.execute("SELECT rowid FROM docs(?)", (query,))}


def _quoted(phrase: str) -> str:
    return '"{}"'.format(phrase.replace('"', " ").replace("\0", " "))
