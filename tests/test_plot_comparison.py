"""The picture of a comparison, and the notebook views of checks and comparisons."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.patches import FancyArrowPatch

from causallearn_pnlflow import check_graph, compare_graphs, plots
from causallearn_pnlflow.plots import style
from causallearn_pnlflow.results.graph import ResultGraph
from causallearn_pnlflow.results.hidden_causes import HiddenCause
from causallearn_pnlflow.results.host_graph import ARROW, CIRCLE

# As mathematics the first would fail to render, and as HTML the second would vanish.
NAMES = ["$\\nonsense_{$", "<i>", "c"]
CHAIN = np.eye(3, k=1, dtype=int)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def data():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)).cumsum(1), columns=NAMES)


@pytest.fixture(scope="module")
def comparison(data):
    pag = np.array([[0, CIRCLE, ARROW], [ARROW, 0, ARROW], [ARROW, CIRCLE, 0]])
    graphs = {"<u>": CHAIN, "$\\pag_{$": ResultGraph._with_marks(NAMES, pag)}
    return compare_graphs(data, graphs, show_progress=False)


def edges_on(ax):
    return [patch for patch in ax.patches if isinstance(patch, FancyArrowPatch)]


def places_on(ax):
    return {text.get_text(): text.get_position() for text in ax.texts}


def test_the_panels_share_a_layout_and_one_legend(comparison):
    first, second, chart = plots.plot_comparison(comparison)
    assert places_on(first) == places_on(second)
    assert sorted(places_on(first)) == sorted(NAMES)
    assert [first.get_title(), second.get_title()] == list(comparison.graphs)
    assert first.get_legend() is second.get_legend() is None
    assert {text.get_text().split(":")[0] for text in chart.get_legend().texts} == {
        "all join the pair",
        "some join the pair",
        "all join the pair, arrows conflict",
        "two heads",
        "circle",
    }
    colours = sorted(to_hex(edge.get_edgecolor()).upper() for edge in edges_on(first))
    assert colours == [style.BLUE, style.VERMILION]


def test_the_chart_shows_each_mark_at_its_own_end(comparison):
    chart, found = plots.plot_comparison(comparison)[-1], set()
    circles = [line.get_xydata()[0] for line in chart.lines]
    for edge in edges_on(chart):
        ends, arrows = edge._path_original.vertices, edge.get_arrowstyle().arrow.split("-")
        row = sorted((t.get_position(), t.get_text()) for t in chart.texts)
        names = [name for (_, y), name in row if y == ends[0, 1]]
        for name, other, end, head in zip(names, names[::-1], ends, arrows, strict=True):
            circle = any(np.hypot(*(end - centre)) < 0.1 for centre in circles)
            found |= {(other, "o" if circle else ">", name)} if circle or head else set()
    a, b, c = NAMES
    heads = {(a, ">", b), (b, ">", c), (c, ">", b), (a, ">", c), (c, ">", a)}
    assert found == heads | {(b, "o", a), (b, "o", c)}


@pytest.mark.parametrize(("n_graphs", "n_nodes", "density"), [(1, 2, 0), (2, 3, 1), (6, 20, 0.02)])
def test_nothing_overlaps_or_leaves_the_figure(comparison, rng, n_graphs, n_nodes, density):
    names = [f"a_rather_long_name_{j}" for j in range(n_nodes)]
    arrows = np.triu(rng.random((n_graphs, n_nodes, n_nodes)) < density, 1)
    graphs = {f"search number {k}": ResultGraph(names, own) for k, own in enumerate(arrows)}
    axes = plots.plot_comparison(replace(comparison, graphs=graphs))
    chart, page = axes[-1], axes[-1].figure.bbox
    assert len(edges_on(chart)) == arrows.sum()
    parts = [*chart.texts, *(ax.title for ax in axes[:-1]), *axes[0].texts]
    if legend := chart.get_legend():
        assert all(chart.bbox.contains(*point) for point in legend.get_window_extent().corners())
        parts.append(legend)
    extents = [part.get_window_extent() for part in parts]
    assert all(extent.count_overlaps(extents) == 1 for extent in extents)
    assert all(page.contains(*point) for extent in extents for point in extent.corners())
    assert min(text.get_fontsize() for ax in axes for text in ax.texts) > 9.9


def test_a_hidden_cause_is_drawn_only_in_its_own_graph(comparison):
    hidden = ResultGraph(NAMES, 0 * CHAIN, [HiddenCause(tuple(NAMES), 0.9)])
    graphs = {"plain": ResultGraph(NAMES, CHAIN), "hidden": hidden}
    plain, latent, chart = plots.plot_comparison(replace(comparison, graphs=graphs))
    assert set(places_on(latent)) - set(places_on(plain)) == {"H1"}
    assert [len(edges_on(ax)) for ax in (plain, latent, chart)] == [2, 3, 2]


def test_given_axes_and_positions_are_used(comparison):
    figure, axes = plt.subplots(1, 3)
    positions = dict(zip(NAMES, [(0, 0), (1, 1), (2, 0)], strict=True))
    assert list(plots.plot_comparison(comparison, positions=positions, axes=axes)) == figure.axes
    places = places_on(axes[0])
    assert sorted(places, key=places.get) == NAMES
    with pytest.raises(ValueError, match="must be 3 Axes"):
        plots.plot_comparison(comparison, axes=axes[:2])
    with pytest.raises(TypeError, match="compare_graphs"):
        plots.plot_comparison(comparison.graphs)


def test_names_stay_text_in_a_notebook(comparison, data):
    for result in (comparison, check_graph(data, CHAIN * [0, 1, 0])):
        html = result._repr_html_()
        assert all(part in html for part in ("<img", "<table", "&lt;i&gt;"))
        assert not any(tag in html for tag in ("<i>", "<u>"))
    assert not plt.get_fignums()


def test_a_long_name_breaks_after_an_underscore():
    assert style.wrapped("nonflavanoid_phenols", 16) == "nonflavanoid_\nphenols"
    assert style.wrapped("a_b_c_d_e_f_g_h", 16) == "a_b_c_d_e_f_g_h"
