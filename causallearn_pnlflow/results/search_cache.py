"""The p-values of searches on disk, filed under a digest of all that they depend on."""

import json
import sqlite3
from collections.abc import Sequence

from .cache_file import SEARCH_TABLE, CacheFile, is_p_value, table_names
from .files import FilePath


class SearchCache(CacheFile):
    """A table of its own in an SQLite file, which may also be an `LcitCache`."""

    def __init__(self, path: FilePath) -> None:
        super().__init__(path)
        # A bad file is refused now, before any search begins.
        with self._transaction():
            pass

    def find(self, digest: str, count: int) -> list[float] | None:
        """The `count` results of one batch of tests, if they are stored."""
        with self._transaction() as database:
            query = f"SELECT json FROM {SEARCH_TABLE} WHERE digest = ?"
            if not (row := database.execute(query, [digest]).fetchone()):
                return None
            found = json.loads(str(row[0]))
        if not isinstance(found, list) or len(found) != count or not all(map(is_p_value, found)):
            raise self._refusal("is damaged: it holds something other than p-values")
        return found

    def add(self, digest: str, p_values: Sequence[float]) -> None:
        """Store the results of one batch."""
        with self._transaction(write=True) as database:
            row = [digest, json.dumps(list(p_values))]
            database.execute(f"INSERT OR IGNORE INTO {SEARCH_TABLE} VALUES (?, ?)", row)

    def _has_tables(self, database: sqlite3.Connection) -> bool:
        # Any header of ours will do, since a digest says all that its row depends on.
        self._read_header(database)
        return SEARCH_TABLE in table_names(database)

    def _create_tables(self, database: sqlite3.Connection) -> None:
        database.execute(f"CREATE TABLE {SEARCH_TABLE} (digest TEXT PRIMARY KEY, json TEXT)")
