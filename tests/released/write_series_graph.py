"""Store a version 3 graph of a time series, for `tests/results/test_series_graph.py`.

Run it with a release that writes that version: ``python tests/released/write_series_graph.py``.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow import OrderedGraph
from causallearn_pnlflow.interop.lags import lagged_nodes
from causallearn_pnlflow.results.series_graph import SeriesGraph

SAMPLES = Path(__file__).with_name("samples")
NAMES = ["soil", "rain", "flow", "rain_lag1", "flow_lag1", "rain_lag3", "flow_lag3"]
ARROWS = {
    ("soil", "flow"): 0.8,
    ("rain", "flow"): 0.6,
    ("rain_lag1", "flow"): 0.99,
    ("flow_lag1", "flow"): 0.95,
    ("flow_lag3", "rain"): 0.7,
}


def series_graph():
    chances = np.array([[ARROWS.get((a, b), 0.0) for b in NAMES] for a in NAMES])
    dag = chances > 0
    graph = OrderedGraph(
        NAMES,
        NAMES[3:] + NAMES[:3],
        p_values=np.where(dag, 1e-4 * (1 - chances), np.nan),
        alpha=0.001,
        required=0 * dag,
        diagnosed=dag,
        noise_p_values=dict.fromkeys(NAMES, 0.5),
        probabilities=chances,
        strengths=chances / 2,
    )
    graph.settings = {"time": "date", "static": ["soil"]}
    context = pd.DataFrame({"trend": [0, 0, 1], "season": [0, 1, 1], "group": 0}, NAMES[:3])
    return SeriesGraph._from_search(graph, lagged_nodes(NAMES), context, [12])


if __name__ == "__main__":
    series_graph().save(SAMPLES / "series_graph_v3.json")
    (SAMPLES / "series_graph_v3.pickle").write_bytes(pickle.dumps(series_graph()))
