import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode

import causallearn_pnlflow as pf
from causallearn_pnlflow.interop.matching import named_like

EDGE = np.array([[0, 1], [0, 0]])
NUMBERED = {
    "networkx": nx.DiGraph([(0, 1)]),
    "frame": pd.DataFrame(EDGE, [0, 1], [0, 1]),
    "reordered frame": pd.DataFrame(EDGE.T, [1, 0], [1, 0]),
}


def host():
    graph = GeneralGraph([GraphNode("X1"), GraphNode("X2")])
    graph.add_directed_edge(*graph.nodes)
    return graph


def edges(graph):
    return list(graph.to_networkx().edges)


@pytest.mark.parametrize("graph", NUMBERED.values(), ids=NUMBERED)
def test_integers_are_labels_if_the_columns_have_them(graph):
    for names in ("10", "01", "210", "a10"):
        assert edges(named_like(graph, list(names))) == [("0", "1")]
    assert edges(named_like(graph, ["b", "a"])) == [("b", "a")]
    for other in (*NUMBERED.values(), pf.to_graph(EDGE.T, ["1", "0"])):
        assert pf.metrics.compare(graph, other).shd == pf.metrics.compare(other, graph).shd == 0


@pytest.mark.parametrize(
    ("graph", "names", "searched"),
    [
        (NUMBERED["networkx"], ["1", "2"], False),
        (NUMBERED["networkx"], ["1", "0"], True),
        (pd.DataFrame(EDGE), ["1", "0"], False),
        (host(), ["X2", "X1"], False),
        (host(), ["X2", "y", "X1"], False),
        (pf.to_graph(EDGE), ["1", "0"], False),
        (pf.to_graph(EDGE), ["X0", "X1"], False),
        (pf.to_graph(EDGE), ["X2", "X1"], True),
        (EDGE, ["X0", "X1", "X2"], False),
    ],
)
def test_what_could_be_read_two_ways_is_refused(graph, names, searched):
    with pytest.raises(ValueError, match=r"ambiguous|cannot be matched"):
        named_like(graph, names, searched=searched)


def test_real_names_in_another_order():
    names = ["X2", "X1"]
    for graph in (nx.DiGraph([("X1", "X2")]), pf.to_graph(host())):
        assert edges(named_like(graph, names)) == [("X1", "X2")]
    assert edges(named_like(host(), names, searched=True)) == [("X2", "X1")]
    assert edges(pf.to_graph(EDGE, names)) == [("X2", "X1")]


def test_the_public_functions_agree_on_integer_labels(rng):
    cause, noise = rng.uniform(-1, 1, (2, 200))
    data, graph = pd.DataFrame({1: 2 * cause + noise, 0: cause}), NUMBERED["networkx"]
    assert edges(pf.fit_model(data, graph).graph) == [("0", "1")]
    found = pf.estimate_effect(data, graph, "0", "1", [0.5], reference=0)
    assert found.table["mean"].item() == pytest.approx(1, abs=0.3)
