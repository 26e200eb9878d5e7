"""Pictures of results, on matplotlib. Each function draws on the axes given, or on a new figure."""

from . import notebook  # noqa: F401 (registers each result's view)
from .comparison import plot_comparison
from .estimates import plot_balance, plot_estimate
from .graph import plot_graph
from .model import plot_effect, plot_mechanism
from .pair import plot_pair
from .stability import plot_stability

__all__ = [
    "plot_balance",
    "plot_comparison",
    "plot_effect",
    "plot_estimate",
    "plot_graph",
    "plot_mechanism",
    "plot_pair",
    "plot_stability",
]
