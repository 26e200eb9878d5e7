"""A graph's picture."""

from collections.abc import Callable, Mapping

import matplotlib.pyplot as plt
import networkx as nx
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..inputs.options import check_choice
from ..interop.graphs import to_graph
from ..interop.lags import lagged_nodes
from ..interop.matching import matched
from ..interop.summaries import is_summary
from ..results.edge_stability import EdgeStability
from ..results.graph import ResultGraph
from ..results.hidden_causes import latent_names
from .canvas import Canvas
from .diagrams import HIDDEN, MISFITTING, Boxes, Node, draw_arcs
from .edges import strokes_of
from .style import axes_or_new
from .time_steps import draw_time_steps


def plot_graph(
    graph: object,
    *,
    truth: object = None,
    stability: EdgeStability | None = None,
    layout: str = "layered",
    positions: Mapping[str, object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a graph with causes above their effects, and wider lines for stronger edges.

    Every end mark is drawn as it is, FCI's circles and double heads included. An arrow with a
    probability under 0.9 has an open head, and a node whose mechanism does not fit is outlined.
    Hidden causes and other latent nodes are grey, with dashed outlines.

    A `SeriesGraph`, or any graph on the nodes of `with_lags`, has a row for each column, and its
    layers are time steps, from left to right. Squares mark what follows a trend, season or group.

    Parameters
    ----------
    graph : graph
        In any form that `to_graph` takes.
    truth : graph, optional
        Mark edges as correct, misdirected, extra or missing. Nodes are matched as in `metrics`.
    stability : EdgeStability, optional
        Take the widths from its frequencies instead of the graph's own evidence.
    layout : {"layered", "arcs"}
        Boxes in layers with few crossings, or one column of nodes with arcs beside it.
    positions : dict, optional
        Each node's (x, y), in any units, in place of the layers. Hidden causes need none.
    ax : Axes, optional
        Where to draw. The default is a new figure of the size that the graph needs.

    Returns
    -------
    Axes
    """
    check_choice("layout", layout, ("layered", "arcs"))
    if layout == "arcs" and positions is not None:
        raise ValueError("positions cannot be used with layout='arcs'.")
    if is_summary(graph) or is_summary(truth):
        raise ValueError(
            "A summary graph, or a node that causes itself, cannot be drawn. Pass the SeriesGraph "
            "itself, and score it against a summary with metrics.compare."
        )
    ours, true = (to_graph(graph), None) if truth is None else matched(graph, truth)
    target = plt.figure if ax is None else axes_or_new(ax)
    return draw_graph(ours, target, true, stability, layout, positions)


def draw_graph(
    graph: ResultGraph,
    target: Axes | Callable[..., Figure],
    truth: ResultGraph | None = None,
    stability: EdgeStability | None = None,
    layout: str = "layered",
    positions: Mapping[str, object] | None = None,
) -> Axes:
    """On some axes, or in a figure that `target` makes."""
    if not graph.get_nodes():
        raise ValueError("The graph has no nodes to draw.")
    graph = graph.with_hidden()
    order, fits = drawing_order(graph), getattr(graph, "mechanism_fits", {})
    strokes, entries = strokes_of(graph, truth, stability, order)
    nodes = [
        Node(
            name,
            graph.kinds.get(name, "").replace("continuous", ""),
            fits.get(name) is False,
            latent,
        )
        for name, latent in zip(graph.get_node_names(), graph._latent(), strict=True)
    ]
    if any(node.misfits for node in nodes):
        entries.append(Patch(label="model does not fit", **MISFITTING))
    if any(node.latent for node in nodes):
        entries.append(Patch(label="hidden cause", **HIDDEN))

    canvas, places = Canvas(target, entries), places_in_time(graph)
    if layout == "arcs":
        return draw_arcs(nodes, strokes, order, canvas)
    if positions is None and len({lag for _, lag in places} | {0}) > 1:
        context = getattr(graph, "context", pd.DataFrame())
        return draw_time_steps(nodes, strokes, places, context, canvas)
    boxes = Boxes.arranged(nodes, [stroke.ends for stroke in strokes], positions)
    return boxes.draw(nodes, strokes, canvas)


def places_in_time(graph: ResultGraph) -> list[tuple[str, int]]:
    """Each node's column and lag."""
    names = graph.get_node_names()
    known = getattr(graph, "lagged_nodes", None) or lagged_nodes(names)
    return [known.get(name, (name, 0)) for name in names]


def drawing_order(graph: ResultGraph) -> list[int]:
    """The search's own order, or else one that directed edges follow as far as cycles allow."""
    names, found = graph.get_node_names(), graph.to_numpy()
    if sorted(order := [*latent_names(graph), *getattr(graph, "order", [])]) == sorted(names):
        return [names.index(name) for name in order]
    groups = nx.condensation(nx.DiGraph(found & ~found.T))
    members = {group: sorted(nodes) for group, nodes in groups.nodes(data="members")}
    sequence = nx.lexicographical_topological_sort(groups, lambda group: members[group][0])
    return [j for group in sequence for j in members[group]]
