import copy
import pickle
import shutil
import sqlite3
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from causallearn.search.ConstraintBased.PC import pc
from joblib import Parallel, delayed

from causallearn_pnlflow import LCIT, lcit

SAMPLES = Path(__file__).parents[1] / "released" / "samples"
SAMPLE_DATA = np.arange(120.0).reshape(40, 3) ** 2 % 31


@pytest.fixture
def data(rng):
    return rng.normal(size=(1200, 3)).cumsum(axis=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.db"


def run(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def stored(path):
    return dict(run(path, "SELECT * FROM p_values"))


def forbid_computing(monkeypatch):
    monkeypatch.setattr(LCIT, "_p_value", lambda *args: pytest.fail("the cache was not used"))


def test_a_second_search_is_served_from_disk(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = pc(data, indep_test="lcit", cache_path="bare", show_progress=False)
    forbid_computing(monkeypatch)
    second = pc(data, indep_test="lcit", cache_path=tmp_path / "bare", show_progress=False)
    assert second.G == first.G
    assert [file.name for file in tmp_path.iterdir()] == ["bare"]


@pytest.mark.parametrize("name", ["lcit_cache_v1.json", "lcit_cache_v2.sqlite"])
def test_a_released_cache_stays_intact_and_is_not_served(name, path, monkeypatch):
    shutil.copy(SAMPLES / name, path)
    expected = LCIT(SAMPLE_DATA)(0, 1, [2])
    with monkeypatch.context() as patch:
        patch.setattr(LCIT, "_p_value", lambda *args: 0.123)
        assert LCIT(SAMPLE_DATA, cache_path=path)(0, 1) == 0.123
    assert LCIT(SAMPLE_DATA, cache_path=path)(0, 1, [2]) == expected
    forbid_computing(monkeypatch)
    assert LCIT(SAMPLE_DATA, cache_path=path)(0, 1, [2]) == expected
    assert path.read_bytes() == (SAMPLES / name).read_bytes()


def test_an_old_cache_in_a_read_only_folder_is_passed_over(path, monkeypatch):
    shutil.copy(SAMPLES / "lcit_cache_v2.sqlite", path)
    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr("os.access", lambda *args: False)
    assert LCIT(SAMPLE_DATA, cache_path=path)(0, 1) == LCIT(SAMPLE_DATA)(0, 1)
    assert list(path.parent.iterdir()) == [path]


def test_one_file_never_mixes_two_revisions(data, path, monkeypatch):
    first = LCIT(data, cache_path=path)(0, 1)
    monkeypatch.setattr(lcit, "REVISION", 99)
    second = LCIT(data, cache_path=path)(0, 2)
    assert stored(path) == {"0,1|": first}
    assert stored(path.with_name("cache.db.revision99")) == {"0,2|": second}


def test_a_pickle_keeps_its_results_but_serves_only_this_revisions(data, path, monkeypatch):
    test = LCIT(data, cache_path=path)
    old, pickled = test(0, 1), pickle.dumps(test)
    monkeypatch.setattr(LCIT, "_p_value", lambda *args: 0.123)
    assert pickle.loads(pickled)(0, 1) == old
    monkeypatch.setattr(lcit, "REVISION", 99)
    later = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert later(0, 1) == 0.123
    assert later._superseded == [{"0,1|": old}]


def test_copies_that_share_a_file_use_each_others_results(data, path, monkeypatch):
    first = LCIT(data, cache_path=path)
    second, third = copy.deepcopy(first), pickle.loads(pickle.dumps(first))
    found = first(0, 1), second(0, 2), third(1, 2)
    forbid_computing(monkeypatch)
    assert (third(0, 1), first(0, 2), second(1, 2)) == found


def test_two_processes_lose_no_result(path, rng):
    data, pairs = rng.normal(size=(40, 20)), list(combinations(range(20), 2))

    def ask(pairs):
        test = LCIT(data, cache_path=path)
        return [test(*pair) for pair in pairs]

    Parallel(2)(delayed(ask)(half) for half in (pairs[::2], pairs[1::2]))
    assert len(stored(path)) == len(pairs)


def test_other_data_or_settings_are_refused(data, path):
    LCIT(data, cache_path=path)(0, 1)
    before = path.read_bytes()
    for options in ({"recipe": "paper"}, {"random_state": 1}, {"missing": "drop"}):
        with pytest.raises(ValueError, match="other settings"):
            LCIT(data, cache_path=path, **options)
    data[600, 1] = np.nextafter(data[600, 1], 9)
    with pytest.raises(ValueError, match="other data"):
        LCIT(data, cache_path=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(b"\xff\x00\x80"),
        lambda path: path.write_text("[" * 200_000),
        lambda path: path.write_text("[" * 200_000 + '"causallearn_pnlflow LCIT cache"'),
        lambda path: path.write_text('{"data_hash": "abc", "0;1": 0.5}'),
        lambda path: run(path, "DROP TABLE header"),
        lambda path: run(path, "UPDATE header SET json = '99' WHERE field = 'version'"),
        lambda path: run(path, "UPDATE p_values SET p = 7"),
    ],
)
def test_a_damaged_or_foreign_file_is_named_and_left_alone(data, path, damage):
    LCIT(data, cache_path=path)(0, 1)
    damage(path)
    damaged = path.read_bytes()
    with pytest.raises(ValueError, match=r"cache\.db"):
        LCIT(data, cache_path=path)
    assert path.read_bytes() == damaged


def test_an_unseeded_fast_test_reopens_its_cache_and_keeps_the_files_mode(data, path):
    LCIT(data, cache_path=path, random_state=None)(0, 1)
    path.chmod(0o600)
    mode = path.stat().st_mode
    LCIT(data, cache_path=path, random_state=None)(0, 2)
    assert len(stored(path)) == 2
    assert path.stat().st_mode == mode
