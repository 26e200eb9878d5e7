import numpy as np
import pytest
from causallearn.graph.SHD import SHD
from causallearn.utils.DAG2CPDAG import dag2cpdag

from causallearn_pnlflow import metrics, simulate
from causallearn_pnlflow.results.graph import ResultGraph


def graph(names, *edges):
    return ResultGraph(list(names), np.array([[a + b in edges for b in names] for a in names]))


CHAIN = graph("abc", "ab", "bc")


def test_shd_agrees_with_the_host_on_dags_and_cpdags():
    for seed in range(15):
        truth, other = (simulate.graph(6, 5, random_state=seed + k).truth for k in (0, 100))
        for estimate in (other, dag2cpdag(other), dag2cpdag(truth)):
            assert metrics.compare(truth, estimate).shd == SHD(truth, estimate).get_shd()


def test_nodes_are_matched_by_name():
    assert metrics.compare(CHAIN, graph("cab", "ab", "bc")) == (0, 0, 0, 0, 0, 0, 1, 1)
    with pytest.raises(ValueError, match="node_names"):
        metrics.compare(CHAIN, graph("abd"))


def test_each_kind_of_error_is_counted():
    truth = graph("abcde", "ab", "bc", "cd", "de")
    found = metrics.compare(truth, graph("abcde", "ab", "cb", "cd", "dc", "ae"))
    assert found == metrics.Comparison(4, None, 1, 1, 1, 1, 0.25, 0.25)


def test_empty_graphs_survive():
    # With no parents to adjust for, b and c each seem to affect their ancestors: three pairs.
    assert metrics.compare(CHAIN, graph("abc")) == (2, 3, 2, 0, 0, 0, 1, 0)
    assert metrics.compare(graph("a"), graph("a")).sid == 0


def test_sid_forgives_extra_edges_and_refuses_undirected_ones():
    assert metrics.sid(CHAIN, graph("abc", "ab", "bc", "ac")) == 0
    assert metrics.sid(graph("ab", "ab"), graph("ab", "ba")) == 2
    with pytest.raises(ValueError, match="undirected"):
        metrics.sid(CHAIN, dag2cpdag(CHAIN))


def test_order_divergence_counts_edges_against_the_order():
    assert [metrics.order_divergence(CHAIN, list(o)) for o in ("abc", "cab", "cba")] == [0, 1, 2]


def test_two_way_auc():
    assert metrics.two_way_auc([1, 1, -1, -1], [3, 0, 1, -2]) == 0.75
    assert metrics.two_way_auc([1, 0, -1], [1, 2, -1]) == 0.75
    with pytest.raises(ValueError, match="labels"):
        metrics.two_way_auc([0, 1], [0.2, 0.3])
