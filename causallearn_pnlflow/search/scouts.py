"""Searches under a quick score alone, which show the full score where to start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats
from ..interop.constraints import Constraints
from ..mechanisms.quick import Ridge
from ..mechanisms.stack import ParentSet
from .order_search import OrderSearch, climb_together
from .pool import Places
from .stepwise import Stepwise


class Scouted(NamedTuple):
    """The best that a quick score found."""

    order: Places  # (1, d)
    graph: list[ParentSet]


def scout(ridges: Sequence[Ridge], constraints: Constraints, prices: Floats, seed: int) -> Scouted:
    """From an order at random."""
    rng, quick = np.random.default_rng(seed), Stepwise(ridges, constraints, prices)
    start = (constraints.precedes.sum(0) + rng.random((1, len(prices)))).argsort().argsort()
    search = OrderSearch(quick, quick, constraints, rng)
    (best,) = climb_together([search], [start])
    return Scouted(best, search.graphs(best)[0])
