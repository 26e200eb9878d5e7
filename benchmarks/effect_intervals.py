"""How often the intervals of `StructuralModel.effect` hold the truth, and how wide they are."""

from collections.abc import Iterator

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit

import causallearn_pnlflow as pf

from .harness import Row, Run, show

# Each gives the outcome from the treatment t, the confounder x and standard normal noise e. No
# family of mechanisms holds the last three.
OUTCOMES = {
    "linear": lambda t, x, e: 0.5 * t + x + e,
    "post-nonlinear": lambda t, x, e: np.exp((np.tanh(t) + np.sin(x) + 0.6 * e) / 2),
    "yes or no": lambda t, x, e: 1.0 * (0.5 * t + x + 1.5 * e > 0),
    "step": lambda t, x, e: 0.5 * t + 2 * (x > 0.3) + e,
    "noise changes shape": lambda t, x, e: x + np.where(t > 0.5, np.exp(e), e),
    "effect in a subgroup": lambda t, x, e: 2 * t * (x > 0.5) + np.abs(x) + e,
}
SIZES, N_TABLES = (60, 500), 40


def intervals(outcome: str, n_rows: int, n_tables: int = N_TABLES) -> Iterator[Row]:
    """The treatment is binary in every other table, and a dose in the rest."""
    mechanism, population = OUTCOMES[outcome], np.random.default_rng(0).normal(size=(2, 10**6))
    truth = np.mean(mechanism(1, *population) - mechanism(0, *population))
    for seed in range(n_tables):
        rng = np.random.default_rng([seed, n_rows, list(OUTCOMES).index(outcome)])
        x, u, e = rng.normal(size=(3, n_rows))
        t = 0.6 * x + u if seed % 2 else 1.0 * (rng.random(n_rows) < expit(x))
        data = pd.DataFrame({"x": x, "t": t, "y": mechanism(t, x, e)})
        model = pf.fit_model(data, nx.DiGraph(["xt", "xy", "ty"]))
        mean, low, high = model.effect("t", "y", [1], reference=0).loc[0, ["mean", "low", "high"]]
        found = {"covered": low <= truth <= high, "width": high - low, "error": mean - truth}
        yield {"outcome": outcome, "rows": n_rows, **found}


def main() -> None:
    run = Run(__doc__, needs_data=False)
    found = pd.concat(
        run.measure(f"effect intervals {outcome} {n_rows}", intervals(outcome, n_rows))
        for outcome in OUTCOMES
        for n_rows in SIZES
    )
    show("95% intervals", found.groupby(["outcome", "rows"], sort=False).mean(), 2)


if __name__ == "__main__":
    main()
