"""Write samples/graph_check.pickle. Its figures are made up, so that no fit can move them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow import GraphCheck


def graph_check():
    """A chain with one finding of each kind."""
    independences = {"x": ["a"], "y": ["c"], "given": [("b",)], "p_value": 1e-9, "violated": True}
    edges = {
        "source": ["a", "b"],
        "target": ["b", "c"],
        "mark": "-->",
        "p_value": [1e-30, 0.4],
        "strength": [0.5, 0.0],
        "against": [40.0, -0.5],
        "against_error": [8.0, 1.0],
        "unsupported": [False, True],
        "backwards": [True, False],
    }
    nodes = {
        "p_value": [1e-4, 0.6, np.nan],
        "misfit": [True, False, False],
        "violations": [0, 1, 1],
    }
    index = pd.Index(["b", "c", "a"], name="node")
    tables = pd.DataFrame(independences), pd.DataFrame(edges), pd.DataFrame(nodes, index)
    return GraphCheck(*tables, 0.05, ["Columns without a node are left out: 'd'."])


if __name__ == "__main__":
    path = Path(__file__).with_name("samples") / "graph_check.pickle"
    path.write_bytes(pickle.dumps(graph_check()))
