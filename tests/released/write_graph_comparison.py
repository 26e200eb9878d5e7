"""Write samples/graph_comparison.pickle. Its figures are made up, so that no fit can move them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow import GraphComparison, to_graph
from causallearn_pnlflow.checks.agreement import distances, marks_by_pair


def comparison():
    """A search's undirected edge, and a given arrow."""
    matrices = {"PC": [[0, 1], [1, 0]], "expert": [[0, 1], [0, 0]]}
    graphs = {name: to_graph(own, ["dose", "pain"]) for name, own in matrices.items()}
    summary = {
        "edges": 1,
        "violated": 0,
        "score": [0.3, 0.4],
        "score_error": 0.05,
        "stability": [0.8, np.nan],
        "against_knowledge": 0,
        "clean": [True, False],
    }
    names = list(graphs)
    return GraphComparison(
        pd.DataFrame(summary, names),
        marks_by_pair(graphs),
        distances(graphs),
        pd.DataFrame([[0, 0.02], [0.02, 0]], names, names),
        graphs,
        {"alpha": 0.05, "n_folds": 5, "n_rows": 400, "random_state": 0},
    )


if __name__ == "__main__":
    path = Path(__file__).with_name("samples") / "graph_comparison.pickle"
    path.write_bytes(pickle.dumps(comparison()))
