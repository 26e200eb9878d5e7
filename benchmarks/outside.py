"""Graphs on other people's data: errors, which arrows are decided, and how reliable they are."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causallearn_pnlflow import metrics
from causallearn_pnlflow.results.graph import adjacency_of
from causallearn_pnlflow.simulate import Simulation

from .graph_methods import GRAPH_METHODS
from .harness import Row, Run, show, timed
from .public_data import (
    OUTSIDE_FAMILIES,
    OUTSIDE_SIMULATIONS,
    read_graphs,
    read_outside,
    read_sachs,
)

OURS = "fast recipe"
METHODS = [OURS, "DirectLiNGAM", "flopsearch", "GES"]
# GES takes minutes on these.
TOO_WIDE_FOR_GES = ("bnlearn", "syntren")
BANDS = [0.5, 0.7, 0.9, 0.97, 1]


def f1(found: np.ndarray, true: np.ndarray) -> float:
    """Of the arrows. An undirected edge is no arrow."""
    arrows = found > found.T
    return 2 * (arrows * true).sum() / (arrows.sum() + true.sum())


def errors(method: str, problems: Sequence[Simulation]) -> Iterator[Row]:
    """For our graphs, `edges` has the direction's probability and truth at each true adjacency."""
    for data, truth in problems:
        graph, seconds = timed(GRAPH_METHODS[method], data, 0)
        found, true, comparison = (
            adjacency_of(graph),
            truth.to_numpy(),
            metrics.compare(truth, graph),
        )
        row = {"SHD": comparison.shd, "SID": comparison.sid, "F1": f1(found, true), "s": seconds}
        if method == OURS:
            chances, hits = graph.probabilities, np.nonzero(found * (true + true.T))
            stated = chances[hits] / (chances + chances.T)[hits].clip(min=1e-12)
            row["decided F1"] = f1(graph.decided().to_numpy(), true)
            row["edges"] = " ".join(f"{p:.3f}:{t}" for p, t in zip(stated, true[hits], strict=True))
        yield row


def directions(results: pd.DataFrame) -> pd.DataFrame:
    cells = results["edges"].str.split().explode().dropna()
    return cells.str.split(":", expand=True).astype(float).set_axis(["stated", "right"], axis=1)


def summary(results: pd.DataFrame) -> Row:
    edges = directions(results)
    decided = edges[edges["stated"] >= 0.9]
    return {
        **results[["SHD", "SID", "F1", "decided F1", "s"]].mean(),
        "found": len(edges),
        "right (%)": 100 * edges["right"].mean(),
        "decided (%)": 100 * len(decided) / len(edges),
        "right if decided (%)": 100 * decided["right"].mean(),
    }


def plot_reliability(groups: dict[str, pd.DataFrame], path: Path) -> None:
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0.5, 1], [0.5, 1], color="0.6", linestyle=":", label="perfect calibration")
    for (name, results), marker in zip(groups.items(), "osD", strict=False):
        edges = directions(results)
        # A direction below one half is a claim about the other way.
        edges = edges.where(edges["stated"] >= 0.5, 1 - edges, axis=0)
        bands = edges.groupby(pd.cut(edges["stated"], BANDS, include_lowest=True), observed=True)
        means = bands.mean()
        axes.plot(
            means["stated"], means["right"], marker=marker, label=f"{name} ({len(edges)} edges)"
        )
    axes.set(xlabel="stated probability of the direction", ylabel="share that is right")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    run = Run(__doc__)
    names = [*OUTSIDE_FAMILIES, "tunnel 1000", "tunnel 10000"]
    problems = {name: read_outside(run.data, name) for name in names}
    problems |= {"pnl_d11": read_graphs(run.data, 11), "Sachs": [read_sachs(run.data)]}
    measured = {
        (method, name): run.measure(f"outside {method} {name}", errors(method, tables))
        for method in METHODS
        for name, tables in problems.items()
        if method != "GES" or name not in TOO_WIDE_FOR_GES
    }
    measured = {key: results for key, results in measured.items() if len(results)}
    for measure, digits in (("SHD", 1), ("F1", 2)):
        means = pd.Series({key: results[measure].mean() for key, results in measured.items()})
        show(f"Mean {measure}", means.unstack(0, sort=False), digits)
    ours = {name: results for (method, name), results in measured.items() if method == OURS}
    groups = {
        "six simulations": OUTSIDE_SIMULATIONS,
        "genes and tunnel": ["syntren", "bnlearn", "tunnel 1000"],
    }
    pooled = {
        group: pd.concat([ours[name] for name in members], ignore_index=True)
        for group, members in groups.items()
        if ours.keys() >= set(members)
    }
    show("Our arrows", pd.DataFrame({k: summary(v) for k, v in (ours | pooled).items()}).T, 2)
    if pooled:
        plot_reliability(pooled, run.out / "reliability.png")


if __name__ == "__main__":
    main()
