"""A legend lies inside its own axes, and covers nothing that is drawn there."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from causallearn_pnlflow import fit_model, plots, to_graph

GRAPH = nx.DiGraph([("dose", "marker"), ("dose", "ward")])


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 4, 120)
    ward = rng.choice(["_east", "$\\west_{$", "a ward with a very long name indeed"], 120)
    data = pd.DataFrame({"dose": dose, "marker": dose + rng.normal(size=120), "ward": ward})
    return fit_model(data, GRAPH), data


def assert_clear(ax):
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert ax.bbox.count_contains(legend.corners()) == 4
    for part in (*ax.lines, *ax.patches, *ax.texts):
        assert not legend.overlaps(part.get_window_extent())
    for part in ax.collections:
        for path in part.get_paths():
            assert not legend.count_contains(part.get_transform().transform(path.vertices))
    plt.close("all")


def new_axes(size):
    return size and Figure(size, layout="constrained").add_subplot()


@pytest.mark.parametrize("size", [None, (2.5, 2)])
@pytest.mark.parametrize(
    ("cause", "layout"), [("a", "layered"), ("a", "arcs"), ("b_lag1", "layered")]
)
def test_a_graphs_legend(cause, layout, size):
    graph = to_graph(nx.DiGraph([(cause, "b"), ("b", "c"), (cause, "c")]))
    truth = nx.DiGraph([(cause, "b"), ("c", "b")])
    assert_clear(plots.plot_graph(graph, truth=truth, layout=layout, ax=new_axes(size)))


@pytest.mark.parametrize("size", [None, (2.5, 2)])
def test_a_models_legends(fitted, size):
    model, data = fitted
    assert_clear(plots.plot_effect(model, "dose", "marker", [1, 3, 6], ax=new_axes(size)))
    for node in ("marker", "ward"):
        (ax,) = plots.plot_mechanism(model, node, data, axes=size and [new_axes(size)])
        assert_clear(ax)
    assert "_east" in [text.get_text() for text in ax.get_legend().get_texts()]
