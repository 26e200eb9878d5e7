"""Both caches beside other processes, and when their file changes under them."""

import _thread
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from causallearn_pnlflow import LCIT
from causallearn_pnlflow.results import cache_file
from causallearn_pnlflow.results.lcit_cache import LcitCache
from causallearn_pnlflow.results.search_cache import SearchCache

DATA = np.random.default_rng(0).normal(size=(60, 3))
LOCKER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], timeout=0)
try:
    database.executescript(sys.argv[2])
    print("granted", flush=True)
except sqlite3.OperationalError as error:
    print(error, flush=True)
sys.stdin.read()
"""


class Plain:
    def __init__(self, path):
        cache = LcitCache(path, DATA, {}, 1)
        self.add, self.find = lambda: cache.add("q", 0.5), lambda: cache.find("q") == 0.5


class Search:
    def __init__(self, path):
        cache = SearchCache(path)
        self.add, self.find = lambda: cache.add("q", [0.5]), lambda: cache.find("q", 1) == [0.5]


@pytest.fixture(params=[Plain, Search])
def kind(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.db"


@contextmanager
def other_process(path, script):
    command = [sys.executable, "-IS", "-c", LOCKER, path, script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as own:
        own.answer = own.stdout.readline().strip()
        yield own


def test_opening_a_cache_keeps_this_processs_locks(kind, path):
    kind(path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("BEGIN IMMEDIATE")
        assert not kind(path).find()
        with other_process(path, "BEGIN IMMEDIATE") as other:
            assert other.answer == "database is locked"


@pytest.mark.parametrize(
    "script", ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN; SELECT * FROM sqlite_master"]
)
def test_a_locked_file_is_called_locked(kind, script, path, monkeypatch):
    monkeypatch.setattr(cache_file, "_PATIENCE_SECONDS", 0.02)
    monkeypatch.setattr(cache_file, "_ATTEMPT_SECONDS", 0.01)
    cache = kind(path)
    with other_process(path, script), pytest.raises(TimeoutError, match=r"locked.*try again"):
        kind(path).add()
    cache.add()
    assert cache.find()


def test_a_lock_is_waited_for_and_ctrl_c_ends_the_wait(kind, path, monkeypatch):
    monkeypatch.setattr(cache_file, "_ATTEMPT_SECONDS", 0.01)
    cache = kind(path)
    with other_process(path, "BEGIN EXCLUSIVE") as other:
        start = time.monotonic()
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            threading.Timer(0.1, _thread.interrupt_main).start()
            cache.find()
        assert time.monotonic() - start < 10
        threading.Timer(0.1, other.stdin.close).start()
        cache.add()
    assert cache.find()


def test_a_killed_writer_loses_no_finished_result(kind, path):
    kind(path).add()
    # A small page cache makes the unfinished write reach the file.
    script = "PRAGMA cache_size = 1; BEGIN; CREATE TABLE half AS SELECT zeroblob(500000)"
    with other_process(path, script) as other:
        other.kill()
    assert path.stat().st_size > 100_000
    assert kind(path).find()


@pytest.mark.parametrize(
    ("data", "options", "fault"), [(DATA**3, {}, "data"), (DATA, {"random_state": 1}, "settings")]
)
@pytest.mark.parametrize("replace", [shutil.copyfile, lambda new, old: new.replace(old)])
def test_a_live_test_never_uses_another_tests_file(data, options, fault, replace, path):
    live, other = LCIT(DATA, cache_path=path), path.with_name("other.db")
    LCIT(data, cache_path=other, **options)(0, 1)
    replace(other, path)
    before = path.read_bytes()
    for use in (lambda: live(0, 1), lambda: live._cache.add("0,2|", 0.5)):
        with pytest.raises(ValueError, match=f"replaced while in use.*other {fault}"):
            use()
    assert path.read_bytes() == before


def write_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE p_values (query, p)")
        database.execute("CREATE TABLE search_p_values (digest, json)")


@pytest.mark.parametrize(
    "write",
    [write_database, lambda path: path.write_text("1"), lambda path: path.write_text("a,b")],
)
def test_an_unrelated_file_is_never_written(kind, write, path):
    cache = kind(path)
    path.unlink()
    write(path)
    before = path.read_bytes()
    for use in (cache.find, cache.add, lambda: kind(path)):
        with pytest.raises(ValueError, match=r"cache\.db") as refusal:
            use()
        assert "delete" not in str(refusal.value)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_a_deleted_cache_starts_afresh(kind, tmp_path):
    cache = kind(path := tmp_path / "folder" / "cache.db")
    shutil.rmtree(path.parent)
    assert not cache.find()
    cache.add()
    assert kind(path).find()


def test_a_value_damaged_after_opening_is_not_served(path):
    live = LCIT(DATA, cache_path=path)
    with (
        other_process(path, "INSERT INTO p_values VALUES ('0,1|', 7)"),
        pytest.raises(ValueError, match="damaged"),
    ):
        live(0, 1)


def test_a_read_only_file_is_served_and_is_not_called_damaged(kind, path, monkeypatch):
    kind(path).add()
    # Permissions would not stop a test that runs as root.
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **kw: connect(f"{path.as_uri()}?mode=ro", uri=True, **kw)
    )
    assert kind(path).find()
    with pytest.raises(OSError, match="permissions"):
        kind(path).add()
