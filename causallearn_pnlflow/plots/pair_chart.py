"""A chart with a row for each pair of columns, and each graph's edge between them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.path import Path

from .canvas import Canvas
from .diagrams import FONT_SIZE, Node, box_size
from .edges import Stroke
from .style import wrapped

# In inches.
_EDGE_LENGTH, _BETWEEN_BLOCKS, _LEGEND_LINE, _LEGEND_HANDLE = 0.5, 0.3, 0.21, 0.6
# So few rows are easier to read in one block.
_LEAST_ROWS = 6


class PairChart:
    """Pairs that most graphs join come first. Rows run on in as many blocks as fit in `width`.

    The legend has a strip of its own above them.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        strokes: Mapping[str, Sequence[Stroke]],
        entries: Sequence[Artist],
        width: float,
    ) -> None:
        self._names = [wrapped(node.name, 28) for node in nodes]
        self._headings, self._entries = [wrapped(name, 12) for name in strokes], entries
        self._strokes = [{stroke.ends: stroke for stroke in own} for own in strokes.values()]
        counts = Counter(
            pair for own in self._strokes for pair in own if not any(nodes[j].latent for j in pair)
        )
        self._pairs = sorted(counts, key=lambda pair: (-counts[pair], pair))

        side, self._row = _largest(self._names)
        self._row -= 0.06
        cell, self._top = _largest(self._headings)
        # Bold text is about a sixth wider.
        cell = max(1.17 * cell, _EDGE_LENGTH + 0.2)
        # The left edges of a row's first name, its cells and its second name, and its right edge.
        self._stops = np.cumsum([0, side, *[cell] * len(strokes), side])
        pitch = self._stops[-1] + _BETWEEN_BLOCKS
        room = max(1, round((width + _BETWEEN_BLOCKS) / pitch - 0.25))
        self._n_rows = max(math.ceil(len(counts) / room), min(len(counts), _LEAST_ROWS), 1)
        blocks = max(1, math.ceil(len(counts) / self._n_rows)) * pitch - _BETWEEN_BLOCKS

        entry = _largest([str(entry.get_label()) for entry in entries] or [""])[0] + _LEGEND_HANDLE
        width = max(width, blocks, entry)
        self._left, self._legend_columns = (width - blocks) / 2, int(width / entry)
        self._strip = _LEGEND_LINE * math.ceil(len(entries) / self._legend_columns) + 0.3
        self.size = width, self._strip + self._top + self._row * self._n_rows

    def draw(self, ax: Axes) -> None:
        """On axes that are smaller than `size`, everything shrinks with it."""
        low = np.array([0, -self._row * self._n_rows])
        scale = Canvas(ax).frame(low, low + self.size)[1]
        font: dict[str, Any] = {"size": FONT_SIZE * scale, "parse_math": False, "va": "center"}
        if not self._pairs:
            ax.text(self.size[0] / 2, 0, "No graph joins two columns.", ha="center", **font)
        for k, pair in enumerate(self._pairs):
            block, row = divmod(k, self._n_rows)
            stops = self._left + self._stops + block * (self._stops[-1] + _BETWEEN_BLOCKS)
            centres, y = (stops[1:-2] + stops[2:-1]) / 2, -(row + 0.5) * self._row
            if row == 0:
                for x, heading in zip(centres, self._headings, strict=True):
                    ax.text(x, self._top / 2, heading, ha="center", weight="bold", **font)
            if row % 2 == 0:
                band = (stops[0], y - self._row / 2), self._stops[-1], self._row
                ax.add_patch(Rectangle(*band, facecolor="0.95", zorder=0))
            ax.text(stops[1] - 0.05, y, self._names[pair[0]], ha="right", **font)
            ax.text(stops[-2] + 0.05, y, self._names[pair[1]], ha="left", **font)
            for x, own in zip(centres, self._strokes, strict=True):
                if pair in own:
                    ends = [(x - _EDGE_LENGTH / 2, y), (x + _EDGE_LENGTH / 2, y)]
                    own[pair].draw(ax, Path(ends, [Path.MOVETO, Path.LINETO]), scale)
        if self._entries:
            ax.legend(
                handles=self._entries,
                loc="upper center",
                ncols=self._legend_columns,
                frameon=False,
                fontsize=9 * scale,
                markerscale=scale,
                handlelength=2.6,
            )


def _largest(texts: Sequence[str]) -> tuple[float, float]:
    width, height = np.max([box_size(text, "") for text in texts], axis=0)
    return width, height
