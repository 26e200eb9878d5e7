import copy
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from causallearn.graph.NodeType import NodeType
from causallearn.search.HiddenCausal.GIN.GIN import GIN

from causallearn_pnlflow import OrderedGraph, fit_model, load_graph, plots, simulate, to_graph
from causallearn_pnlflow.results.hidden_causes import HiddenCause, latent_names


def ordered(names=("a", "b", "c", "d")):
    """a --> b --> c, with a hidden cause of a, b and d."""
    dag = np.diag([1, 1, 0], 1)
    cause = HiddenCause((names[0], names[1], names[3]), 0.8)
    evidence = dag * [0, 0.95, 0.7, 0], dag * 0.3
    fits = dict.fromkeys(names, 0.5)
    p_values = np.where(dag, 1e-5, 0.5)
    return OrderedGraph(
        names, names, p_values, 0.01, 0 * dag, dag, fits, *evidence, None, None, [cause]
    )


def stored(graph, folder):
    graph.save(folder / "graph.json")
    return [load_graph(folder / "graph.json"), pickle.loads(pickle.dumps(graph)), copy.copy(graph)]


@pytest.fixture(scope="module")
def gin():
    """Its table has one latent cause of the even columns, and another of the odd ones."""
    noise = np.random.default_rng(0).uniform(-1, 1, (8, 300))
    first = noise[6]
    causes = np.array([first, 1.2 * first + noise[7]] * 3)
    table = (np.linspace(1, 1.5, 6)[:, None] * causes + 0.2 * noise[:6]).T
    return table, GIN(table, "hsic")


def test_hidden_causes_are_no_nodes_or_edges_of_the_result():
    graph = ordered()
    assert graph.hidden_causes.to_dict("index") == {
        "H1": {"children": ("a", "b", "d"), "probability": 0.8}
    }
    assert graph.get_node_names() == list(graph.to_networkx()) == list("abcd")
    assert graph.to_frame()["confounded"].tolist() == [True, False]
    assert graph.to_frame(near_misses=True)["in_graph"].tolist() == [True, True]
    for text in (repr(graph), graph._repr_html_()):
        assert "hidden cause H1 of: a, b, d  (probability 0.80)" in text
    assert '"H1" [label="H1", style=dashed];' in graph.to_dot()
    assert graph.to_dot().count('"H1" ->') == 3


def test_a_graph_without_hidden_causes_has_an_empty_frame():
    graph = to_graph([[0, 1], [0, 0]])
    assert graph.hidden_causes.empty
    assert list(graph.hidden_causes) == ["children", "probability"]
    assert graph.with_hidden() == graph


def test_with_hidden_adds_latent_roots_and_keeps_the_evidence():
    graph = ordered().with_hidden()
    assert graph.get_node("H1").get_node_type() == NodeType.LATENT
    assert graph.to_frame()[["source", "target", "probability"]].to_numpy().tolist() == [
        ["a", "b", 0.95],
        ["b", "c", 0.7],
        *(["H1", child, 0.8] for child in "abd"),
    ]
    assert graph.with_hidden() == graph
    assert graph.decided().to_frame()["directed"].tolist() == [True, False, True, True, True]
    assert latent_names(graph.decided()) == latent_names(to_graph(graph.to_networkx())) == ["H1"]
    graph.remove_node(graph.get_node("H1"))
    assert graph.hidden_causes.empty


def test_hidden_causes_survive_derived_graphs_and_storage(tmp_path):
    graph = ordered()
    for start in (graph, graph.with_hidden()):
        for own in (start, start.decided(), start.with_alpha(1e-9), start.subgraph(start.nodes)):
            for twin in stored(own, tmp_path):
                assert twin.hidden_causes.equals(graph.hidden_causes)
                assert latent_names(twin) == latent_names(own)
                assert twin.to_frame().equals(own.to_frame())
    assert graph.subgraph(graph.nodes[:3]).hidden_causes["children"].tolist() == [("a", "b")]
    assert graph.subgraph(graph.nodes[1:3]).hidden_causes.empty


def test_a_hidden_cause_never_takes_a_columns_name():
    names = ["H1", "HH1", "c", "d"]
    edited = ordered()
    edited.nodes[2].set_name("H1")
    for graph in (ordered(names), to_graph(ordered(), names)):
        assert graph.with_hidden().get_node_names() == [*names, "HHH1"]
        assert graph.hidden_causes["children"].tolist() == [("H1", "HH1", "d")]
    assert latent_names(edited.with_hidden()) == ["HH1"]


def test_gins_latent_nodes_survive(gin, tmp_path):
    graph = to_graph(gin[1])
    assert latent_names(graph) == ["L1", "L2"]
    assert sorted(map(len, graph.hidden_causes["children"])) == [3, 6]
    for twin in (*stored(graph, tmp_path), graph.subgraph(graph.nodes), graph.with_hidden()):
        assert latent_names(twin) == ["L1", "L2"]
        assert twin.hidden_causes.equals(graph.hidden_causes)
    lower = [name.lower() for name in graph.get_node_names()]
    assert latent_names(to_graph(graph, lower)) == ["l1", "l2"]
    assert graph.to_dot().count("style=dashed") == 2 + 7


def test_a_model_matches_gins_columns_by_their_numbers(gin):
    model = fit_model(pd.DataFrame(gin[0], columns=["a", "b", "c", "d", "e", "L1"]), gin[1])
    assert set(min(model.graph.hidden_causes["children"], key=len)) == {"b", "d", "L1"}
    assert model.sample(500).corr().min(axis=None) > 0.6


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"layout": "arcs"},
        {"truth": np.diag([1, 0, 1], 1)},
        {"positions": {"a": (0, 1), "b": (1, 1), "c": (1, 0), "d": (2, 1)}},
    ],
)
def test_pictures_show_hidden_causes(options):
    ax = plots.plot_graph(ordered(), **options)
    assert "H1" in [text.get_text() for text in (*ax.texts, *ax.get_yticklabels())]
    legend = {text.get_text() for text in ax.get_legend().get_texts()}
    assert {"hidden cause", "from a hidden cause"} <= legend
    plt.close(ax.figure)


def test_simulated_hidden_causes_join_their_children_alone():
    data, truth = simulate.graph(10, 3000, hidden_causes=[5, 2, 2], linear=True)
    assert truth.hidden_causes["children"].map(len).tolist() == [5, 2, 2]
    assert truth.get_num_edges() == simulate.graph(10, 10).truth.get_num_edges()
    # A column's residual on its measured parents still holds its hidden ones.
    values, dag = data.to_numpy(), truth.to_numpy() > 0
    fitted = [
        values[:, own] @ np.linalg.lstsq(values[:, own], values[:, j], None)[0]
        for j, own in enumerate(dag.T)
    ]
    linked = (data - np.transpose(fitted)).corr().abs().to_numpy() > 0.07
    children = np.array([data.columns.isin(own) for own in truth.hidden_causes["children"]])
    np.fill_diagonal(linked, False)
    assert all(linked[np.ix_(own, own)].any(0).all() for own in children)
    assert not linked[np.ix_(*[~children.any(0)] * 2)].any()


@pytest.mark.parametrize("sizes", [[1], [11], 3, [2.5]])
def test_the_simulator_refuses_impossible_hidden_causes(sizes):
    with pytest.raises((TypeError, ValueError), match="hidden_causes"):
        simulate.graph(10, hidden_causes=sizes)
