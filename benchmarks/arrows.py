"""Counts of the arrows that a user sees. One between nodes that are not adjacent is wrong."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causallearn_pnlflow import metrics
from causallearn_pnlflow.plots.legends import legend_in_strip
from causallearn_pnlflow.simulate import Simulation

from .graph_methods import run_cafpono
from .harness import Row, timed

BANDS = [0, 0.5, 0.7, 0.8, 0.9, 1]


def f1(found: np.ndarray, true: np.ndarray) -> float:
    """Of the arrows. An undirected edge is no arrow."""
    arrows = found > found.T
    return 2 * (arrows * true).sum() / (arrows.sum() + true.sum())


def arrow_counts(problems: Sequence[Simulation], **options: object) -> Iterator[Row]:
    """A row for each table. `stated` has each arrow's probability, and whether it is true."""
    for data, truth in problems:
        graph, seconds = timed(run_cafpono, data, 0, **options)
        found, true, marks = graph.to_numpy() > 0, truth.to_numpy() > 0, graph.decided().to_numpy()
        decided, comparison = marks > marks.T, metrics.compare(truth, graph)
        stated = zip(graph.probabilities[found], true[found], strict=True)
        yield {
            "SHD": comparison.shd,
            "SID": comparison.sid,
            "F1": f1(found, true),
            "s": seconds,
            "arrows": found.sum(),
            "true": (found & true).sum(),
            "adjacent": (found & (true | true.T)).sum(),
            "decided": decided.sum(),
            "decided and true": (decided & true).sum(),
            "probability": graph.probabilities[found].sum(),
            "stated": " ".join(f"{chance:.3f}:{int(right)}" for chance, right in stated),
        }


def summary(counts: pd.DataFrame) -> Row:
    """Means over the tables, and totals of their arrows."""
    totals = counts[["arrows", "true", "decided", "decided and true"]].sum()
    excess = (counts["probability"].sum() - totals["true"]) / max(1, totals["arrows"])
    return {
        **counts[["SHD", "SID", "F1", "s"]].mean(),
        **totals,
        "probability less share true": excess,
    }


def stated_arrows(counts: pd.DataFrame) -> pd.DataFrame:
    """A row for each arrow, with its `stated` probability and whether it is `true`."""
    cells = counts["stated"].str.split().explode().dropna()
    return cells.str.split(":", expand=True).astype(float).set_axis(["stated", "true"], axis=1)


def reliability(counts: pd.DataFrame) -> pd.DataFrame:
    """The mean stated probability and the share that is true, in bands."""
    arrows = stated_arrows(counts)
    bands = arrows.groupby(pd.cut(arrows["stated"], BANDS), observed=True)
    return bands.mean().assign(arrows=bands.size())


def plot_reliability(groups: Mapping[str, pd.DataFrame], path: Path) -> None:
    figure = Figure(figsize=(5.5, 5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0.3, 1], [0.3, 1], color="0.6", linestyle=":", label="perfect calibration")
    for (name, counts), marker in zip(groups.items(), "osD^", strict=False):
        bands = reliability(counts)
        label = f"{name} ({bands['arrows'].sum()} arrows)"
        axes.plot(bands["stated"], bands["true"], marker=marker, label=label)
    axes.set(xlabel="stated probability of the arrow", ylabel="share that is true", ylim=(0, 1.03))
    axes.set_yticks([0, 0.2, 0.4, 0.6, 0.8, 1])
    legend_in_strip(axes, axes.get_lines())
    figure.savefig(path, dpi=100)
