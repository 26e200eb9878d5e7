"""Write samples/effect_estimate.pickle. Its figures are made up, so that no fit can move them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow.estimation.adjustment import Adjustment, Adjustments
from causallearn_pnlflow.estimation.effect_estimate import SetEstimate, combined, no_effect


def estimate(weights=(0.8, 0.16, 0.04), basis="probabilities", level=0.95, name="age"):
    """Two groups, under two sets and under no effect."""
    rows = pd.DataFrame({"value": [1, 1], "group": ["f", "m"]})
    figures = {"error": 0.25, "freedom": np.inf, "overlap": 0.97, "robustness": [0.2, 0.3]}
    individual = pd.DataFrame({1: [2.0, 3.0, 3.0]})
    balance = pd.DataFrame({"before": [0.1, -0.6], "after": [0.0, -0.04]}, ["sex", name])
    estimates = [
        SetEstimate(rows.assign(mean=means, **figures), individual, balance, 3)
        for means in ([2.0, 3.0], [4.0, 3.0])
    ]
    sets = Adjustments(map(Adjustment, [("sex", name), ("sex",), None], weights), basis)
    estimates.append(no_effect(rows, individual, 3))
    return combined(sets, estimates, level, treatment="dose", outcome="pain", reference=0, by="sex")


if __name__ == "__main__":
    path = Path(__file__).with_name("samples") / "effect_estimate.pickle"
    path.write_bytes(pickle.dumps(estimate()))
