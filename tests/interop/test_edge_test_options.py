import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from causallearn.utils import cit
from joblib import parallel_config

from causallearn_pnlflow import (
    LCIT,
    PaperRecipe,
    cafpono_order,
    cafpono_series,
    load_graph,
    prune_order,
)
from causallearn_pnlflow.independence.lcit.tester import FastLcit
from causallearn_pnlflow.interop.host_tests import HostTest
from causallearn_pnlflow.paper.lcit import PaperLcit

prune = partial(prune_order, order=[0, 1, 2], hidden=False, show_progress=False)


@pytest.fixture
def data(rng):
    return rng.uniform(-1, 1, (120, 3)).cumsum(1)


def same(first, second):
    return first == second and np.array_equal(first.p_values, second.p_values, equal_nan=True)


@pytest.mark.parametrize(
    ("search", "tester"),
    [
        (partial(cafpono_order, show_progress=False), FastLcit),
        (partial(cafpono_series, lags=1, hidden=False, show_progress=False), FastLcit),
        (partial(prune, environments=np.arange(120) % 2), FastLcit),
        (partial(prune, indep_test="kci", kernelZ="Linear"), HostTest),
    ],
)
def test_a_second_search_tests_nothing(search, tester, data, tmp_path, monkeypatch):
    first = search(data, cache_path=tmp_path / "c")
    monkeypatch.delattr(tester, "__call__")
    with parallel_config("threading"):
        assert same(search(data, cache_path=tmp_path / "c", n_jobs=2), first)


def test_the_published_test_is_cached_by_seed(data, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(PaperLcit, "__call__", lambda _, qs: asked.append(1) or [0.5] * len(qs))
    for seed in (0, 0, 1):
        prune(data, recipe=PaperRecipe(), random_state=seed, cache_path=tmp_path / "c")
    assert len(asked) == 2


def test_one_file_never_serves_another_table_test_or_option(data, tmp_path):
    path, other = tmp_path / "c", data.copy()
    other[10:-10, 2] = other[10:-10, 2][::-1]
    for table, options in [
        (data, {}),
        (data, {"clusters": np.arange(120) // 4}),
        (data, {"indep_test": "fisherz"}),
        (other, {"indep_test": "fisherz"}),
        (data, {"indep_test": "kci"}),
        (data, {"indep_test": "kci", "kernelX": "Linear"}),
    ]:
        assert same(prune(table, cache_path=path, **options), prune(table, **options))
    assert LCIT(data, cache_path=path)(0, 2, [1]) == LCIT(data)(0, 2, [1])
    assert same(prune(data, cache_path=path), prune(data))


def test_other_files_are_left_untouched(data, tmp_path):
    (tmp_path / "text").write_text("1")
    with closing(sqlite3.connect(tmp_path / "database")) as database:
        database.execute("CREATE TABLE patients (name)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(ValueError, match="left untouched"):
            prune(data, cache_path=path)
        assert path.read_bytes() == before


def test_options_reach_the_test_and_are_recorded(data, tmp_path):
    graph = prune(data, indep_test="kci", kernelX="Polynomial", polyd=np.int64(3))
    assert not same(graph, prune(data, indep_test="kci"))
    graph.save(tmp_path / "g")
    recorded = load_graph(tmp_path / "g").settings["test_options"]
    assert recorded == {"kernelX": "Polynomial", "polyd": 3}


def test_a_registered_test_takes_what_it_names(data, monkeypatch):
    class Fixed(cit.FisherZ):
        def __init__(self, data, answer, **kwargs):
            super().__init__(data, **kwargs)
            self.answer = answer

        def __call__(self, *query):
            return self.answer

    monkeypatch.setitem(cit._custom_ci_tests, "fixed", Fixed)
    assert prune(data, indep_test="fixed", answer=1.0).get_num_edges() == 0
    with pytest.raises(TypeError, match="mean 'answer'"):
        prune(data, indep_test="fixed", anwser=1.0)
    with pytest.raises(ValueError, match="test of your own"):
        prune(data, indep_test="fixed", answer=1.0, cache_path="c")


@pytest.mark.parametrize("search", [cafpono_order, prune, partial(cafpono_series, lags=1)])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cache_pth": "c"}, "mean 'cache_path'"),
        ({"n_job": 2}, "mean 'n_jobs'"),
        ({"kernelX": "Linear"}, "'lcit' has the option 'kernelX'"),
        ({"nominal": [0]}, "category"),
        ({"indep_test": "kci", "kernelx": "Linear"}, "takes kernelX"),
        ({"indep_test": "kci", "kernelZ": "Gausian"}, "cannot use"),
        ({"indep_test": None, "cache_path": "c"}, "nothing is tested"),
    ],
)
def test_a_slip_is_refused_before_the_data_is_read(search, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        search(None, **options)
