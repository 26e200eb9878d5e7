"""How much evidence a false edge can collect from small faults in the data or the model.

A parent that is measured with error, or fitted imperfectly, leaves some of its effect in the
noise, and its other relatives then seem to matter. That evidence grows with the rows just as a
true edge's does, so no significance level removes it. It does stay a small share of the
dependences that it leaks from, and an edge must earn that share before it counts.
"""

import numpy as np

from ..inputs.table import Floats
from ..mechanisms.stack import ParentSet
from .stepwise import Stepwise

# Shares of the two columns' dependence on each other, and of their strongest on any column.
_OF_THE_PAIR, _OF_THE_STRONGEST = 0.03, 0.015


def pairwise_evidence(quick: Stepwise, n_columns: int) -> Floats:
    """The quick score of each pair of columns alone, in its better direction, shape (d, d)."""
    evidence = quick.changes([ParentSet(j, ()) for j in range(n_columns)]).clip(min=0)
    return np.maximum(evidence, evidence.T)


def leak_allowance(pairwise: Floats) -> Floats:
    """In nats for each edge, shape (d, d)."""
    strongest = pairwise.max(1)
    return _OF_THE_PAIR * pairwise + _OF_THE_STRONGEST * np.sqrt(np.outer(strongest, strongest))
