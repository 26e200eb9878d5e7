"""What each edge of a graph looks like, wherever it is routed."""

import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.patheffects import AbstractPathEffect
from matplotlib.transforms import Transform
from matplotlib.typing import ColorType

from ..inputs.names import quoted
from ..results.edge_stability import EdgeStability
from ..results.graph import Adjacency, ResultGraph
from ..results.host_graph import ARROW, CIRCLE, TAIL
from ..results.ordered_graph import DECIDED_LEVEL
from .style import BLUE, GREY, ORANGE, VERMILION

# Each has its own dashes, or starts at a dashed node, so that none needs its colour to be read.
_LOOKS: dict[str, dict[str, Any]] = {
    "edge": {"color": BLUE, "linestyle": "-"},
    "arrow in doubt": {"color": GREY, "linestyle": (0, (3, 1.5))},
    "from a hidden cause": {"color": "0.45", "linestyle": "-"},
    "correct": {"color": BLUE, "linestyle": "-"},
    "misdirected": {"color": ORANGE, "linestyle": (0, (5, 1, 1, 1))},
    "extra": {"color": VERMILION, "linestyle": (0, (1, 1))},
    "missing": {"color": GREY, "linestyle": (0, (5, 4))},
    # In a comparison the colour only points out a conflict, which the arrowheads show too.
    "all join the pair": {"color": BLUE, "linestyle": "-"},
    "some join the pair": {"color": BLUE, "linestyle": (0, (2, 2.5))},
    "all join the pair, arrows conflict": {"color": VERMILION, "linestyle": "-"},
    "some join the pair, arrows conflict": {"color": VERMILION, "linestyle": (0, (2, 2.5))},
    # The findings of a check.
    "dependent, but not joined": {"color": VERMILION, "linestyle": (0, (0.5, 2.5))},
    "fits better reversed": {"color": ORANGE, "linestyle": (0, (6, 2, 1, 2))},
    "no support": {"color": GREY, "linestyle": (0, (3, 1.5))},
}
PLAIN_WIDTH = 1.3
_TWO_HEADS = {"marker": r"$\leftrightarrow$", "markersize": 14, "linestyle": "none", "mew": 0}


class _Weight(NamedTuple):
    """How one kind of evidence sets an edge's width."""

    strength: Callable[[float], float]  # in [0, 1]
    samples: dict[str, float]

    def width(self, value: float) -> float:
        return PLAIN_WIDTH if math.isnan(value) else 0.7 + 2.1 * self.strength(value)


_WEIGHTS = {
    "strength": _Weight(math.sqrt, {f"explains {s:.0%}": s for s in (0.8, 0.3, 0.02)}),
    "p_value": _Weight(
        lambda p: -math.log10(max(p, 1e-20)) / 20,
        {"p ≤ 1e-20": 1e-20, "p = 1e-10": 1e-10, "p = 0.001": 0.001},
    ),
    "frequency": _Weight(lambda f: f**2, {f"frequency {f:.0%}": f for f in (1.0, 0.75, 0.5)}),
}


class _SolidHeads(AbstractPathEffect):
    """matplotlib dashes a head along with its line, which can leave little of an open one."""

    def draw_path(
        self,
        renderer: RendererBase,
        gc: GraphicsContextBase,
        tpath: Path,
        affine: Transform,
        rgbFace: ColorType | None = None,
    ) -> None:
        """A head is two straight lines. An edge is a curve, or one straight line."""
        own = renderer.new_gc()
        own.copy_properties(gc)
        if np.count_nonzero(tpath.codes == Path.LINETO) > 1:
            own.set_dashes(0, None)
        renderer.draw_path(own, tpath, affine, rgbFace)
        own.restore()


class Stroke(NamedTuple):
    """One edge, from whichever of its nodes comes first in the order."""

    ends: tuple[int, int]
    marks: tuple[int, int]
    look: str
    width: float
    doubtful: bool

    def draw(self, ax: Axes, path: Path, scale: float = 1.0) -> None:
        """Along a path from its first node to its second."""
        tail, head = ("<", ">") if self.doubtful else ("<|", "|>")
        style = tail * (self.marks[0] == ARROW) + "-" + head * (self.marks[1] == ARROW)
        look, size = _LOOKS[self.look], scale * (9 + 1.5 * self.width)
        patch = FancyArrowPatch(
            path=path, arrowstyle=style, mutation_scale=size, path_effects=[_SolidHeads()]
        )
        ax.add_patch(patch).set(linewidth=scale * self.width, clip_on=False, **look)
        points = np.asarray(path.vertices)
        for mark, (tip, near) in zip(self.marks, (points[:2], points[:-3:-1]), strict=True):
            if mark == CIRCLE:
                centre = tip + 0.045 * (near - tip) / np.hypot(*(near - tip))
                ax.plot(*centre, "o", color=look["color"], mfc="white", ms=6 * scale, zorder=4)


def strokes_of(
    graph: ResultGraph,
    truth: ResultGraph | None,
    stability: EdgeStability | None,
    order: Sequence[int],
) -> tuple[list[Stroke], list[Artist]]:
    """The strokes, and a legend's entries. `truth` has the graph's first nodes, in their order."""
    names, found, edges = graph.get_node_names(), graph.to_numpy(), graph.to_networkx()
    judged, latent, places = (
        0 if truth is None else truth.num_vars,
        graph._latent(),
        np.argsort(order),
    )
    true = (
        np.zeros_like(found)
        if truth is None
        else np.pad(truth.to_numpy(), (0, len(found) - judged))
    )
    weight, evidence = _evidence(graph, stability)
    strokes = []
    for pair in np.argwhere(np.triu(found | found.T | true | true.T, 1)).tolist():
        i, j = sorted(pair, key=places.__getitem__)
        look = _verdict(found[[i, j], [j, i]], true[[i, j], [j, i]])
        marks = (truth if truth and look == "missing" else graph).graph
        arrow = (names[i], names[j]) if found[i, j] else (names[j], names[i])
        facts = edges.get_edge_data(*arrow, default={})
        doubtful = facts.get("directed", False) and facts.get("probability", 1) < DECIDED_LEVEL
        if max(i, j) >= judged:
            look = "arrow in doubt" if doubtful else "edge"
            look = "from a hidden cause" if latent[i] else look
        width = weight.width(evidence.get(arrow, math.nan)) if weight else PLAIN_WIDTH
        strokes.append(Stroke((i, j), (int(marks[i, j]), int(marks[j, i])), look, width, doubtful))
    return strokes, legend_entries(strokes, weight if evidence else None)


def _verdict(found: Adjacency, true: Adjacency) -> str:
    if found.any() and true.any():
        return "correct" if (found == true).all() else "misdirected"
    return "extra" if found.any() else "missing"


def _evidence(
    graph: ResultGraph, stability: EdgeStability | None
) -> tuple[_Weight | None, dict[tuple[str, str], float]]:
    if stability is None:
        for field, weight in _WEIGHTS.items():
            values = nx.get_edge_attributes(graph.to_networkx(), field)
            if not np.isnan(list(values.values())).all():
                return weight, values
        return None, {}
    if not isinstance(stability, EdgeStability):
        raise TypeError(f"stability must be edge_stability's result, not {stability!r:.60}.")
    names, latent = graph.get_node_names(), graph._latent()
    if sorted(stability.names) != sorted(compress(names, ~latent)):
        raise ValueError(f"stability is for other nodes: {quoted(stability.names)}.")
    directed, undirected = stability.frequencies, stability.undirected_frequencies
    found = graph.to_numpy()
    return _WEIGHTS["frequency"], {
        (names[i], names[j]): (undirected if found[j, i] else directed).at[names[i], names[j]]
        for i, j in np.argwhere(found * np.outer(~latent, ~latent))
    }


def legend_entries(strokes: Sequence[Stroke], weight: _Weight | None = None) -> list[Artist]:
    """One for each look and mark that the strokes use, and samples of their widths."""
    looks, marks = {s.look for s in strokes}, {tuple(sorted(s.marks)) for s in strokes}
    entries = {look: style for look, style in _LOOKS.items() if look in looks - {"edge"}}
    plain: dict[str, Any] = {
        "color": BLUE if looks <= {"edge", "arrow in doubt", "from a hidden cause"} else "0.3"
    }
    if any(s.doubtful and s.look != "arrow in doubt" for s in strokes):
        entries["open head: arrow in doubt"] = plain | {"marker": "4", "markersize": 10}
    if (TAIL, TAIL) in marks:
        entries["no head: direction undecided"] = plain
    if (ARROW, ARROW) in marks:
        entries["two heads: hidden common cause"] = plain | _TWO_HEADS
    if any(CIRCLE in ends for ends in marks):
        entries["circle: head or tail, unknown"] = plain | {"marker": "o", "mfc": "white"}
    if weight:
        entries |= {k: plain | {"linewidth": weight.width(v)} for k, v in weight.samples.items()}
    return [Line2D([], [], label=label, **style) for label, style in entries.items()]
