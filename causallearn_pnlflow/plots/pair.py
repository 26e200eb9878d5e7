"""A pair's diagnosis."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from ..inputs.pairs import read_pair
from ..inputs.stand_ins import StandIns
from ..inputs.table import Floats
from ..results.pair_graph import PairGraph
from .style import BLUE, GREY, VERMILION, axes_or_new, label_axes, scatter


def plot_pair(
    graph: PairGraph,
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    stand_ins: StandIns = None,
    axes: Sequence[Axes] | None = None,
) -> NDArray[np.object_]:
    """Draw the favoured fit, its transform, and the noise against the cause in both directions.

    In the true direction, the noise looks alike at every value of the cause.

    Parameters
    ----------
    graph : PairGraph
        The result of `cafpono_pair`.
    x, y : array-like
        The data that it was given, with rows and columns in the same order.
    stand_ins : list or dict, optional
        The values that mean "no value", as `cafpono_pair` was told.
    axes : four Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    ndarray of four Axes
    """
    if not isinstance(graph, PairGraph):
        raise TypeError(f"graph must be cafpono_pair's result, not {type(graph).__name__}.")
    names, fits = graph.get_node_names(), (graph.forward, graph.backward)
    columns = read_pair(x, y, names, "drop", stand_ins).values.T
    if columns.shape[1] != len(graph.forward.noise) or not all(
        map(_rises_with, (fit.transformed for fit in fits), columns[::-1])
    ):
        raise ValueError("This is not the data of that graph. Pass what cafpono_pair was given.")
    if axes is None:
        axes = plt.subplots(2, 2, figsize=(8, 6.6), layout="constrained")[1]
    if len(panels := np.ravel(np.array(axes, dtype=object))) != 4:
        raise ValueError(f"axes must be four Axes, not {len(panels)}.")
    for panel in panels:
        axes_or_new(panel)
    cause, effect = (0, 1) if graph.score >= 0 else (1, 0)

    scatter(panels[0], columns[cause], columns[effect], GREY)
    _curve(panels[0], columns[cause], fits[cause].fitted)
    title = f"{graph.verdict.capitalize()}, score {abs(graph.score):.2g}: data and fitted median"
    label_axes(panels[0], title, names[cause], names[effect])
    _curve(panels[1], columns[effect], fits[cause].transformed)
    label_axes(panels[1], f"Learnt transform ({graph.model} model)", names[effect], "transformed")
    for panel, j, way, colour in zip(
        panels[2:], (cause, effect), ("favoured", "reverse"), (BLUE, VERMILION), strict=True
    ):
        scatter(panel, columns[j], fits[j].noise, colour)
        p_value = f"= {fits[j].p_value:.2g}" if fits[j].p_value > 1e-16 else "< 1e-16"
        label_axes(panel, f"Independence of {way} noise: p {p_value}", names[j], "noise")
    return panels


def _rises_with(transformed: Floats, values: Floats) -> bool:
    steps = np.diff(transformed[np.lexsort((transformed, values))])
    return bool(steps.min() >= -1e-4 * np.ptp(transformed))


def _curve(ax: Axes, x: Floats, y: Floats) -> None:
    """Tied rows are drawn at their mean."""
    levels, level_of_row, counts = np.unique(x, return_inverse=True, return_counts=True)
    ax.plot(levels, np.bincount(level_of_row, y) / counts, color=BLUE, linewidth=2)
