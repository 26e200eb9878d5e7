"""Fit the weights of `search/calibration.py`, on simulations alone.

Run this again after any change to the search, and copy the weights that it prints.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit

from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.interop.constraints import Constraints
from causallearn_pnlflow.interop.job import Job, Progress
from causallearn_pnlflow.search import calibration
from causallearn_pnlflow.search.fast_search import arrow_support
from causallearn_pnlflow.search.graph_search import search_columns
from causallearn_pnlflow.search.replicates import Support
from causallearn_pnlflow.search.scored_table import ScoredTable
from causallearn_pnlflow.simulate import Simulation

from .faulty_tables import faulty_table
from .harness import Row, Run, show, use_one_thread

N_TABLES = 900
BANDS = [0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.97, 1]
Weights = dict[str, float]


def searched(problem: Simulation) -> tuple[Support, np.ndarray]:
    """The search's support for each arrow, and the true arrows."""
    table = read_table(problem.data, missing="drop", stand_ins=())
    columns = search_columns(table)
    free, cpu = Constraints.none(len(columns)), torch.device("cpu")
    job = Job(table.select(columns), free, None, 0.001, 0, cpu, None, Progress(False))
    truth = problem.truth.to_numpy()[np.ix_(columns, columns)] > 0
    return arrow_support(ScoredTable(job).score, job)[0], truth


def labelled_edges(seed: int) -> pd.DataFrame:
    use_one_thread()
    support, truth = searched(faulty_table(seed)[0])
    edges = calibration.edge_features(support)
    i, j = edges["source"], edges["target"]
    return edges.assign(table=seed, forward=truth[i, j], backward=truth[j, i])


def all_edges() -> Iterator[Row]:
    tables = Parallel(-1)(delayed(labelled_edges)(seed) for seed in range(N_TABLES))
    yield from pd.concat(tables).to_dict("records")


def fitted(edges: pd.DataFrame) -> tuple[Weights, Weights]:
    """By maximum likelihood, with a standard normal prior on each weight.

    Tables count about equally, or the few wide and tangled ones would speak for all.
    """
    shares = 1 / expit(edges["edge odds"]).groupby(edges["table"]).transform("sum").clip(lower=5)
    shares = (shares / shares.mean()).to_numpy()
    names = list(calibration.EDGE_WEIGHTS), list(calibration.TRUST_WEIGHTS)

    def named(weights: np.ndarray) -> tuple[Weights, Weights]:
        parts = np.split(weights, [len(names[0])])
        return tuple(dict(zip(*own, strict=True)) for own in zip(names, parts, strict=True))

    def cost(weights: np.ndarray) -> float:
        edge, direction = calibration.chances(edges, *named(weights))
        outcomes = [edges["forward"], edges["backward"]]
        chance = np.select(outcomes, [edge * direction, edge * (1 - direction)], 1 - edge)
        return weights @ weights / 2 - np.log(chance.clip(min=1e-12)) @ shares

    return named(minimize(cost, np.zeros(sum(map(len, names)))).x)


def reliability(edges: pd.DataFrame) -> pd.DataFrame:
    """Each quarter of the tables is predicted by a fit to the rest."""
    folds, parts = edges["table"] // 2 % 4, []
    for fold, held_out in edges.groupby(folds):
        edge, direction = calibration.chances(held_out, *fitted(edges[folds != fold]))
        parts.append(pd.DataFrame({"stated": edge * direction, "true": held_out["forward"]}))
    arrows = pd.concat(parts)
    bands = arrows.groupby(pd.cut(arrows["stated"], BANDS), observed=True)
    return bands.mean().assign(arrows=bands.size())


def main() -> None:
    edges = Run(__doc__, needs_data=False).measure("calibrate graphs", all_edges())
    for title, weights in zip(("EDGE_WEIGHTS", "TRUST_WEIGHTS"), fitted(edges), strict=True):
        show(title, pd.Series(weights).to_frame("weight"), 2)
    show("Held-out reliability", reliability(edges), 2)


if __name__ == "__main__":
    main()
