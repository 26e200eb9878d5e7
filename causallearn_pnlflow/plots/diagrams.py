"""Two ways to draw a graph's nodes and strokes: as boxes, or down a column with arcs beside it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from ..inputs.table import Floats
from .canvas import Canvas
from .edges import Stroke
from .layers import PORT_WIDTH, Pair, layered, positioned
from .legends import legend_in_strip
from .style import VERMILION, TickLabels, wrapped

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
    def text(self) -> str:
        """Its name, as a box shows it."""
        return wrapped(self.name, 16)

    @property
    def look(self) -> dict[str, Any]:
        """Its fill and outline."""
        return {"linestyle": "-"} | (
            HIDDEN if self.latent else MISFITTING if self.misfits else FITTING
        )


class Boxes(NamedTuple):
    """Where boxes and edges go, in inches. Several graphs can be drawn on one arrangement."""

    places: dict[str, tuple[Floats, Floats]]  # each name's centre and size
    paths: dict[Pair, Path]
    low: Floats
    high: Floats

    @classmethod
    def arranged(
        cls, nodes: Sequence[Node], edges: Sequence[Pair], positions: Mapping[str, object] | None
    ) -> "Boxes":
        """In layers, for edges that form a DAG, or else at the user's positions."""
        sizes = np.array([box_size(node.text, node.kind) for node in nodes])
        for side in (0, 1):
            n_ports = np.bincount([edge[side] for edge in edges], minlength=len(nodes))
            sizes[:, 0] = np.maximum(sizes[:, 0], PORT_WIDTH * n_ports)
        names, latent = [node.name for node in nodes], [node.latent for node in nodes]
        centres, paths = (
            layered(edges, sizes)
            if positions is None
            else positioned(edges, sizes, positions, names, latent)
        )
        points = np.vstack([centres - sizes / 2, centres + sizes / 2, *(p.vertices for p in paths)])
        return cls(
            {name: (centres[j], sizes[j]) for j, name in enumerate(names)},
            dict(zip(edges, paths, strict=True)),
            points.min(0) - 0.06,
            points.max(0) + 0.06,
        )

    def draw(self, nodes: Sequence[Node], strokes: Sequence[Stroke], canvas: Canvas) -> Axes:
        """On axes that are smaller than the drawing needs, text and lines shrink with it."""
        ax, scale = canvas.frame(self.low, self.high)
        boxes = []
        for node in nodes:
            (x, y), (width, height) = self.places[node.name]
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
            ax.text(x, y + 0.06 * bool(node.kind), node.text, size=FONT_SIZE * scale, **place)
            if node.kind:
                place.update(size=7 * scale, style="italic", color="0.3")
                ax.text(x, corner[1] + 0.1, node.kind, **place)
        ax.add_collection(PatchCollection(boxes, match_original=True, zorder=3), autolim=False)
        for stroke in strokes:
            stroke.draw(ax, self.paths[stroke.ends], scale)
        return ax


def draw_arcs(
    nodes: Sequence[Node], strokes: Sequence[Stroke], order: Sequence[int], canvas: Canvas
) -> Axes:
    """Nodes run down the page in their order."""
    places, listed = np.argsort(order), [nodes[j] for j in order]
    labels = TickLabels.of([f"{n.name} ({n.kind})" if n.kind else n.name for n in listed])
    ax = canvas.labelled_axes(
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
    legend_in_strip(ax, canvas.entries, beside=True)
    return ax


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
