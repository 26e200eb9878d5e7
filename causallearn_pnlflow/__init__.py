"""Post-nonlinear causal discovery for causal-learn.

Importing this package registers the conditional independence test ``"lcit"``.
"""

from importlib.metadata import version

from . import metrics, simulate
from .interop.lcit import LCIT
from .interop.ordered_graph import OrderedGraph
from .interop.pair_graph import PairGraph
from .recipes import PaperRecipe
from .search.order import cafpono_order, prune_order
from .search.pair import cafpono_pair

__version__ = version("causallearn-pnlflow")

__all__ = [
    "LCIT",
    "OrderedGraph",
    "PairGraph",
    "PaperRecipe",
    "cafpono_order",
    "cafpono_pair",
    "metrics",
    "prune_order",
    "simulate",
]
