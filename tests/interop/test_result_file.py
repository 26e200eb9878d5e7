import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from causallearn.search.ConstraintBased.PC import pc

from causallearn_pnlflow import LCIT

SAMPLES = Path(__file__).parents[1] / "released" / "samples"


@pytest.fixture
def data(rng):
    return rng.normal(size=(1200, 3)).cumsum(axis=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.json"


def stored(path):
    return json.loads(path.read_text())["p_values"]


def forbid_computing(monkeypatch):
    monkeypatch.setattr(LCIT, "_p_value", lambda *args: pytest.fail("the cache was not used"))


def test_a_second_search_is_served_from_disk(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = pc(data, indep_test="lcit", cache_path="bare", show_progress=False)
    forbid_computing(monkeypatch)
    second = pc(data, indep_test="lcit", cache_path=tmp_path / "bare", show_progress=False)
    assert second.G == first.G
    assert [file.name for file in tmp_path.iterdir()] == ["bare"]


def test_the_version_1_sample_opens_whole(path, monkeypatch):
    shutil.copy(SAMPLES / "lcit_cache_v1.json", path)
    forbid_computing(monkeypatch)
    test = LCIT(np.arange(120.0).reshape(40, 3) ** 2 % 31, cache_path=path)
    assert {"0,1|": test(0, 1), "0,1|2": test(1, 0, [2])} == stored(path)


def test_an_interrupted_write_keeps_every_finished_result(data, path, monkeypatch):
    test = LCIT(data, cache_path=path)
    finished = test(0, 1)

    def interrupted(descriptor):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", interrupted)
        with pytest.raises(KeyboardInterrupt):
            test(0, 2)
    assert stored(path) == {"0,1|": finished}
    assert list(path.parent.iterdir()) == [path]


def test_copies_that_share_a_file_keep_each_others_results(data, path):
    first = LCIT(data, cache_path=path)
    second = copy.deepcopy(first)
    first(0, 1), second(0, 2), first(1, 2)
    assert len(stored(path)) == 3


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
        lambda text: b"",
        lambda text: text[:-9],
        lambda text: b"\xff\x00\x80",
        lambda text: b"[1, 2]",
        lambda text: b'{"data_hash": "abc", "0;1": 0.5}',
        lambda text: text.replace(b'"version": 1', b'"version": 99'),
        lambda text: text.replace(b'"0,1|"', b'"0,2|": NaN, "0,1|"'),
    ],
)
def test_a_damaged_or_foreign_file_is_named_and_left_alone(data, path, damage):
    LCIT(data, cache_path=path)(0, 1)
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    with pytest.raises(ValueError, match=r"cache\.json"):
        LCIT(data, cache_path=path)
    assert path.read_bytes() == damaged


def test_an_unseeded_fast_test_reopens_its_cache_and_keeps_the_files_mode(data, path):
    LCIT(data, cache_path=path, random_state=None)(0, 1)
    path.chmod(0o600)
    LCIT(data, cache_path=path, random_state=None)(0, 2)
    assert len(stored(path)) == 2
    assert path.stat().st_mode & 0o777 == 0o600
