"""Several graphs side by side on one layout, above a chart of their pairs."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from ..checks.graph_comparison import GraphComparison
from ..results.graph import ResultGraph
from ..results.host_graph import ARROW
from .canvas import Canvas
from .diagrams import HIDDEN, Boxes, Node
from .edges import PLAIN_WIDTH, Stroke, legend_entries, strokes_of
from .graph import drawing_order
from .pair_chart import PairChart
from .style import axes_or_new, wrapped

# In inches: the width at which panels start a new row, the space between them, and a title's line.
_PAGE_WIDTH, _GUTTER, _TITLE_LINE = 15.0, 0.35, 0.2


def plot_comparison(
    comparison: GraphComparison,
    *,
    positions: Mapping[str, object] | None = None,
    axes: Sequence[Axes] | None = None,
) -> NDArray[np.object_]:
    """Draw the graphs side by side, and beneath them a chart of what each says of each pair.

    A node, and a pair's edge, has the same place in every panel. Every end mark is drawn as it is.
    An edge is dashed unless every graph joins its pair, and orange if two graphs point it opposite
    ways. Agreement is no proof: searches that share an assumption share its errors.

    Parameters
    ----------
    comparison : GraphComparison
        The result of `compare_graphs`.
    positions : dict, optional
        Each node's (x, y), as in `plot_graph`. The default is layers that follow most arrows.
    axes : sequence of Axes, optional
        One for each graph, and a last for the chart and the legend. The default is a new figure of
        the size that they need.

    Returns
    -------
    ndarray of Axes
        The graphs' axes, and then the chart's.
    """
    if not isinstance(comparison, GraphComparison):
        raise TypeError(f"Expected compare_graphs' result, not {type(comparison).__name__}.")
    if axes is None:
        return draw_comparison(comparison.graphs, plt.figure, positions)
    panels, count = np.ravel(np.array(axes, dtype=object)), len(comparison.graphs) + 1
    if len(panels) != count:
        raise ValueError(f"axes must be {count} Axes: one for each graph, and one for the chart.")
    return draw_comparison(comparison.graphs, list(map(axes_or_new, panels)), positions)


def draw_comparison(
    graphs: Mapping[str, ResultGraph],
    target: list[Axes] | Callable[..., Figure],
    positions: Mapping[str, object] | None = None,
) -> NDArray[np.object_]:
    """On some axes, or in a figure that `target` makes."""
    whole = {str(name): graph.with_hidden() for name, graph in graphs.items()}
    nodes = _shared_nodes(list(whole.values()))
    strokes = _judged({name: _strokes(graph, nodes) for name, graph in whole.items()}, nodes)
    every = [stroke for own in strokes.values() for stroke in own]
    boxes = Boxes.arranged(nodes, sorted({stroke.ends for stroke in every}), positions)
    entries = legend_entries(every)
    if any(node.latent for node in nodes):
        entries.append(Patch(label="hidden cause", **HIDDEN))

    panel = np.maximum(boxes.high - boxes.low, [1.3, 0])
    titles = [wrapped(name, int(10 * panel[0])) for name in whole]
    n_rows = math.ceil(len(whole) / max(2, int(_PAGE_WIDTH / (panel[0] + _GUTTER))))
    n_columns = math.ceil(len(whole) / n_rows)
    chart = PairChart(nodes, strokes, entries, n_columns * (panel[0] + _GUTTER) - _GUTTER)
    axes = target if isinstance(target, list) else _page(target, titles, panel, n_columns, chart)
    for ax, title, (name, graph) in zip(axes[:-1], titles, whole.items(), strict=True):
        present = [node for node in nodes if node.name in graph.get_node_names()]
        boxes.draw(present, strokes[name], Canvas(ax))
        ax.set_title(title, fontsize=11, fontweight="bold", parse_math=False)
    chart.draw(axes[-1])
    return np.array(axes, dtype=object)


def _shared_nodes(graphs: Sequence[ResultGraph]) -> list[Node]:
    """All the graphs' nodes, in an order that follows the majority's arrows."""
    latent = {
        name: bool(hidden)
        for graph in graphs
        for name, hidden in zip(graph.get_node_names(), graph._latent(), strict=True)
    }
    names, votes = list(latent), np.zeros((len(latent), len(latent)))
    for graph in graphs:
        own = [names.index(name) for name in graph.get_node_names()]
        votes[np.ix_(own, own)] += graph.to_numpy()
    order = drawing_order(ResultGraph(names, votes > votes.T))
    return [Node(names[j], "", False, latent[names[j]]) for j in order]


def _strokes(graph: ResultGraph, nodes: Sequence[Node]) -> list[Stroke]:
    """With ends that count among the shared nodes. Only some graphs have evidence for a width."""
    names = [node.name for node in nodes]
    places = [names.index(name) for name in graph.get_node_names()]
    return [
        stroke._replace(ends=(places[stroke.ends[0]], places[stroke.ends[1]]), width=PLAIN_WIDTH)
        for stroke in strokes_of(graph, None, None, np.argsort(places).tolist())[0]
    ]


def _judged(strokes: Mapping[str, list[Stroke]], nodes: Sequence[Node]) -> dict[str, list[Stroke]]:
    """Each stroke takes the look that says how the graphs agree on its pair."""
    marks = defaultdict(list)
    for own in strokes.values():
        for stroke in own:
            marks[stroke.ends].append(stroke.marks)

    def look(pair: tuple[int, int]) -> str:
        if any(nodes[j].latent for j in pair):
            return "from a hidden cause"
        heads = {(first == ARROW, second == ARROW) for first, second in marks[pair]}
        who = "all" if len(marks[pair]) == len(strokes) else "some"
        return f"{who} join the pair" + ", arrows conflict" * (
            heads >= {(False, True), (True, False)}
        )

    return {name: [s._replace(look=look(s.ends)) for s in own] for name, own in strokes.items()}


def _page(
    new_figure: Callable[..., Figure],
    titles: Sequence[str],
    panel: NDArray[np.float64],
    n_columns: int,
    chart: PairChart,
) -> list[Axes]:
    """Axes of exactly the inches that each drawing needs, so that no text shrinks."""
    heading = _TITLE_LINE * (1 + max(title.count("\n") for title in titles)) + 0.2
    step = panel + np.array([_GUTTER, heading + 0.1])
    grid = step * [n_columns, math.ceil(len(titles) / n_columns)] - [_GUTTER, 0]
    width, height = max(grid[0], chart.size[0]) + 0.3, grid[1] + chart.size[1] + 0.2
    places = [
        ((width - grid[0]) / 2 + column * step[0], height - (row + 1) * step[1] + 0.1, *panel)
        for row, column in (divmod(k, n_columns) for k in range(len(titles)))
    ]
    places.append(((width - chart.size[0]) / 2, 0.1, *chart.size))
    figure = new_figure(figsize=(width, height))
    return [figure.add_axes(tuple(np.divide(place, [width, height] * 2))) for place in places]
