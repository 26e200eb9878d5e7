"""Packages that only the benchmarks need, imported on use so that the rest runs without them."""

from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ConstraintBased.FCI import fci
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.results.graph import adjacency_of

if TYPE_CHECKING:
    from lingam import CAMUV, RCD, RESIT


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


def fit_camuv(table: np.ndarray) -> "CAMUV":
    """With its defaults. It marks the pairs that a hidden variable links."""
    from lingam import CAMUV

    return CAMUV().fit(table)


def fit_rcd(table: np.ndarray) -> "RCD":
    """With its defaults. It assumes linear mechanisms."""
    from lingam import RCD

    return RCD().fit(table)


def fit_fci(table: np.ndarray) -> GeneralGraph:
    """FCI's graph with LCIT, at its default level of 0.05."""
    with redirect_stdout(StringIO()):
        return fci(table, "lcit", show_progress=False)[0]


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


class DoWhy:
    """``dowhy.gcm`` with its automatic mechanisms, behind a `StructuralModel`'s methods."""

    def __init__(self, data: pd.DataFrame, graph: nx.DiGraph) -> None:
        from dowhy import gcm

        gcm.config.disable_progress_bars()
        gcm.config.set_default_n_jobs(1)
        gcm.util.general.set_random_seed(0)
        self._gcm, self._model = gcm, gcm.InvertibleStructuralCausalModel(graph.copy())
        gcm.auto.assign_causal_mechanisms(self._model, data)
        gcm.fit(self._model, data)

    def counterfactual(self, rows: pd.DataFrame, do: dict[str, float]) -> pd.DataFrame:
        actions = {name: lambda _, value=value: value for name, value in do.items()}
        return self._gcm.counterfactual_samples(self._model, actions, rows)

    def root_causes(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each noise over its spread, since the default score ties in far tails."""
        scorer = self._gcm.MeanDeviationScorer
        scores = self._gcm.anomaly_scores(self._model, rows, anomaly_scorer_factory=scorer)
        return pd.DataFrame({name: np.ravel(column) for name, column in scores.items()})
