import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex

from causallearn_pnlflow import EdgeStability, PaperRecipe, cafpono_order, cafpono_pair, plots
from causallearn_pnlflow.plots import style
from causallearn_pnlflow.results.graph import ResultGraph

# As mathematics, the first would fail to render.
NAMES = ["$\\nonsense_{$", "größe", "b"]


@pytest.fixture(autouse=True)
def render_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@pytest.mark.parametrize("model", ["pnl", "location-scale"])
def test_the_fitted_curve_is_the_conditional_median(model, rng):
    x, e = rng.uniform(-1, 1, (2, 1000))
    y = np.exp(2 * x**2 + 0.3 * e)
    panels = plots.plot_pair(cafpono_pair(y, x, model=model, node_names=NAMES[:2]), y, x)
    at, curve = panels[0].lines[1].get_data()
    assert np.median(np.abs(np.log(curve) - 2 * at**2)) < 0.03
    assert [panel.get_xlabel() for panel in panels] == [NAMES[j] for j in (1, 0, 1, 0)]


@pytest.mark.parametrize("recipe", ["fast", PaperRecipe(epochs=3)])
def test_a_pair_is_drawn_on_given_axes_and_only_with_its_own_data(chain, recipe):
    data = chain[["a", "b"]].round(1)
    graph, (figure, axes) = cafpono_pair(data, recipe=recipe), plt.subplots(1, 4)
    assert list(plots.plot_pair(graph, data, axes=axes)) == figure.axes
    for other in (data[["b", "a"]], data[:100]):
        with pytest.raises(ValueError, match="not the data"):
            plots.plot_pair(graph, other)


def test_a_graph_follows_its_order(chain):
    ax = plots.plot_graph(cafpono_order(chain, node_names=NAMES, show_progress=False))
    assert [label.get_text() for label in ax.get_yticklabels()] == [NAMES[j] for j in (1, 2, 0)]
    assert len(ax.patches) == 2


def test_edges_are_coloured_against_the_truth():
    def graph(names, *edges):
        return ResultGraph(names, [[a + b in edges for b in names] for a in names])

    ax = plt.subplots()[1]
    plots.plot_graph(graph("abcd", "ab", "cb", "ad"), truth=graph("dcba", "ab", "bc", "cd"), ax=ax)
    colours = [to_hex(patch.get_edgecolor()).upper() for patch in ax.patches]
    assert colours == [style.BLUE, style.VERMILION, style.ORANGE, style.GREY]


def test_stability_sets_widths_and_fills_the_heat_map():
    graphs = np.array([np.eye(3, k=1), np.diag([1, 0], k=1)], dtype=bool)
    stability = EdgeStability(tuple(NAMES), graphs, (), {})
    first, second = plots.plot_graph(stability.consensus(), stability=stability).patches
    assert first.get_linewidth() > second.get_linewidth()
    image = plots.plot_stability(stability).images[0].get_array()
    assert (image[0, 1], image[1, 2], image[1, 0]) == (1, 0.5, 0)


def test_a_graph_without_edges_is_drawn():
    assert len(plots.plot_graph(ResultGraph(["a"], [[0]])).get_yticklabels()) == 1
