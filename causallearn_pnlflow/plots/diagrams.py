"""Two ways to draw a graph's nodes and strokes: as boxes, or down a column with arcs beside it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from ..inputs.table import Floats
from .edges import Stroke
from .layers import PORT_WIDTH, layered, positioned
from .style import VERMILION, TickLabels, wrapped

# Takes the inches that a drawing needs, and gives the axes to draw on.
Canvas = Callable[[float, float], Axes]

FITTING: dict[str, Any] = {"facecolor": "white", "edgecolor": "0.25", "linewidth": 0.9}
MISFITTING: dict[str, Any] = {"facecolor": "#FBE3D0", "edgecolor": VERMILION, "linewidth": 2.2}
HIDDEN: dict[str, Any] = {
    "facecolor": "0.9",
    "edgecolor": "0.25",
    "linewidth": 0.9,
    "linestyle": "--",
}
FONT_SIZE, _LINE_HEIGHT, _PADDING = 10.0, 0.17, 0.08


class Node(NamedTuple):
    """What a drawing says of a node."""

    name: str
    kind: str  # empty if it is continuous or unknown
    misfits: bool
    latent: bool

    @property
    def look(self) -> dict[str, Any]:
        """Its fill and outline."""
        return {"linestyle": "-"} | (
            HIDDEN if self.latent else MISFITTING if self.misfits else FITTING
        )


def draw_boxes(
    nodes: Sequence[Node],
    strokes: Sequence[Stroke],
    positions: Mapping[str, object] | None,
    canvas: Canvas,
) -> Axes:
    """On axes that are smaller than the drawing needs, the text and the lines shrink with it."""
    texts, edges = [wrapped(node.name, 16) for node in nodes], [stroke.ends for stroke in strokes]
    sizes = np.array([box_size(text, node.kind) for text, node in zip(texts, nodes, strict=True)])
    for side in (0, 1):
        n_ports = np.bincount([edge[side] for edge in edges], minlength=len(nodes))
        sizes[:, 0] = np.maximum(sizes[:, 0], PORT_WIDTH * n_ports)
    names, latent = [node.name for node in nodes], [node.latent for node in nodes]
    centres, paths = (
        layered(edges, sizes)
        if positions is None
        else positioned(edges, sizes, positions, names, latent)
    )
    corners = np.vstack([centres - sizes / 2, centres + sizes / 2, *(p.vertices for p in paths)])
    ax, scale = frame_drawing(corners.min(0) - 0.06, corners.max(0) + 0.06, canvas)
    boxes = []
    for node, text, (x, y), (width, height) in zip(nodes, texts, centres, sizes, strict=True):
        corner = x - width / 2, y - height / 2
        boxes.append(
            FancyBboxPatch(corner, width, height, "round,pad=0,rounding_size=0.06", **node.look)
        )
        place: dict[str, Any] = {
            "ha": "center",
            "va": "center_baseline",
            "parse_math": False,
            "zorder": 5,
        }
        ax.text(x, y + 0.06 * bool(node.kind), text, size=FONT_SIZE * scale, **place)
        if node.kind:
            ax.text(
                x, corner[1] + 0.1, node.kind, size=7 * scale, style="italic", color="0.3", **place
            )
    ax.add_collection(PatchCollection(boxes, match_original=True, zorder=3), autolim=False)
    for stroke, path in zip(strokes, paths, strict=True):
        stroke.draw(ax, path, scale)
    return ax


def draw_arcs(
    nodes: Sequence[Node], strokes: Sequence[Stroke], order: Sequence[int], canvas: Canvas
) -> Axes:
    """Nodes run down the page in their order."""
    places, listed = np.argsort(order), [nodes[j] for j in order]
    labels = TickLabels.of([f"{n.name} ({n.kind})" if n.kind else n.name for n in listed])
    ax = canvas(
        1.4 + 0.13 * min(len(nodes), 30) + labels.width, max(2.2, labels.height * len(nodes))
    )
    spans = [int(np.ptp(places[list(stroke.ends)])) for stroke in strokes]
    extent = _reach(max(min(len(nodes), 6), *spans, 1))
    for stroke in strokes:
        start, end = places[list(stroke.ends)]
        stroke.draw(ax, _arc(start, end, 0.02 * extent))
    by_node: dict[str, Any] = {f"{key}s": [node.look[key] for node in listed] for key in HIDDEN}
    ax.scatter(np.zeros(len(nodes)), range(len(nodes)), clip_on=False, **by_node)
    ax.set(xlim=(-0.01 * extent, 1.03 * extent), ylim=(len(nodes) - 0.6, -0.4), xticks=[])
    ax.set_yticks(range(len(nodes)), labels.texts, parse_math=False)
    ax.tick_params(length=0, pad=6)
    ax.spines[:].set_visible(False)
    return ax


def frame_drawing(low: Floats, high: Floats, canvas: Canvas) -> tuple[Axes, float]:
    """Bare axes between two corners, in inches, and the scale at which the drawing fits them."""
    ax = canvas(*(high - low))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax, min(1.3, *(np.array(ax.get_window_extent().size) / ax.figure.dpi / (high - low)))


def box_size(text: str, kind: str) -> tuple[float, float]:
    """The inches that a node's box needs."""
    font, lines = FontProperties(size=FONT_SIZE), text.split("\n")
    width = max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    height = _LINE_HEIGHT * len(lines) + 0.12 * bool(kind)
    return max(width / 72, 0.42 if kind else 0.2) + 2 * _PADDING, height + 1.6 * _PADDING


def _reach(span: float) -> float:
    return span**0.75


def _arc(start: int, end: int, gap: float) -> Path:
    # Long arcs leave a node flat and short ones steeply, which keeps arrowheads apart.
    bulge, slant = _reach(end - start) * 4 / 3, 0.3
    # The ends stop just short of the node's dot, and are offset so that in and out differ.
    corners = [
        (gap, start + slant / 8),
        (bulge, start + slant),
        (bulge, end - slant),
        (gap, end - slant / 8),
    ]
    return Path(corners, [Path.MOVETO, *[Path.CURVE4] * 3])
