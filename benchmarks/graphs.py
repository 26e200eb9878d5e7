"""Accuracy on graphs."""

from collections.abc import Iterator, Sequence

import pandas as pd

from causallearn_pnlflow import metrics, simulate
from causallearn_pnlflow.simulate import Simulation

from .graph_methods import GRAPH_METHODS
from .harness import Row, Run, show, timed
from .public_data import read_graphs, read_sachs


def errors(method: str, problems: Sequence[Simulation]) -> Iterator[Row]:
    for seed, (data, truth) in enumerate(problems):
        graph, seconds = timed(GRAPH_METHODS[method], data, seed)
        comparison = metrics.compare(truth, graph)
        order = getattr(graph, "order", None)
        yield {
            "method": method,
            "order_divergence": metrics.order_divergence(truth, order) if order else None,
            "shd": comparison.shd,
            "sid": comparison.sid,
            "seconds": seconds,
        }


def main() -> None:
    run = Run(__doc__)
    options = {"noise": "mixed", "interactions": True, "edge_probability": 0.29}
    for name, problems in {
        "pnl_d11": read_graphs(run.data, 11),
        "interacting": [simulate.graph(random_state=seed, **options) for seed in range(10)],
        "sachs": [read_sachs(run.data)],
    }.items():
        results = [run.measure(f"graphs {m} {name}", errors(m, problems)) for m in GRAPH_METHODS]
        show(name, pd.concat(results).groupby("method", sort=False).mean())


if __name__ == "__main__":
    main()
