"""Where a graph is drawn: on the user's axes or in a new figure, with room for its legend."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..inputs.table import Floats
from .legends import corner_legend, legend_inches

# In inches.
_BORDER = 0.1
_MAX_SCALE = 1.3


class Canvas(NamedTuple):
    """`target` is some axes, or makes a figure. `entries` are the legend's."""

    target: Axes | Callable[..., Figure]
    entries: Sequence[Artist] = ()

    def frame(self, low: Floats, high: Floats) -> tuple[Axes, float]:
        """Bare axes for a drawing between two corners, in inches, and the scale at which it fits.

        The legend is to the drawing's right, and shrinks with it.
        """
        size = self._with_legend(high - low)
        if isinstance(self.target, Axes):
            ax = self.target
        else:
            page = size + 2 * _BORDER
            ax = self.target(figsize=page).add_axes((*_BORDER / page, *size / page))
        ax.set(xlim=(low[0], low[0] + size[0]), ylim=(high[1] - size[1], high[1]))
        ax.set(aspect="equal", xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
        scale = min(_MAX_SCALE, *(np.array(ax.get_window_extent().size) / ax.figure.dpi / size))
        if self.entries:
            corner_legend(ax, self.entries, scale)
        return ax, scale

    def labelled_axes(self, width: float, height: float) -> Axes:
        """For a drawing with tick labels. The caller adds the legend, once they are in place."""
        if isinstance(self.target, Axes):
            return self.target
        size = self._with_legend(np.array([width, height])) + 2 * _BORDER
        return self.target(figsize=size, layout="constrained").add_subplot()

    def _with_legend(self, drawing: Floats) -> Floats:
        width, height = legend_inches(self.entries)
        return np.array([drawing[0] + width, max(drawing[1], height)])
