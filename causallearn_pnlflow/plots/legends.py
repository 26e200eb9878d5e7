"""Legends in a strip of their own axes, where they hide no data and reach no other panel."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend

from ..inputs.table import Floats

_FONT_SIZE = 9.0
# Around a legend, in points. It also leaves room for a marker on the edge of the data.
_MARGIN = 14.0
_MAX_COLUMNS = 3
# Of the axes' height or width. A legend that needs more gets smaller text.
_MAX_SHARE = 0.5


def legend_inches(entries: Sequence[Artist]) -> Floats:
    """The width and height that one column of entries needs, for sizing a figure beforehand."""
    if not entries:
        return np.zeros(2)
    longest = max(len(str(entry.get_label())) for entry in entries)
    return np.array([0.7 + 0.07 * longest, 0.2 * len(entries) + 0.2])


def corner_legend(
    ax: Axes, entries: Sequence[Artist], scale: float = 1, n_columns: int = 1
) -> Legend:
    """At the upper right, which the caller keeps free. Labels stay text, whatever they hold."""
    legend = ax.legend(
        entries,
        [""] * len(entries),
        loc="upper right",
        ncols=n_columns,
        fontsize=_FONT_SIZE * scale,
        markerscale=min(1, scale),
        frameon=False,
    )
    # Set afterwards, since matplotlib may drop a label that starts with an underscore.
    for text, entry in zip(legend.get_texts(), entries, strict=True):
        text.set(text=entry.get_label(), parse_math=False)
    legend.set_in_layout(False)
    return legend


def legend_in_strip(ax: Axes, entries: Sequence[Artist], *, beside: bool = False) -> None:
    """Extend the axes' limits above the data, or `beside` them, and put the legend there.

    Call it last, since titles and labels change how much room the axes have.
    """
    if not entries:
        return
    figure = ax.figure.figure
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    along = 0 if beside else 1
    room = np.where(np.arange(2) == along, _MAX_SHARE, 1)

    def shares(scale: float, n_columns: int) -> Floats:
        size = corner_legend(ax, entries, scale, n_columns).get_window_extent().size
        return (np.array(size) + _MARGIN * scale * figure.dpi / 72) / np.array(ax.bbox.size)

    for n_columns in range(1 if beside else min(len(entries), _MAX_COLUMNS), 0, -1):
        if (needed := shares(1, n_columns))[0] <= room[0]:
            break
    if (needed > room).any():
        needed = shares(0.9 * (room / needed).min(), n_columns)
    # By way of the screen, which serves inverted and logarithmic axes too.
    limits = ax.get_xlim(), ax.get_ylim()
    far = 1 / (1 - min(needed[along], _MAX_SHARE))
    end = (ax.transAxes - ax.transData).transform((far, far))[along]
    (ax.set_xlim if beside else ax.set_ylim)(limits[along][0], end)
