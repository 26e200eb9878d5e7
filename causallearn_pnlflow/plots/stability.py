"""Edge frequencies as a heat map."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..results.edge_stability import EdgeStability
from .style import TickLabels, axes_or_new

_MAX_ANNOTATED_NODES = 30


def plot_stability(stability: EdgeStability, *, ax: Axes | None = None) -> Axes:
    """Draw how often each row's node was found to cause each column's.

    An undirected edge counts half for each direction.

    Parameters
    ----------
    stability : EdgeStability
        The result of `edge_stability`.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(stability, EdgeStability):
        raise TypeError(f"Expected edge_stability's result, not {type(stability).__name__}.")
    shares = (stability.frequencies + stability.undirected_frequencies / 2).to_numpy()
    labels, width, height = TickLabels.of(stability.names)
    if ax is None:
        side = max(2.2, height * len(labels)) + width
        ax = plt.subplots(figsize=(side + 1.6, side + 0.6), layout="compressed")[1]
    ax = axes_or_new(ax)
    without_diagonal = np.where(np.eye(len(labels)), np.nan, shares)
    colours = plt.get_cmap("Blues").with_extremes(bad="0.88")
    image = ax.imshow(without_diagonal, colours, vmin=0, vmax=1)
    if len(labels) <= _MAX_ANNOTATED_NODES:
        for i, j in np.argwhere(shares >= 0.095):
            colour = "white" if shares[i, j] > 0.55 else "black"
            text = f"{100 * shares[i, j]:.0f}"
            ax.text(j, i, text, color=colour, fontsize="small", ha="center", va="center")
    ax.set_xticks(range(len(labels)), labels, parse_math=False, rotation=90, ma="right")
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set(xlabel="effect", ylabel="cause")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    label = f"share of {len(stability.adjacencies)} resamples"
    ax.figure.colorbar(image, ax=ax, label=label, format=PercentFormatter(1), aspect=30)
    return ax
