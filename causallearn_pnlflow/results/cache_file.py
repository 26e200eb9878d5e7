"""The SQLite file behind `cache_path`: its locks, and what its errors mean to a user.

Only SQLite may open such a file. On POSIX, closing any handle on a file drops every lock that the
process holds on it, those of its other threads included.
"""

import json
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager

from .files import FilePath, as_path

FORMAT = "causallearn_pnlflow LCIT cache"
# Searches keep their p-values apart, since theirs are screened, or are another test's.
SEARCH_TABLE = "search_p_values"

# How long to wait for another process to finish its write, which takes milliseconds.
_PATIENCE_SECONDS = 60
# SQLite ignores Ctrl-C while it waits, so it is asked to wait only this long at a time.
_ATTEMPT_SECONDS = 0.25
# These errors come from the disk or its permissions, and say nothing against the file's content.
_STORAGE_ERRORS = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)


class NotSqliteError(ValueError):
    """The file holds something, and it is no SQLite database."""


class CacheFile(ABC):
    """An SQLite file to which no connection stays open, so that copies of this object are safe.

    The file may thus be deleted or replaced between two transactions, and each checks it afresh.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = as_path(path, "cache_path")

    @abstractmethod
    def _has_tables(self, database: sqlite3.Connection) -> bool:
        """Whether this cache's tables exist yet. Somebody else's database is refused."""

    @abstractmethod
    def _create_tables(self, database: sqlite3.Connection) -> None:
        """Add this cache's tables."""

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A connection that sees one state of the file, in which this cache's tables exist."""
        size = self.path.stat().st_size if self.path.exists() else 0
        # SQLite takes a file of one byte for an empty one, and would overwrite it.
        if size == 1:
            raise self._refusal("is no SQLite file", NotSqliteError)
        if size and not write:
            with self._locked("DEFERRED") as database:
                if self._has_tables(database):
                    yield database
                    return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._locked("EXCLUSIVE") as database:
            if not self._has_tables(database):
                self._create_tables(database)
            yield database

    @contextmanager
    def _locked(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            with (
                closing(sqlite3.connect(self.path, timeout=_ATTEMPT_SECONDS)) as database,
                database,
            ):
                _begin(database, mode)
                yield database
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> Exception:
        code = _primary_code(error)
        if code == sqlite3.SQLITE_BUSY:
            return TimeoutError(
                f"The cache {self.path} is still locked by another connection after "
                f"{_PATIENCE_SECONDS} seconds. Its results are safe: try again when the other "
                "program has finished with it."
            )
        if code in _STORAGE_ERRORS:
            return OSError(
                f"The cache {self.path} cannot be read or written ({error}). Check the free space "
                "and the permissions of the file and its folder, or choose another cache_path."
            )
        if code == sqlite3.SQLITE_NOTADB:
            return self._refusal("is no SQLite file", NotSqliteError)
        return self._refusal(f"is damaged or is some other database ({error})")

    def _refusal(self, fault: str, kind: type[ValueError] = ValueError) -> ValueError:
        return kind(
            f"The cache {self.path} {fault}. It was left untouched: choose another cache_path."
        )

    def _read_header(self, database: sqlite3.Connection) -> dict[str, object] | None:
        """LCIT's header, or None if the file holds at most the results of searches."""
        if not (tables := table_names(database) - {SEARCH_TABLE}):
            return None
        rows = database.execute("SELECT field, json FROM header") if "header" in tables else ()
        header = {field: json.loads(str(text)) for field, text in rows}
        if header.get("format") != FORMAT:
            raise self._refusal("is some other database")
        return header


def table_names(database: sqlite3.Connection) -> set[str]:
    """The names of the tables and views."""
    return {name for (name,) in database.execute("SELECT tbl_name FROM sqlite_master")}


def is_p_value(value: object) -> bool:
    """Whether a stored value is a number from 0 to 1."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1


def _begin(database: sqlite3.Connection, mode: str) -> None:
    """Wait for the only lock that the transaction will need."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            database.execute(f"BEGIN {mode}")
            # A deferred transaction takes its lock at the first read.
            table_names(database)
        except sqlite3.OperationalError as error:
            if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            database.rollback()
        else:
            return


def _primary_code(error: Exception) -> int:
    """SQLite's result code without the detail in its upper bytes, or 0 for Python's own errors."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
