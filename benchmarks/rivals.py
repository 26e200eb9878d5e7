"""Packages that only the benchmarks need, imported on use so that the rest runs without them."""

from contextlib import redirect_stderr
from io import StringIO
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.CDNOD import cdnod
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.results.graph import adjacency_of

if TYPE_CHECKING:
    from lingam import RESIT


def andrey_score(table: np.ndarray) -> float:
    """The log ratio of the two HSIC statistics of ``andrey.pnl``."""
    import andrey

    evidence = andrey.pnl(table).metadata
    return float(np.log(evidence["stat_backward"] / evidence["stat_forward"]))


def fit_resit(table: np.ndarray) -> "RESIT":
    """RESIT has no default regressor, so it gets additive splines with a tuned penalty."""
    from lingam import RESIT

    regressor = make_pipeline(SplineTransformer(n_knots=10), RidgeCV(np.logspace(-3, 2, 6)))
    return RESIT(regressor).fit(read_table(table).standardised())


def flop_adjacency(table: np.ndarray) -> np.ndarray:
    """FLOP's linear Gaussian CPDAG, with penalty 2. It marks an undirected edge 2 at both ends."""
    import flopsearch

    return flopsearch.flop(table, 2.0, restarts=20) != 0


def icp_parents(data: pd.DataFrame, target: str, labels: np.ndarray) -> list[str] | None:
    """Linear invariant causal prediction. None means that it rejected every set."""
    import causalicp

    parts = [part.to_numpy() for _, part in data.groupby(labels)]
    found = causalicp.fit(parts, data.columns.get_loc(target), alpha=0.05).estimate
    return None if found is None else list(data.columns[sorted(found)])


def gies_adjacency(parts: list[pd.DataFrame], targets: list[list[str]]) -> np.ndarray:
    """GIES's linear Gaussian graph, given each environment's rows and targets."""
    import gies

    positions = [[parts[0].columns.get_loc(name) for name in names] for names in targets]
    return gies.fit_bic([part.to_numpy(float) for part in parts], positions)[0] != 0


def cdnod_adjacency(data: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """CD-NOD's graph with Fisher's z, without its node for the environment."""
    with redirect_stderr(StringIO()):
        graph = cdnod(data.to_numpy(), labels[:, None].astype(float), 0.05, "fisherz").G
    return adjacency_of(graph)[:-1, :-1]


def cdnod_parents(data: pd.DataFrame, target: str, labels: np.ndarray) -> list[str]:
    """The directed edges into the target, in CD-NOD's graph."""
    edges, position = cdnod_adjacency(data, labels), data.columns.get_loc(target)
    return list(data.columns[edges[:, position] > edges[position]])
