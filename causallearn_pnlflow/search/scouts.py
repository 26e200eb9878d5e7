"""Searches under a quick score alone, which show the full score where to start."""

from itertools import chain

import numpy as np

from ..interop.constraints import Constraints
from ..mechanisms.parent_sets import ParentSet
from .changes import changes
from .order_search import LEAST_RISE, OrderSearch, climb_together
from .pool import Places
from .stepwise import Stepwise


class _Scout(OrderSearch):
    """A search whose score is the quick one."""

    def proposals(self, order: Places) -> set[ParentSet]:
        """Those of every change, which cost next to nothing."""
        (graph,) = self.graphs(order)
        return set(chain(*changes(graph, order[0], self.stepwise, self.constraints)))


def scout(
    quick: Stepwise,
    constraints: Constraints,
    rng: np.random.Generator,
    least_rise: float = LEAST_RISE,
) -> tuple[Places, list[ParentSet]]:
    """The order (1, d) and the graph that a quick score reaches from an order at random."""
    n_earlier = constraints.precedes.sum(0)
    start = (n_earlier + rng.random((1, len(n_earlier)))).argsort().argsort()
    search = _Scout(quick, quick, constraints, rng)
    (best,) = climb_together([search], [start], least_rise)
    return best, search.graphs(best)[0]
