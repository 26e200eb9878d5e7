"""How much evidence a false edge can collect from small faults in the data or the model.

A parent that is measured with error, or fitted imperfectly, leaves some of its effect in the
noise, and its other relatives then seem to matter. That evidence grows with the rows just as a
true edge's does, so no significance level removes it. It does stay a small share of the
dependences that it leaks from, and an edge must earn that share before it counts.
"""

from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats
from ..mechanisms.stack import ParentSet
from .stepwise import Stepwise

# Shares of the two columns' dependence on each other, and of their strongest on any column.
_OF_THE_PAIR, _OF_THE_STRONGEST = 0.03, 0.015
# The log likelihood that a needless curve gains by chance, where rows are independent.
_CHANCE_GAIN = 4.0


class Leaks(NamedTuple):
    """In nats, shape (d, d)."""

    pairwise: Floats  # the quick score of each two columns alone
    allowance: Floats  # what each edge must earn


def pairwise_evidence(quick: Stepwise, n_columns: int) -> Floats:
    """The quick score of each pair of columns alone, in its better direction, shape (d, d)."""
    evidence = quick.changes([ParentSet(j, ()) for j in range(n_columns)]).clip(min=0)
    return np.maximum(evidence, evidence.T)


def leak_allowance(pairwise: Floats, of_columns: Floats, of_noises: Floats) -> Floats:
    """Given each column's persistence from row to row, and that of its noise.

    If a cause and its effect's noise both persist, chance gains grow by (1 + r) / (1 - r), where r
    is the product of the two (Bartlett 1935). A column's own lags whiten its noise, and end that.
    """
    strongest = pairwise.max(1)
    shared = np.outer(of_columns, of_noises)
    serial = _CHANCE_GAIN * 2 * shared / (1 - shared)
    leaked = _OF_THE_PAIR * pairwise + _OF_THE_STRONGEST * np.sqrt(np.outer(strongest, strongest))
    return leaked + serial
