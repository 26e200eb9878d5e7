"""Post-nonlinear causal discovery for causal-learn.

Importing this package registers the conditional independence test ``"lcit"``.
"""

from importlib.metadata import version

from . import metrics, plots, simulate
from .interop.knowledge_file import read_knowledge
from .interop.lcit import LCIT
from .interop.loading import load_graph
from .interop.ordered_graph import OrderedGraph
from .interop.pair_graph import PairGraph
from .interop.parent_graph import ParentGraph
from .invariance.classifier import InvariantClassifier
from .invariance.parents import invariant_parents
from .invariance.regressor import InvariantRegressor
from .recipes import PaperRecipe
from .search.edge_frequencies import EdgeStability
from .search.order import cafpono_order, prune_order
from .search.pair import cafpono_pair
from .search.stability import edge_stability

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
]
