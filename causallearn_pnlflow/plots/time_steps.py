"""A lagged graph's picture: a row for each column, and time running from left to right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path

from ..inputs.table import Floats
from .canvas import Canvas
from .diagrams import FONT_SIZE, Node, box_size
from .edges import Stroke
from .style import wrapped

# In inches.
_ROW_GAP, _CONTEXT_WIDTH, _MIN_STEP = 0.1, 0.55, 0.5
# With more rows than this, short arrows matter more than finding a column in its usual place.
_MAX_ROWS_IN_DATA_ORDER, _SWEEPS = 8, 3
_CURVE = [Path.MOVETO, *[Path.CURVE4] * 3]


def draw_time_steps(
    nodes: Sequence[Node],
    strokes: Sequence[Stroke],
    places: Sequence[tuple[str, int]],
    context: pd.DataFrame,
    canvas: Canvas,
) -> Axes:
    """`places` has each node's column and lag. The past is dots, and the present is boxes."""
    columns, lags = _rows(places, strokes), sorted({0, *(lag for _, lag in places)})[::-1]
    present = {column: node for node, (column, lag) in zip(nodes, places, strict=True) if not lag}
    texts = {column: wrapped(column, 28) for column in columns}
    width, height = np.max([box_size(text, "") for text in texts.values()], axis=0)
    pitch = height + _ROW_GAP
    ys = {column: -k * pitch for k, column in enumerate(columns)}
    # The last step is the widest, since every lagged arrow crosses it.
    last = float(np.clip(0.1 * len(columns), 1.1, 2.2))
    step = max(_MIN_STEP, last / np.sqrt(len(lags) - 1))
    xs = {lag: -last - (len(lags) - 2 - k) * step for k, lag in enumerate(lags[:-1])} | {0: 0.0}
    points = np.array([(xs[lag], ys[column]) for column, lag in places])
    paths = [_path(points[i], points[j], width, pitch, last) for i, j in (s.ends for s in strokes)]

    kinds = [kind for kind in context if context[kind].any()]
    left = xs[lags[0]] - 0.15
    beside = {
        kind: left - width - (len(kinds) - k - 0.5) * _CONTEXT_WIDTH for k, kind in enumerate(kinds)
    }
    right = max([width, *(path.get_extents().x1 for path in paths)])
    low = np.array([left - width - len(kinds) * _CONTEXT_WIDTH, (0.5 - len(columns)) * pitch])
    ax, scale = canvas.frame(low, np.array([right + 0.1, pitch / 2 + 0.3]))

    style: dict[str, Any] = {
        "size": FONT_SIZE * scale,
        "va": "center_baseline",
        "parse_math": False,
    }
    top = pitch / 2 + 0.15
    for lag, x in xs.items():
        label = f"t \N{MINUS SIGN} {lag}" if lag else "t"
        ax.text(x if lag else width / 2, top, label, ha="center", **style)
    for kind, x in beside.items():
        ax.text(x, top, kind, ha="center", color="0.3", **style)
        marked = [y for column, y in ys.items() if context[kind].get(column, False)]
        ax.plot([x] * len(marked), marked, "s", color="0.45", ms=5 * scale)
    ax.hlines(list(ys.values()), left, 0, color="0.92", linewidth=0.6, zorder=0)
    boxes = []
    for column, y in ys.items():
        ax.text(left, y, texts[column], ha="right", color="0.3", **style)
        if column in present:
            ax.text(width / 2, y, texts[column], ha="center", zorder=5, **style)
            shape = "round,pad=0,rounding_size=0.06"
            boxes.append(
                FancyBboxPatch((0, y - height / 2), width, height, shape, **present[column].look)
            )
    ax.add_collection(PatchCollection(boxes, match_original=True, zorder=3), autolim=False)
    # Only a dot with an arrow is dark, so that no line seems to start at one that it passes.
    linked = np.isin(np.arange(len(nodes)), [stroke.ends for stroke in strokes])
    past = points[:, 0] < 0
    ax.plot(*points[past & ~linked].T, "o", color="0.8", ms=3 * scale, zorder=0)
    ax.plot(*points[past & linked].T, "o", color="0.25", ms=6 * scale, zorder=3)
    for stroke, path in zip(strokes, paths, strict=True):
        stroke.draw(ax, path, 0.8 * scale)
    return ax


def _rows(places: Sequence[tuple[str, int]], strokes: Sequence[Stroke]) -> list[str]:
    """The columns from top to bottom, with linked ones near each other if there are many."""
    codes, columns = pd.Index([column for column, _ in places]).factorize()
    rows = np.arange(len(columns))
    if len(columns) > _MAX_ROWS_IN_DATA_ORDER and strokes:
        ends, slots = codes[np.array([stroke.ends for stroke in strokes])], rows[:, None]
        for k in list(range(len(columns))) * _SWEEPS:
            # Each column in turn moves to the row where the arrows are shortest, or stays.
            rest = rows - (rows > rows[k])
            trials = rest + (rest >= slots)
            trials[:, [k]] = slots
            lengths = np.ptp(trials[:, ends], axis=2).sum(axis=1)
            rows = trials[np.argmin(lengths + 0.5 * (slots[:, 0] != rows[k]))]
    return list(columns[np.argsort(rows)])


def _path(start: Floats, end: Floats, width: float, pitch: float, last: float) -> Path:
    """Between two nodes' points. A box's point is the middle of its left side."""
    if start[0] > end[0]:
        return Path(np.asarray(_path(end, start, width, pitch, last).vertices)[::-1], _CURVE)
    rise = end[1] - start[1]
    if start[0] == end[0]:
        # Within a step, arcs run to the right. Longer ones reach further, so that they nest.
        x, shift = start[0] or width, np.sign(rise) * 0.15 * pitch
        first, second = start[1] + shift, end[1] - shift
        far = x + 0.1 + 0.3 * (abs(rise) / pitch) ** 0.75
        return Path([(x, first), (far, first), (far, second), (x, second)], _CURVE)
    # Arrows reach a box in the order of their slopes, and bow around the dots of later steps.
    bow = (-0.55 if rise > 0 else 0.55) * pitch * (end[0] - start[0] > 1.01 * last)
    port = 0.3 * pitch * np.tanh((2 * bow - rise) / (2.5 * pitch))
    corners = np.linspace(start, (end[0], end[1] + port), 4)
    corners[1:3, 1] += bow
    return Path(corners, _CURVE)
