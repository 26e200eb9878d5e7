"""Ways to learn a graph. Each takes a frame and a seed, and returns a causal-learn graph."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.FCMBased.lingam import DirectLiNGAM
from causallearn.search.ScoreBased.GES import ges

from causallearn_pnlflow import cafpono_order
from causallearn_pnlflow.results.graph import ResultGraph

from .rivals import fit_resit, flop_adjacency

GraphMethod = Callable[[pd.DataFrame, int], GeneralGraph]


def run_cafpono(data: pd.DataFrame, seed: int, **options: object) -> GeneralGraph:
    return cafpono_order(data, show_progress=False, random_state=seed, **options)


def run_pc(data: pd.DataFrame, seed: int, indep_test: str = "fisherz") -> GeneralGraph:
    # RCIT draws from the global generator.
    np.random.seed(seed)  # noqa: NPY002
    return pc(data.to_numpy(), 0.05, indep_test, show_progress=False, node_names=list(data)).G


def _ges(data: pd.DataFrame, seed: int) -> GeneralGraph:
    return ges(data.to_numpy(), node_names=list(data))["G"]


def _from_lingam(data: pd.DataFrame, model: DirectLiNGAM) -> GeneralGraph:
    graph = ResultGraph(list(data), model.adjacency_matrix_.T != 0)
    graph.order = list(model.causal_order_)
    return graph


GRAPH_METHODS: dict[str, GraphMethod] = {
    "fast recipe": run_cafpono,
    "paper recipe": partial(run_cafpono, recipe="paper"),
    "PC": run_pc,
    "PC with RCIT": partial(run_pc, indep_test="rcit"),
    "GES": _ges,
    "DirectLiNGAM": lambda data, seed: _from_lingam(data, DirectLiNGAM(seed).fit(data.to_numpy())),
    "flopsearch": lambda data, _: ResultGraph(list(data), flop_adjacency(data.to_numpy(float))),
    "RESIT": lambda data, _: _from_lingam(data, fit_resit(data.to_numpy())),
}
