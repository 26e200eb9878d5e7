"""A graph as an arc diagram: nodes down the page in causal order, and edges beside them."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from causallearn.graph.GeneralGraph import GeneralGraph
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from ..inputs.names import quoted
from ..interop.graphs import aligned, to_graph
from ..results.edge_stability import EdgeStability
from ..results.graph import Adjacency, ResultGraph, adjacency_of
from .style import BLUE, GREY, ORANGE, VERMILION, TickLabels

_STYLES: dict[str, tuple[str, Literal["-", "--"]]] = {
    "correct": (BLUE, "-"),
    "misdirected": (ORANGE, "-"),
    "extra": (VERMILION, "-"),
    "missing": (GREY, "--"),
}
_PLAIN_WIDTH = 1.2


class _Weight(NamedTuple):
    """How one kind of evidence sets an edge's width."""

    strength: Callable[[float], float]  # in [0, 1]
    samples: dict[str, float]

    def width(self, value: float) -> float:
        return _PLAIN_WIDTH if math.isnan(value) else 0.6 + 2.4 * self.strength(value)


_WEIGHTS = {
    "p_value": _Weight(
        lambda p: -math.log10(max(p, 1e-20)) / 20,
        {"p ≤ 1e-20": 1e-20, "p = 1e-10": 1e-10, "p = 0.001": 0.001},
    ),
    "frequency": _Weight(lambda f: f**2, {f"frequency {f:.0%}": f for f in (1.0, 0.75, 0.5)}),
}


def plot_graph(
    graph: GeneralGraph,
    *,
    truth: GeneralGraph | None = None,
    stability: EdgeStability | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a graph along its order, causes at the top, with wider edges for stronger evidence.

    Parameters
    ----------
    graph : GeneralGraph
        Any causal-learn graph. An edge without one direction is drawn without arrowheads.
    truth : GeneralGraph, optional
        Colour edges as correct, misdirected, extra or missing. Nodes are matched by name.
    stability : EdgeStability, optional
        Take the widths from its frequencies instead of the graph's own evidence.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
    """
    graph = to_graph(graph)
    names, found = graph.get_node_names(), adjacency_of(graph)
    true = found if truth is None else aligned(graph, truth)[1]
    weight, evidence = _evidence(graph, stability)
    order = _order(graph, found)
    places = np.argsort(order)
    labels = TickLabels.of([names[j] for j in order])
    if ax is None:
        size = 3.4 + 0.13 * min(len(names), 30) + labels.width, max(2.2, labels.height * len(names))
        ax = plt.subplots(figsize=size, layout="constrained")[1]

    spans = np.abs(places[:, None] - places)[(found | true) > 0]
    extent = max(_reach(spans.max(initial=1)), _reach(min(len(names), 6)))
    kinds = set()
    for i, j in np.argwhere(np.triu(found | found.T | true | true.T, 1)).tolist():
        kind = _kind(found[[i, j], [j, i]], true[[i, j], [j, i]])
        kinds.add(kind)
        shown = true if kind == "missing" else found
        if not shown[i, j]:
            i, j = j, i
        width = (
            weight.width(evidence.get((names[i], names[j]), math.nan)) if weight else _PLAIN_WIDTH
        )
        width = _PLAIN_WIDTH if kind == "missing" else width
        ax.add_patch(_arc(places[i], places[j], not shown[j, i], width, kind, 0.02 * extent))
    ax.plot(np.zeros(len(names)), range(len(names)), "o", color="0.15", markersize=6, clip_on=False)
    ax.set(xlim=(-0.01 * extent, 1.03 * extent), ylim=(len(names) - 0.6, -0.4))
    ax.set_xticks([])
    ax.set_yticks(range(len(names)), labels.texts, parse_math=False)
    ax.tick_params(length=0, pad=6)
    ax.spines[:].set_visible(False)
    _legend(ax, weight if evidence else None, set() if truth is None else kinds)
    return ax


def _evidence(
    graph: GeneralGraph, stability: EdgeStability | None
) -> tuple[_Weight | None, dict[tuple[str, str], float]]:
    if stability is not None:
        if sorted(stability.names) != sorted(graph.get_node_names()):
            raise ValueError(f"stability is for other nodes: {quoted(stability.names)}.")
        directed, undirected = stability.frequencies, stability.undirected_frequencies
        names, found = graph.get_node_names(), adjacency_of(graph)
        return _WEIGHTS["frequency"], {
            (names[i], names[j]): (undirected if found[j, i] else directed).at[names[i], names[j]]
            for i, j in np.argwhere(found)
        }
    if isinstance(graph, ResultGraph):
        for field, weight in _WEIGHTS.items():
            values = nx.get_edge_attributes(graph.to_networkx(), field)
            if not np.isnan(list(values.values())).all():
                return weight, values
    return None, {}


def _order(graph: GeneralGraph, found: Adjacency) -> list[int]:
    """The search's own order, or else one that directed edges follow as far as cycles allow."""
    names = graph.get_node_names()
    if sorted(getattr(graph, "order", [])) == sorted(names):
        return [names.index(name) for name in graph.order]
    groups = nx.condensation(nx.DiGraph(found & ~found.T))
    members = {group: sorted(nodes) for group, nodes in groups.nodes(data="members")}
    sequence = nx.lexicographical_topological_sort(groups, lambda group: members[group][0])
    return [j for group in sequence for j in members[group]]


def _kind(found: Adjacency, true: Adjacency) -> str:
    if found.any() and true.any():
        return "correct" if (found == true).all() else "misdirected"
    return "extra" if found.any() else "missing"


def _reach(span: float) -> float:
    return span**0.75


def _arc(
    start: int, end: int, directed: bool, width: float, kind: str, gap: float
) -> FancyArrowPatch:
    # Long arcs leave a node flat and short ones steeply, which keeps arrowheads apart.
    bulge, slant = _reach(abs(end - start)) * 4 / 3, 0.3 * np.sign(end - start)
    # The ends stop just short of the node's dot, and are offset so that in and out differ.
    corners = [
        (gap, start + slant / 8),
        (bulge, start + slant),
        (bulge, end - slant),
        (gap, end - slant / 8),
    ]
    colour, dashes = _STYLES[kind]
    patch = FancyArrowPatch(
        path=Path(corners, [Path.MOVETO, *[Path.CURVE4] * 3]),
        arrowstyle="-|>" if directed else "-",
        mutation_scale=9 + 2 * width,
    )
    patch.set(color=colour, linestyle=dashes, linewidth=width, alpha=0.9, clip_on=False)
    return patch


def _legend(ax: Axes, weight: _Weight | None, kinds: set[str]) -> None:
    handles = [
        Line2D([], [], color=colour, linestyle=dashes, label=kind)
        for kind, (colour, dashes) in _STYLES.items()
        if kind in kinds
    ]
    if weight:
        colour = "0.3" if kinds else BLUE
        handles += [
            Line2D([], [], color=colour, linewidth=weight.width(value), label=label)
            for label, value in weight.samples.items()
        ]
    if handles:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
