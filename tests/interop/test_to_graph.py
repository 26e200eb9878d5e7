import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges

from causallearn_pnlflow import LCIT, edge_stability, fit_model, metrics, to_graph

NAMES = ["y", "a", "b"]
MATRIX = np.array([[0, 0, 0], [1, 0, 0], [1, 0, 0]])


@pytest.fixture
def data(rng):
    # A full grid of a and b, so that PC cannot link them by chance.
    a, b = rng.permutation(np.mgrid[-1:1:30j, -1:1:30j].reshape(2, -1), axis=1)
    e = rng.uniform(-1, 1, 900)
    return pd.DataFrame({"y": a + b + e / 2, "a": a, "b": b})


def direct_lingam(data):
    import lingam

    return lingam.DirectLiNGAM().fit(data)


FORMS = {
    "pc": lambda data: pc(data.to_numpy(), show_progress=False, node_names=NAMES),
    "ges": lambda data: ges(data.to_numpy(), node_names=NAMES),
    "networkx": lambda _: nx.DiGraph([("b", "y"), ("a", "y")]),
    "numbered networkx": lambda _: nx.DiGraph([(2, 0), (1, 0)]),
    "frame": lambda _: pd.DataFrame(MATRIX, NAMES, NAMES).loc[["b", "y", "a"]],
    "matrix": lambda _: MATRIX > 0,
    "lists": lambda _: MATRIX.tolist(),
    "lingam": direct_lingam,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_works_wherever_a_graph_is_taken(form, data):
    truth = to_graph(MATRIX, NAMES)
    assert metrics.compare(truth, form(data)).shd == metrics.sid(form(data), truth) == 0
    assert fit_model(data, form(data)).graph == truth
    stability = edge_stability(data, form, n_resamples=1, show_progress=False)
    assert stability.consensus() == truth


def test_end_marks_are_kept(data):
    graph = to_graph(fci(data.to_numpy(), show_progress=False), NAMES)
    assert "a o-> y" in repr(graph)
    with pytest.raises(ValueError, match="y <-o a"):
        fit_model(data, graph)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (0.5 * MATRIX, "not 0.5"),
        (MATRIX.T - MATRIX, "not -1"),
        (MATRIX[:2], "square"),
        (np.eye(2), "cannot cause itself"),
        (pd.DataFrame(MATRIX, list("xyz"), NAMES), "same names"),
        ("graph.dot", "not str"),
    ],
)
def test_what_is_no_graph_is_named(graph, message):
    with pytest.raises((TypeError, ValueError), match=message):
        to_graph(graph)


def test_lcit_takes_names(data):
    test = LCIT(data)
    assert test("a", "b", ["y"]) == test("a", 2, "y") == test(1, 2, [0]) < 1e-6
    with pytest.raises(ValueError, match="'c'"):
        test("a", "c")


@pytest.mark.parametrize("names", [["X1", "X2", "Y"], ["X0", "X1", "X2"], ["X3", "X2", "X1"]])
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, nx.DiGraph])
def test_a_form_without_names_goes_by_position_whatever_the_columns_are_called(form, names, data):
    graph = form(MATRIX)
    truth = nx.DiGraph(pd.DataFrame(MATRIX, names, names))
    assert metrics.compare(truth, graph).shd == metrics.compare(graph, truth).shd == 0
    model = fit_model(data.set_axis(names, axis=1), graph)
    assert metrics.compare(truth, model.graph).shd == 0


def test_the_hosts_made_up_names_go_by_position_unless_that_is_ambiguous(data):
    graph = GeneralGraph([GraphNode(f"X{j}") for j in (1, 2, 3)])
    graph.add_directed_edge(*graph.nodes[:2])
    model = fit_model(data.set_axis(["X0", "X1", "X2"], axis=1), graph)
    assert list(model.graph.to_networkx().edges) == [("X0", "X1")]
    with pytest.raises(ValueError, match="ambiguous"):
        fit_model(data.set_axis(["X3", "X2", "X1"], axis=1), graph)
