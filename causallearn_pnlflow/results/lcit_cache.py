"""LCIT's results on disk: an SQLite file, tied to one data set, its options and one algorithm."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Mapping
from typing import Any

from ..inputs.table import Floats
from .cache_file import FORMAT, CacheFile, NotSqliteError, is_p_value
from .files import FilePath, read_json

VERSION = 2
# Raise this whenever a change moves any p-value, so that no cache mixes two algorithms.
REVISION = 3


def open_cache(
    path: FilePath, values: Floats, settings: Mapping[str, object], revision: int
) -> "LcitCache | None":
    """The cache that holds this revision's results, which is at `path` unless another's is there.

    Another revision's file is left as it is, and this one's results go into a file beside it. In a
    read-only folder, such as an archive's, there can be no such file and so there is no cache.
    """
    cache = LcitCache(path, values, settings, revision)
    if cache.is_current:
        return cache
    beside = cache.path.with_name(f"{cache.path.name}.revision{revision}")
    if not beside.exists() and not os.access(beside.parent, os.W_OK):
        return None
    return open_cache(beside, values, settings, revision)


class LcitCache(CacheFile):
    """P-values by query. Each new one is on disk before `add` returns.

    `find` and `add` are for a file that `is_current`, as those from `open_cache` are.
    """

    def __init__(
        self, path: FilePath, values: Floats, settings: Mapping[str, object], revision: int
    ) -> None:
        super().__init__(path)
        self._header = {
            "format": FORMAT,
            "version": VERSION,
            "revision": revision,
            "shape": list(values.shape),
            "data_sha256": hashlib.sha256(values.astype("<f8").tobytes()).hexdigest(),
            "settings": dict(settings),
        }
        try:
            with self._transaction() as database:
                stored = self._read_header(database) or {}
                p_values: Any = dict(database.execute("SELECT query, p FROM p_values"))
        except NotSqliteError:
            self.is_current, p_values = False, self._read_json().get("p_values")
        else:
            self.is_current = stored.get("revision") == revision
        # Another release may have encoded the same table differently, and its results go unused.
        if self.is_current and (fault := self._mismatch(stored)):
            raise self._refusal(fault)
        if not isinstance(p_values, dict):
            raise self._refusal("is damaged: it holds no p-values")
        self.p_values = {query: self._checked(p_value) for query, p_value in p_values.items()}

    def find(self, query: str) -> float | None:
        """A stored result, which another process may have added since the file was opened."""
        if query in self.p_values:
            return self.p_values[query]
        with self._transaction() as database:
            self._refuse_replacement(database)
            row = database.execute("SELECT p FROM p_values WHERE query = ?", [query]).fetchone()
        return self._checked(row[0]) if row else None

    def add(self, query: str, p_value: float) -> None:
        """Store a result."""
        with self._transaction(write=True) as database:
            self._refuse_replacement(database)
            database.execute("INSERT OR IGNORE INTO p_values VALUES (?, ?)", [query, p_value])

    def _has_tables(self, database: sqlite3.Connection) -> bool:
        stored = self._read_header(database)
        if stored and stored.get("version") != VERSION:
            raise self._refusal("is in a format version that this release does not know")
        return stored is not None

    def _create_tables(self, database: sqlite3.Connection) -> None:
        database.execute("CREATE TABLE header (field TEXT PRIMARY KEY, json TEXT)")
        database.execute("CREATE TABLE p_values (query TEXT PRIMARY KEY, p REAL)")
        fields = [(field, json.dumps(value)) for field, value in self._header.items()]
        database.executemany("INSERT INTO header VALUES (?, ?)", fields)

    def _mismatch(self, stored: Mapping[str, object]) -> str | None:
        """Why results under the header `stored` are not this test's, if they are not."""
        faults = {
            "revision": "was made by another revision of the test",
            "shape": "was made for other data",
            "data_sha256": "was made for other data",
            "settings": f"was made with other settings, {str(stored.get('settings'))[:500]}",
        }
        return next((faults[key] for key in faults if stored.get(key) != self._header[key]), None)

    def _refuse_replacement(self, database: sqlite3.Connection) -> None:
        if fault := self._mismatch(self._read_header(database) or {}):
            raise self._refusal(f"was replaced while in use, by one that {fault}")

    def _checked(self, p_value: float) -> float:
        if not is_p_value(p_value):
            raise self._refusal("is damaged: it holds something other than p-values")
        return float(p_value)

    def _read_json(self) -> dict[str, Any]:
        """Format 1. SQLite has disowned the file, so opening it drops no lock."""
        stored = read_json(self.path, FORMAT)
        if stored.get("version") != 1:
            raise self._refusal("is in a format version that this release does not know")
        return stored
