"""Line plots in one style."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure


def plot_lines(panels: Mapping[str, pd.DataFrame], path: Path, **axis_settings: object) -> None:
    """A panel per table and a line per column. Stored results are dashed.

    The legend serves every panel, and has the last one to itself.
    """
    figure = Figure(figsize=(3.6 * len(panels) + 2.8, 3.6), layout="constrained")
    methods = list(dict.fromkeys(method for table in panels.values() for method in table))
    palette = colormaps["tab10"].colors + colormaps["Dark2"].colors
    lines = {}
    *all_axes, key = figure.subplots(1, len(panels) + 1, width_ratios=[3] * len(panels) + [2.8])
    for axes, (label, table) in zip(all_axes, panels.items(), strict=True):
        for method in table:
            values = table[method].dropna()
            (lines[method],) = axes.plot(
                values,
                color=palette[methods.index(method)],
                linestyle="--" if "stored" in method else "-",
                marker="." if len(values) < 15 else "",
            )
        axes.set(xlabel=table.index.name, ylabel=label, **axis_settings)
    key.set_axis_off()
    key.legend(lines.values(), lines.keys(), loc="center left", frameon=False, fontsize=9)
    figure.savefig(path, dpi=100)
