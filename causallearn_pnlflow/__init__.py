"""Post-nonlinear causal discovery for causal-learn.

Importing this package registers the conditional independence test ``"lcit"``.
"""

from importlib.metadata import version

from . import metrics, pickles, plots, simulate
from .interop.knowledge_file import read_knowledge
from .interop.lags import with_lags
from .invariance.classifier import InvariantClassifier
from .invariance.parents import invariant_parents
from .invariance.regressor import InvariantRegressor
from .lcit import LCIT
from .paper.settings import PaperRecipe
from .results.edge_stability import EdgeStability
from .results.loading import load_graph
from .results.ordered_graph import OrderedGraph
from .results.pair_graph import PairGraph
from .results.parent_graph import ParentGraph
from .search.order import cafpono_order, prune_order
from .search.pair import cafpono_pair
from .search.stability import edge_stability

pickles.register()

__version__ = version("causallearn-pnlflow")

__all__ = [
    "LCIT",
    "EdgeStability",
    "InvariantClassifier",
    "InvariantRegressor",
    "OrderedGraph",
    "PairGraph",
    "PaperRecipe",
    "ParentGraph",
    "cafpono_order",
    "cafpono_pair",
    "edge_stability",
    "invariant_parents",
    "load_graph",
    "metrics",
    "plots",
    "prune_order",
    "read_knowledge",
    "simulate",
    "with_lags",
]
