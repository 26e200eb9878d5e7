from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from causallearn_pnlflow import (
    LCIT,
    cafpono_order,
    cafpono_pair,
    edge_stability,
    invariant_parents,
    prune_order,
)

search = partial(cafpono_order, show_progress=False)


def schools(seed, count=20, size=20):
    """Three unrelated columns, most of whose variance lies between the schools."""
    rng = np.random.default_rng(seed)
    school = rng.permutation(np.arange(count).repeat(size))
    values = rng.normal(size=(count, 3))[school] + 0.3 * rng.normal(size=(len(school), 3))
    return pd.DataFrame(values, columns=list("abc")).assign(school=[f"s{k}" for k in school])


def joined(rng):
    return rng.normal(size=(60, 3))[rng.integers(60, size=400)]


def persistent(rng):
    return lfilter([1], [1, -0.85], rng.normal(size=(600, 3)), axis=0)


@pytest.mark.parametrize("draw", [joined, persistent])
@pytest.mark.parametrize("test", ["lcit", "fisherz"])
def test_unrelated_columns_get_no_edge(draw, test):
    graphs = [search(draw(np.random.default_rng(seed)), indep_test=test) for seed in range(3)]
    assert [graph.get_num_edges() for graph in graphs] == [0, 0, 0]
    assert max(graph.probabilities.max() for graph in graphs) < 0.5


@pytest.mark.parametrize("draw", [joined, persistent])
def test_a_true_edge_survives(draw, rng):
    data = draw(rng) @ [[1, 1.5, 0], [0, 1, 0], [0, 0, 1]]
    assert list(search(data).to_networkx().to_undirected().edges) == [("X1", "X2")]


def test_clusters_end_false_edges_and_are_no_node():
    data = schools(0)
    assert search(data.drop(columns="school")).get_num_edges() > 0
    graph = search(data, clusters="school")
    assert graph.get_node_names() == ["a", "b", "c"]
    assert graph.get_num_edges() == 0
    assert not prune_order(
        data, list("abc"), clusters="school", show_progress=False
    ).get_num_edges()


def test_neither_the_order_of_rows_nor_the_clusters_labels_matter():
    data = schools(1, count=40, size=8).assign(b=lambda d: d.b + 2 * d.a)
    shuffled = data.sample(frac=1, random_state=0)
    first = search(data, clusters="school")
    second = search(shuffled[list("abc")], clusters=shuffled.school.factorize()[0])
    assert first.get_num_edges() == 1
    np.testing.assert_allclose(first.probabilities, second.probabilities, atol=0.01)


def test_levels_of_clusters_are_no_shifts():
    data = schools(2, count=30)
    region = data.school.str[1:].astype(int) % 3
    assert not search(data, clusters="school", environments=region).shifts.any(axis=None)


@pytest.mark.parametrize("call", [search, cafpono_pair])
def test_random_walks_are_refused(call, rng):
    with pytest.raises(ValueError, match="cafpono_series"):
        call(rng.normal(size=(500, 2)).cumsum(0))


@pytest.mark.parametrize("draw", [joined, persistent])
def test_unrelated_pairs_are_independent(draw):
    verdicts = [cafpono_pair(draw(np.random.default_rng(k))[:, :2]).verdict for k in range(20)]
    assert verdicts.count("independent") >= 17


def test_a_sorted_table_loses_nothing(chain):
    found = search(chain.sort_values("b"))
    np.testing.assert_allclose(found.probabilities, search(chain).probabilities, atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": np.arange(400) % 4}, "at least 10"),
        ({"clusters": np.arange(399)}, "one label for each of the 400 rows"),
        ({"clusters": np.arange(400) % 40, "recipe": "paper"}, "clusters"),
    ],
)
def test_bad_clusters_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        search(schools(0).drop(columns="school"), **options)


def test_stability_draws_whole_clusters_and_passes_them_on():
    seen = []

    def spy(data, clusters):
        seen.append((list(data), np.unique(clusters, return_counts=True)[1].tolist()))
        return np.zeros((3, 3))

    edge_stability(schools(0), spy, clusters="school", n_resamples=3, show_progress=False)
    assert seen == [(list("abc"), [20] * 10)] * 3


def test_the_published_recipe_warns_that_it_counts_every_row(rng):
    with pytest.warns(UserWarning, match="takes them as independent"):
        LCIT(joined(rng), recipe="paper")


def test_a_row_counter_does_not_excuse_a_shared_trend(rng):
    time = np.arange(500)
    data = pd.DataFrame(time[:, None] / 100 + rng.normal(size=(500, 2))).assign(index=time)
    with (
        pytest.warns(UserWarning, match="counts the rows"),
        pytest.raises(ValueError, match="series"),
    ):
        search(data)


def test_the_effect_of_a_sort_key_is_kept_beside_series_that_persist(rng):
    year, (a, b, noise) = np.arange(600) // 50, persistent(rng).T
    graph = search({"year": year, "a": a, "b": b, "y": 0.4 * year + 0.3 * noise + a})
    assert sorted(graph.to_networkx().to_undirected()["y"]) == ["a", "year"]


def test_repeats_in_one_column_do_not_settle_a_direction():
    def score(rng):
        level, own = rng.normal(size=(2, 150)).repeat(6, 1)
        return cafpono_pair(level, level + 0.7 * own + 0.5 * rng.normal(size=900)).score

    assert abs(np.mean([score(np.random.default_rng(seed)) for seed in range(5)])) < 1.5


def test_a_pair_counts_its_clusters():
    tables = [schools(seed).drop(columns="c") for seed in range(8)]
    by_name = [cafpono_pair(own, clusters="school").verdict for own in tables]
    assert by_name.count("independent") >= 7
    first = tables[0]
    assert cafpono_pair(first.a, first.b).verdict != "independent"
    assert cafpono_pair(first.a, first.b, clusters=first.school).verdict == by_name[0]


def test_levels_of_clusters_refute_no_invariant_set():
    data = schools(2, count=30, size=10).assign(c=lambda d: d.c + 3 * d.a)
    region = data.school.str[1:].astype(int) % 3
    graph = invariant_parents(data, "c", region, clusters="school")
    assert graph.invariant
    assert "a" in graph.parents
