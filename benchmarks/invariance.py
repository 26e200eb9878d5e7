"""Parents and held-out errors on the six-variable benchmark for invariant prediction."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd

from causallearn_pnlflow import InvariantRegressor, invariant_parents, simulate

from .harness import Row, Run, show, timed
from .rivals import cdnod_parents, icp_parents

MECHANISMS = ["linear", "tanhshrink", "softplus", "relu", "multiplicative"]
# Defaults were chosen on seeds from 1,000 to 1,999.
FIRST_SEED = 5000
ERM = {"gates": False, "invariance_weight": 0}
REGRESSORS = {
    "additive, gates": {},
    "additive": {"gates": False},
    "flow, gates": {"model": "flow"},
    "flow": {"model": "flow", "gates": False},
    "ERM": ERM,
    "CERM": ERM,
}
Finder = Callable[[pd.DataFrame, str, np.ndarray], list[str] | None]


def _ours(data: pd.DataFrame, target: str, labels: np.ndarray) -> list[str] | None:
    graph = invariant_parents(data, target, labels)
    return graph.parents if graph.invariant else None


FINDERS: dict[str, Finder] = {
    "invariant_parents": _ours,
    "causalicp": icp_parents,
    "cdnod": cdnod_parents,
}


def settings() -> Iterator[tuple[str, str, simulate.Experiment, list[str]]]:
    """Each mechanism, intervention and target. The two scopes alternate as on a chessboard."""
    cells = product(MECHANISMS, ["shift", "do", "noise"], range(6))
    for number, (mechanism, intervention, position) in enumerate(cells):
        target = f"X{position + 1}"
        experiment = simulate.environments(
            target,
            mechanism=mechanism,
            intervention=intervention,
            scope=["all", "neighbours"][(number + number // 6) % 2],
            random_state=FIRST_SEED + number,
        )
        parents = sorted(experiment.truth.to_networkx().predecessors(target))
        yield mechanism, target, experiment, parents


def searches(method: str) -> Iterator[Row]:
    for mechanism, target, (data, labels, _, _), parents in settings():
        found, seconds = timed(FINDERS[method], data, target, labels)
        yield {
            "method": method,
            "mechanism": mechanism,
            "exact": found == parents,
            "seconds": seconds,
        }


def predictions(method: str) -> Iterator[Row]:
    for mechanism, target, (data, labels, held_out, _), parents in settings():
        # A constant stands in for the inputs of a target that has no parents.
        data, held_out = data.assign(one=1), held_out.assign(one=1)
        inputs = (parents or ["one"]) if method == "CERM" else data.columns.drop([target, "one"])
        model = InvariantRegressor(**REGRESSORS[method], calibrate=False)
        seconds = timed(fit, model, data[inputs], data[target], labels)[1]
        yield {
            "method": method,
            "mechanism": mechanism,
            "has_parents": bool(parents),
            "exact": model.selected_features_ == parents if model.gates else None,
            "error": np.mean((model.predict(held_out[inputs]) - held_out[target]) ** 2),
            "log_density": model.log_density(held_out[inputs], held_out[target]).mean(),
            "seconds": seconds,
        }


def fit(
    model: InvariantRegressor, X: pd.DataFrame, y: pd.Series, labels: np.ndarray
) -> InvariantRegressor:
    """ERM pools the rows and ignores their environments."""
    return model.fit(X, y, labels if model.invariance_weight else None)


def by_mechanism(results: pd.DataFrame, column: str, summary: str) -> pd.DataFrame:
    table = results.pivot_table(column, "method", "mechanism", summary, sort=False)
    return table.assign(all=results.groupby("method")[column].agg(summary))


def main() -> None:
    run = Run(__doc__, needs_data=False)
    found = pd.concat(run.measure(f"invariance parents {m}", searches(m)) for m in FINDERS)
    fits = pd.concat(run.measure(f"invariance errors {m}", predictions(m)) for m in REGRESSORS)
    both = pd.concat([found, fits])
    exact = both.dropna(subset="exact").astype({"exact": float})
    show("Exactly the parents (%)", 100 * by_mechanism(exact, "exact", "mean"), 0)
    fits["ratio"] = fits["error"].to_numpy() / fits.query("method == 'CERM'")["error"][fits.index]
    show("Held-out squared error over CERM's, median", by_mechanism(fits, "ratio", "median"), 2)
    show("The same, 90th percentile", fits.groupby("method")[["ratio"]].quantile(0.9).T, 2)
    densities = by_mechanism(fits.query("has_parents"), "log_density", "median")
    show("Held-out log density of targets with parents, median", densities, 2)
    show("Seconds a call", both.groupby("method", sort=False)["seconds"].agg(["median", "max"]))


if __name__ == "__main__":
    main()
