from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.patches import ArrowStyle
from scipy.spatial.distance import pdist

from causallearn_pnlflow import (
    EdgeStability,
    PaperRecipe,
    cafpono_order,
    cafpono_pair,
    fit_model,
    plots,
    simulate,
    to_graph,
)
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


def test_stand_ins_are_refused_or_left_out_of_a_picture(chain):
    data = chain[["a", "b"]].assign(b=chain.b.mask(chain.index < 9, -999))
    options = {"stand_ins": {"b": -999}, "missing": "drop"}
    graph, model = cafpono_pair(data, **options), fit_model(data, [[0, 1], [0, 0]], **options)
    for plot in (partial(plots.plot_pair, graph), partial(plots.plot_mechanism, model, "b")):
        with pytest.raises(ValueError, match=r"'b': \[-999\]"):
            plot(data)
        assert plot(data, stand_ins={"b": -999})[0].dataLim.min.min() > -99


def test_a_graph_follows_its_order(chain):
    graph = cafpono_order(chain, node_names=NAMES, show_progress=False)
    texts = sorted(plots.plot_graph(graph).texts, key=lambda text: -text.get_position()[1])
    assert [text.get_text() for text in texts] == [NAMES[j] for j in (1, 2, 0)]
    ax = plots.plot_graph(graph, layout="arcs")
    assert [label.get_text() for label in ax.get_yticklabels()] == [NAMES[j] for j in (1, 2, 0)]
    assert len(ax.patches) == 2


def test_edges_are_coloured_against_the_truth():
    def graph(names, *edges):
        return ResultGraph(names, [[a + b in edges for b in names] for a in names])

    ax = plt.subplots()[1]
    plots.plot_graph(graph("abcd", "ab", "cb", "ad"), truth=graph("dcba", "ab", "bc", "cd"), ax=ax)
    colours = [to_hex(patch.get_edgecolor()).upper() for patch in ax.patches]
    assert colours == [style.BLUE, style.VERMILION, style.ORANGE, style.GREY]
    assert len({patch.get_linestyle() for patch in ax.patches}) == 4
    assert legend(ax) == ["correct", "misdirected", "extra", "missing"]


def test_stability_sets_widths_and_fills_the_heat_map():
    graphs = np.array([np.eye(3, k=1), np.diag([1, 0], k=1)], dtype=bool)
    stability = EdgeStability(tuple(NAMES), graphs, (), {})
    first, second = plots.plot_graph(stability.consensus(), stability=stability).patches
    assert first.get_linewidth() > second.get_linewidth()
    image = plots.plot_stability(stability).images[0].get_array()
    assert (image[0, 1], image[1, 2], image[1, 0]) == (1, 0.5, 0)


def test_a_graph_without_edges_is_drawn():
    assert len(plots.plot_graph(ResultGraph(["a"], [[0]])).texts) == 1


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_graph_has_separate_heads_and_no_edge_through_a_box(seed):
    truth = simulate.graph(20, 30, edge_probability=0.21, random_state=seed).truth
    ax = plots.plot_graph(truth)
    boxes = [box.get_extents().padded(-0.01) for box in ax.collections[0].get_paths()]
    paths = [patch._path_original for patch in ax.patches]
    assert len(paths) == truth.get_num_edges()
    assert pdist([path.vertices[-1] for path in paths]).min() > 0.12
    assert not any(path.intersects_bbox(box, filled=False) for path in paths for box in boxes)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert max(ax.figure.get_size_inches()) < 12


@pytest.mark.parametrize("layout", ["layered", "arcs"])
def test_every_end_mark_is_drawn_as_it_is(layout):
    graph = to_graph(np.eye(5, k=1))
    graph.graph[1, 2], graph.graph[2, 3], graph.graph[4, 3] = 1, 2, -1
    ax = plots.plot_graph(graph, layout=layout)
    heads = [ArrowStyle(style).arrow for style in ("-|>", "<|-|>", "-|>", "-")]
    assert [patch.get_arrowstyle().arrow for patch in ax.patches] == heads
    assert [line.get_marker() for line in ax.lines] == ["o"]
    assert [entry.split(":")[0] for entry in legend(ax)] == ["no head", "two heads", "circle"]


def test_doubts_misfits_and_kinds_are_shown(rng):
    a, e, f = rng.normal(size=(3, 500))
    graph = cafpono_order({"a": a, "b": a + e, "c": f > 0}, show_progress=False)
    graph.noise_p_values["b"] = 0
    ax = plots.plot_graph(graph)
    assert {"arrow in doubt", "model does not fit"} <= set(legend(ax))
    assert "binary" in [text.get_text() for text in ax.texts]


def test_given_positions_are_kept():
    positions = {"X1": (0, 0), "X2": (1, 0), "X3": (2, 0), "X4": (0, -1)}
    ax = plots.plot_graph(np.triu(np.ones((4, 4)), 1), positions=positions)
    drawn = np.array([text.get_position() for text in ax.texts])
    np.testing.assert_allclose(drawn / drawn[1, 0], list(positions.values()))


@pytest.mark.parametrize(
    "options", [{"stability": True}, {"ax": 1}, {"layout": "dot"}, {"positions": {"X1": (0, 0)}}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        plots.plot_graph(np.eye(2, k=1), **options)
    assert not plt.get_fignums()


def test_a_notebook_shows_a_picture_and_a_table(chain):
    graph = cafpono_order(chain, node_names=["<b>", "a", "b"], show_progress=False)
    stability = EdgeStability(("<b>", "a"), np.eye(2, k=1, dtype=bool)[None], (), {})
    for result in (graph, graph.decided(), stability):
        html = result._repr_html_()
        assert all(part in html for part in ("<img", "<table", "&lt;b&gt;"))
    assert not plt.get_fignums()
