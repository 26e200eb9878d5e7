"""Graphs on other people's data: errors, beside those of other searches."""

from collections.abc import Iterator, Sequence

import pandas as pd

from causallearn_pnlflow import metrics
from causallearn_pnlflow.results.graph import adjacency_of
from causallearn_pnlflow.simulate import Simulation

from .arrows import arrow_counts, f1
from .graph_methods import GRAPH_METHODS
from .harness import Row, Run, show, timed
from .public_data import (
    OUTSIDE_FAMILIES,
    read_graphs,
    read_outside,
    read_sachs,
)

OURS = "fast recipe"
METHODS = [OURS, "DirectLiNGAM", "flopsearch", "GES"]
# GES takes minutes on these.
TOO_WIDE_FOR_GES = ("bnlearn", "syntren", "danube")


def errors(method: str, problems: Sequence[Simulation]) -> Iterator[Row]:
    """Our own graphs also get counts of their arrows."""
    if method == OURS:
        yield from arrow_counts(problems)
        return
    for data, truth in problems:
        graph, seconds = timed(GRAPH_METHODS[method], data, 0)
        comparison, accuracy = (
            metrics.compare(truth, graph),
            f1(adjacency_of(graph), truth.to_numpy()),
        )
        yield {"SHD": comparison.shd, "SID": comparison.sid, "F1": accuracy, "s": seconds}


def main() -> None:
    run = Run(__doc__)
    names = [*OUTSIDE_FAMILIES, "danube", "tunnel 1000", "tunnel 10000"]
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


if __name__ == "__main__":
    main()
