"""The p-values of searches on disk, filed under a digest of all that they depend on."""

import json
import sqlite3
from collections.abc import Sequence

from .files import FilePath
from .lcit_cache import FORMAT, SEARCH_TABLE, CacheFile, is_p_value


class SearchCache(CacheFile):
    """A table of its own in an SQLite file, which may also be an `LcitCache`."""

    def __init__(self, path: FilePath) -> None:
        super().__init__(path)
        if self._is_other_format():
            raise self._refusal("is no SQLite file")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction() as database:
            if self._has_other_tables(database) and not _is_lcit_cache(database):
                raise self._refusal("is some other database")
            database.execute(
                f"CREATE TABLE IF NOT EXISTS {SEARCH_TABLE} (digest TEXT PRIMARY KEY, json TEXT)"
            )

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
        with self._transaction() as database:
            row = [digest, json.dumps(list(p_values))]
            database.execute(f"INSERT OR IGNORE INTO {SEARCH_TABLE} VALUES (?, ?)", row)


def _is_lcit_cache(database: sqlite3.Connection) -> bool:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'header'").fetchone():
        return False
    row = database.execute("SELECT json FROM header WHERE field = 'format'").fetchone()
    return bool(row == (json.dumps(FORMAT),))
