"""LCIT's results on disk: an SQLite file, tied to one data set, its options and one algorithm."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from ..inputs.table import Floats
from .files import FilePath, as_path, read_json

FORMAT = "causallearn_pnlflow LCIT cache"
VERSION = 2
# Raise this whenever a change moves any p-value, so that no cache mixes two algorithms.
REVISION = 3
# Searches keep their p-values apart, since theirs are screened, or are another test's.
SEARCH_TABLE = "search_p_values"

_SQLITE_SIGNATURE = b"SQLite format 3\0"
# How long to wait for another process to finish its write, which takes milliseconds.
_PATIENCE_SECONDS = 60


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


class CacheFile:
    """An SQLite file to which no connection stays open, so that copies of this object are safe."""

    def __init__(self, path: FilePath) -> None:
        self.path = as_path(path, "cache_path")

    def _is_other_format(self) -> bool:
        if not self.path.exists():
            return False
        with self.path.open("rb") as file:
            return file.read(len(_SQLITE_SIGNATURE)) not in (b"", _SQLITE_SIGNATURE)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, _PATIENCE_SECONDS)) as database, database:
                yield database
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise self._refusal(f"cannot be used as an LCIT cache ({error})") from error

    def _refusal(self, fault: str) -> ValueError:
        return ValueError(
            f"The cache {self.path} {fault}. It was left untouched: choose another cache_path, "
            "or delete it."
        )

    @staticmethod
    def _has_other_tables(database: sqlite3.Connection) -> bool:
        """Whether the file holds more than the results of searches."""
        query = "SELECT count(*) FROM sqlite_master WHERE tbl_name != ?"
        return bool(database.execute(query, [SEARCH_TABLE]).fetchone()[0])


class LcitCache(CacheFile):
    """P-values by query. Each new one is on disk before `add` returns.

    `find` and `add` are for a file that `is_current`, as those from `open_cache` are.
    """

    def __init__(
        self, path: FilePath, values: Floats, settings: Mapping[str, object], revision: int
    ) -> None:
        super().__init__(path)
        header = {
            "format": FORMAT,
            "version": VERSION,
            "revision": revision,
            "shape": list(values.shape),
            "data_sha256": hashlib.sha256(values.astype("<f8").tobytes()).hexdigest(),
            "settings": dict(settings),
        }
        is_json = self._is_other_format()
        stored = self._read_json() if is_json else self._open_database(header)
        self.is_current = not is_json and stored.get("revision") == revision
        # Another release may have encoded the same table differently, and its results go unused.
        for field, fault in (
            ("shape", "was made for other data"),
            ("data_sha256", "was made for other data"),
            ("settings", f"was made with other settings, {str(stored.get('settings'))[:500]}"),
        ):
            if self.is_current and stored.get(field) != header[field]:
                raise self._refusal(fault)
        p_values = stored.get("p_values")
        if not isinstance(p_values, dict) or not all(map(is_p_value, p_values.values())):
            raise self._refusal("is damaged: it holds something other than p-values")
        self.p_values = {query: float(p_value) for query, p_value in p_values.items()}

    def find(self, query: str) -> float | None:
        """A stored result, which another process may have added since the file was opened."""
        if query in self.p_values:
            return self.p_values[query]
        with self._transaction() as database:
            row = database.execute("SELECT p FROM p_values WHERE query = ?", [query]).fetchone()
        return row and row[0]

    def add(self, query: str, p_value: float) -> None:
        """Store a result."""
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO p_values VALUES (?, ?)", [query, p_value])

    def _read_json(self) -> dict[str, Any]:
        stored = read_json(self.path, FORMAT)
        if stored.get("version") != 1:
            raise self._refusal("is in a format version that this release does not know")
        return stored

    def _open_database(self, header: Mapping[str, object]) -> dict[str, Any]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction() as database:
            if not self._has_other_tables(database):
                # Another process may be creating the same file, so look again under the lock.
                database.execute("BEGIN IMMEDIATE")
                if not self._has_other_tables(database):
                    database.execute("CREATE TABLE header (field TEXT PRIMARY KEY, json TEXT)")
                    database.execute("CREATE TABLE p_values (query TEXT PRIMARY KEY, p REAL)")
                    fields = [(field, json.dumps(value)) for field, value in header.items()]
                    database.executemany("INSERT INTO header VALUES (?, ?)", fields)
            rows = database.execute("SELECT field, json FROM header")
            stored = {field: json.loads(text) for field, text in rows}
            if (stored.get("format"), stored.get("version")) != (FORMAT, VERSION):
                raise self._refusal("is in a format version that this release does not know")
            return stored | {"p_values": dict(database.execute("SELECT query, p FROM p_values"))}


def is_p_value(value: object) -> bool:
    """Whether a stored value is a number from 0 to 1."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1
