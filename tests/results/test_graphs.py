import copy
import pickle

import networkx as nx
import numpy as np
import pytest
from causallearn.graph.AdjacencyConfusion import AdjacencyConfusion
from causallearn.graph.ArrowConfusion import ArrowConfusion
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode
from causallearn.graph.SHD import SHD
from causallearn.utils.DAG2CPDAG import dag2cpdag
from causallearn.utils.GraphUtils import GraphUtils

from causallearn_pnlflow import cafpono_order, cafpono_pair
from causallearn_pnlflow.results.graph import ResultGraph


@pytest.fixture
def graph(chain):
    return cafpono_order(chain, show_progress=False)


def test_works_with_the_hosts_tools(graph):
    c, a, b = nodes = [GraphNode(name) for name in "cab"]
    truth = GeneralGraph(nodes)
    truth.add_directed_edge(a, b)
    truth.add_directed_edge(b, c)
    assert graph == truth
    assert str(graph) == str(truth)
    assert SHD(truth, graph).get_shd() == 0
    assert AdjacencyConfusion(truth, graph).get_adj_precision() == 1
    assert ArrowConfusion(truth, graph).get_arrows_recall() == 1
    assert dag2cpdag(graph) == dag2cpdag(truth)
    assert len(GraphUtils.to_pydot(graph).get_edges()) == 2


def test_ancestors_match_networkx_on_random_dags(rng):
    for _ in range(30):
        shuffle = rng.permutation(8)
        adjacency = np.triu(rng.random((8, 8)) < 0.3, 1)[np.ix_(shuffle, shuffle)]
        graph, reference = ResultGraph(list("abcdefgh"), adjacency), nx.DiGraph(adjacency)
        for i, j in np.ndindex(8, 8):
            assert graph.is_ancestor_of(graph.nodes[i], graph.nodes[j]) == nx.has_path(
                reference, i, j
            )


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))])
def test_copies_keep_their_evidence(graph, chain, clone):
    for original in (graph, cafpono_pair(chain.a, chain.b)):
        twin = clone(original)
        assert twin == original
        assert repr(twin) == repr(original)
        assert twin.to_frame().equals(original.to_frame())


def test_conversions_agree_and_follow_mutation(graph):
    assert graph.to_numpy().tolist() == [[0, 0, 0], [0, 0, 1], [1, 0, 0]]
    edge = graph.to_networkx().edges["a", "b"]
    assert edge == graph.to_frame().set_index(["source", "target"]).loc["a", "b"].to_dict()
    assert (edge["p_value"], edge["probability"]) == (
        graph.p_values[1, 2],
        graph.probabilities[1, 2],
    )
    assert "a --> b" in repr(graph)
    graph.remove_connecting_edge(graph.get_node("a"), graph.get_node("b"))
    assert graph.to_frame().iloc[:, :4].to_numpy().tolist() == [
        ["b", "c", True, graph.p_values[2, 0]]
    ]


def test_an_undirected_edge_is_one_row_and_two_arcs():
    graph = ResultGraph(["a", "b"], np.array([[0, 1], [1, 0]]))
    assert graph.is_undirected_from_to(*graph.nodes)
    assert not graph.is_ancestor_of(*graph.nodes)
    assert graph.to_frame().to_numpy().tolist() == [["a", "b", False]]
    assert set(graph.to_networkx().edges) == {("a", "b"), ("b", "a")}


def test_no_level_brings_back_an_unlikely_edge(graph):
    assert graph.with_alpha(1 - 1e-9) == graph


def test_with_alpha_rethresholds_a_copy(chain):
    graph = cafpono_order(chain, indep_test="kci", show_progress=False)
    loose = graph.with_alpha(1 - 1e-9)
    assert loose.to_numpy().sum() == 3
    assert graph.to_numpy().sum() == 2
    assert loose.mechanism_fits == {"a": True, "b": True, "c": None}
    assert loose.with_alpha(0.001) == graph
