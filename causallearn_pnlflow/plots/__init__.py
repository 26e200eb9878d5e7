"""Pictures of results, on matplotlib. Each function draws on the axes given, or on a new figure."""

from .graph import plot_graph
from .pair import plot_pair
from .stability import plot_stability

__all__ = ["plot_graph", "plot_pair", "plot_stability"]
