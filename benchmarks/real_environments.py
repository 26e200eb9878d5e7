"""Invariant prediction on real data: Seoul bike by season, and Sachs by condition."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow import InvariantRegressor, invariant_parents

from .harness import Row, Run, show, timed
from .invariance import REGRESSORS, fit
from .public_data import read_sachs, read_sachs_conditions, read_seoul_bike
from .rivals import icp_parents

CELLS_PER_CONDITION = 300
# The conditions that act on a protein itself, and so break the assumption when it is the target.
DIRECT_HITS = {
    "akt": ["aktinhib"],
    "pkc": ["g0076", "pma"],
    "pip2": ["psitect", "ly"],
    "pip3": ["ly"],
    "mek": ["u0126"],
    "pka": ["b2camp"],
}


def seasons(folder: Path) -> Iterator[Row]:
    inputs = read_seoul_bike(folder)
    count, labels = inputs.pop("RentedBikeCount"), inputs.pop("Season")
    for season in labels.unique():
        seen = labels != season
        for method in [m for m in REGRESSORS if m != "CERM"]:
            model = fit(
                InvariantRegressor(**REGRESSORS[method], calibrate=False),
                inputs[seen],
                count[seen],
                labels[seen],
            )
            error = np.sqrt(np.mean((model.predict(inputs[~seen]) - count[~seen]) ** 2))
            yield {"season": season, "method": method, "error": error}


def protein_parents(folder: Path, target: str) -> Iterator[Row]:
    cells = read_sachs_conditions(folder).groupby("condition").head(CELLS_PER_CONDITION)
    conditions = cells.pop("condition").str.removeprefix("cd3_cd28+")
    # The two files spell the names differently, but list the proteins in one order.
    truth = read_sachs(folder).truth.to_numpy()
    kept = ~conditions.isin(DIRECT_HITS.get(target, []))
    problem = np.log(cells[kept]), target, conditions[kept].to_numpy()
    (graph, seconds), linear = timed(invariant_parents, *problem), icp_parents(*problem)
    yield {
        "target": target,
        "reference": listed(cells.columns[truth[:, cells.columns.get_loc(target)] > 0]),
        "invariant_parents": listed(graph.parents) if graph.invariant else "no set",
        "least violated": listed(graph.least_violated or []),
        "causalicp": "no set" if linear is None else listed(linear),
        "seconds": seconds,
    }


def listed(names: Iterable[str]) -> str:
    return " ".join(names) or "-"


def main() -> None:
    run = Run(__doc__)
    if len(errors := run.measure("real seasons", seasons(run.data))):
        table = errors.pivot_table("error", "method", "season", sort=False)
        show(
            "Root mean squared error in the season left out",
            table.assign(mean=table.mean(axis=1)),
            0,
        )
    parents = pd.concat(
        run.measure(f"real proteins {target}", protein_parents(run.data, target))
        for target in read_sachs_conditions(run.data).columns.drop("condition")
    )
    if len(parents):
        show("Sachs, logarithms", parents.set_index("target"), 0)


if __name__ == "__main__":
    main()
