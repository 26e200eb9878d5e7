"""Accuracy on graphs: figures 2, 3 and 5 and table 3 of the paper, and harder simulations."""

from collections.abc import Iterator, Sequence

import pandas as pd

from causallearn_pnlflow import OrderedGraph, metrics, prune_order, simulate
from causallearn_pnlflow.simulate import Simulation

from .graph_methods import GRAPH_METHODS
from .harness import Row, Run, show
from .plotting import plot_lines
from .public_data import GRAPH_SIZES, read_graphs, read_sachs, read_stored

MEASURES = {"order_divergence": "order divergence", "shd": "SHD", "sid": "SID"}
PRUNINGS = {"shd": "LCIT", "shd_cam": "CAM", "shd_unpruned": "none"}
# Options of simulate.graph: 10 variables and about 14 edges.
HARDER = {"noise": "mixed", "edge_probability": 0.29}
FAMILIES = {
    "interacting parents": HARDER | {"interactions": True},
    "varying spread": HARDER | {"varying_spread": True},
    "weak effects": HARDER | {"noise_level": 3.0},
}
# These take up to a minute a graph, so each runs only where it is the point of comparison.
SLOW_METHODS = {
    "paper recipe": ("variables", "rows", "Sachs"),
    "PC with RCIT": ("11 variables", "interacting parents"),
    "RESIT": ("4 variables", "11 variables", "interacting parents", "Sachs"),
}


def simulated(family: str) -> list[Simulation]:
    return [simulate.graph(random_state=seed, **FAMILIES[family]) for seed in range(10)]


def errors(method: str, problems: Sequence[Simulation]) -> Iterator[Row]:
    for seed, (data, truth) in enumerate(problems):
        graph = GRAPH_METHODS[method](data, seed)
        comparison = metrics.compare(truth, graph)
        row = {"method": method, "shd": comparison.shd, "sid": comparison.sid}
        if hasattr(graph, "order"):
            row["order_divergence"] = metrics.order_divergence(truth, graph.order)
        if isinstance(graph, OrderedGraph):
            for column, test in (("shd_cam", "cam"), ("shd_unpruned", None)):
                pruned = prune_order(data, graph.order, indep_test=test, show_progress=False)
                row[column] = metrics.compare(truth, pruned).shd
        yield row


def measure(run: Run, name: str, problems: Sequence[Simulation]) -> pd.DataFrame:
    results = pd.concat(
        run.measure(f"graphs {method} {name}", errors(method, problems))
        for method in GRAPH_METHODS
        if name.endswith(SLOW_METHODS.get(method, ""))
    ).reindex(columns=["method", *(MEASURES | PRUNINGS)])
    # A mean over just the runs that happened to return a DAG would mislead.
    results["sid"] = results["sid"].mask(results["method"].isin(["PC", "PC with RCIT", "GES"]))
    return results


def report_trend(run: Run, results: pd.DataFrame, axis: str) -> None:
    tables = {
        label: results.pivot_table(column, axis, "method", sort=False).sort_index()
        for column, label in MEASURES.items()
    }
    for label, table in tables.items():
        show(f"Mean {label} by {axis}", table.T)
    plot_lines(tables, run.out / f"by_{axis}.png")


def main() -> None:
    run = Run(__doc__)
    by_variables = pd.concat(
        measure(run, f"{d} variables", read_graphs(run.data, d)).assign(variables=d)
        for d in GRAPH_SIZES
    )
    by_rows = pd.concat(
        measure(run, f"{n} rows", read_graphs(run.data, 4, n)).assign(rows=n)
        for n in (100, 300, 500, 700)
    )
    sachs = measure(run, "Sachs", [read_sachs(run.data)] * 5)
    families = {family: measure(run, family, simulated(family)) for family in FAMILIES}

    stored = read_stored(run.data, "graphs")
    report_trend(run, pd.concat([by_variables, stored.query("rows == 1000")]), "variables")
    full_rows = by_variables.query("variables == 4").assign(rows=1000)
    report_trend(run, pd.concat([by_rows, full_rows, stored.query("variables == 4")]), "rows")
    prunings = {
        f"SHD, {method}": group.groupby("variables")[list(PRUNINGS)].mean().rename(columns=PRUNINGS)
        for method, group in by_variables.dropna(subset="shd_cam").groupby("method")
    }
    for title, table in prunings.items():
        show(f"{title}, by pruning", table.T)
    if prunings:
        plot_lines(prunings, run.out / "by_pruning.png")
    spread = sachs.groupby("method", sort=False)[["shd", "sid"]].agg(["median", "min", "max"])
    show("Sachs over five seeds", spread.set_axis(spread.columns.map(" ".join), axis=1), 0)
    for family, results in families.items():
        show(family, results.groupby("method", sort=False)[list(MEASURES)].mean())


if __name__ == "__main__":
    main()
