"""Post-nonlinear causal discovery for causal-learn.

Importing this package registers the conditional independence test ``"lcit"``.
"""

from importlib.metadata import version

from . import metrics, pickles, plots, simulate
from .checks.check import check_graph
from .checks.compare import compare_graphs
from .checks.graph_check import GraphCheck
from .checks.graph_comparison import GraphComparison
from .estimation.effect_estimate import EffectEstimate
from .estimation.estimate import estimate_effect
from .interop.graphs import to_graph
from .interop.knowledge_file import read_knowledge
from .interop.knowledge_lists import make_knowledge
from .interop.lags import with_lags
from .invariance.classifier import InvariantClassifier
from .invariance.parents import invariant_parents
from .invariance.regressor import InvariantRegressor
from .lcit import LCIT
from .paper.settings import PaperRecipe
from .results.consensus_graph import ConsensusGraph
from .results.decided_graph import DecidedGraph
from .results.edge_stability import EdgeStability
from .results.graph import ResultGraph
from .results.loading import load_graph
from .results.ordered_graph import OrderedGraph
from .results.pair_graph import DirectionFit, PairGraph
from .results.parent_graph import ParentGraph
from .search.order import cafpono_order, prune_order
from .search.pair import cafpono_pair
from .search.series.lagged_search import cafpono_series
from .search.stability import edge_stability
from .structural.fit import fit_model
from .structural.model import StructuralModel, load_model

pickles.register()

__version__ = version("causallearn-pnlflow")

__all__ = [
    "LCIT",
    "ConsensusGraph",
    "DecidedGraph",
    "DirectionFit",
    "EdgeStability",
    "EffectEstimate",
    "GraphCheck",
    "GraphComparison",
    "InvariantClassifier",
    "InvariantRegressor",
    "OrderedGraph",
    "PairGraph",
    "PaperRecipe",
    "ParentGraph",
    "ResultGraph",
    "StructuralModel",
    "cafpono_order",
    "cafpono_pair",
    "cafpono_series",
    "check_graph",
    "compare_graphs",
    "edge_stability",
    "estimate_effect",
    "fit_model",
    "invariant_parents",
    "load_graph",
    "load_model",
    "make_knowledge",
    "metrics",
    "plots",
    "prune_order",
    "read_knowledge",
    "simulate",
    "to_graph",
    "with_lags",
]
