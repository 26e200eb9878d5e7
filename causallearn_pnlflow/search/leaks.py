"""How much evidence a false edge can collect from small faults in the data or the model.

A parent that is measured with error, or fitted imperfectly, leaves some of its effect in the
noise, and its other relatives then seem to matter. That evidence grows with the rows just as a
true edge's does, so no significance level removes it. It does stay a small share of the
dependences that it leaks from, and an edge must earn that share before it counts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats
from ..mechanisms.quick import Ridge, quick_scores
from ..mechanisms.stack import ParentSet

# Shares of the two columns' dependence on each other, and of their strongest on any column.
_OF_THE_PAIR, _OF_THE_STRONGEST = 0.03, 0.015
# Up to the first share of weak edges occurs in simulations without any fault. The second is usual
# with measurement error or hidden causes.
_WEAK_SHARES = 0.05, 0.2
# The log likelihood that a needless curve gains by chance, where rows are independent.
_CHANCE_GAIN = 4.0


class Leaks(NamedTuple):
    """In nats, shape (d, d)."""

    pairwise: Floats  # the quick score of each two columns alone
    allowance: Floats  # what each edge must earn


def pairwise_evidence(ridges: Sequence[Ridge]) -> Floats:
    """The quick score of each pair of columns alone, in its better direction, shape (d, d)."""
    alone, paired = quick_scores(ridges, [ParentSet(j, ()) for j in range(ridges[0].n_columns)])
    evidence = (paired - alone[:, None]).clip(min=0)
    np.fill_diagonal(evidence, 0)
    return np.maximum(evidence, evidence.T)


def leaked_evidence(pairwise: Floats) -> Floats:
    """What each edge could collect from its neighbours."""
    strongest = pairwise.max(1)
    return _OF_THE_PAIR * pairwise + _OF_THE_STRONGEST * np.sqrt(np.outer(strongest, strongest))


def leak_allowance(pairwise: Floats, of_columns: Floats, of_noises: Floats) -> Floats:
    """Given each column's persistence from row to row, and that of its noise.

    If a cause and its effect's noise both persist, chance gains grow by (1 + r) / (1 - r), where r
    is the product of the two (Bartlett 1935). A column's own lags whiten its noise, and end that.
    """
    shared = np.outer(of_columns, of_noises)
    return leaked_evidence(pairwise) + _CHANCE_GAIN * 2 * shared / (1 - shared)


def leakiness(ridges: Sequence[Ridge], graph: Sequence[ParentSet], leaked: Floats) -> float:
    """From 0 to 1, by the share of a graph's edges that gain no more than could have leaked."""
    scores, toggled = quick_scores(ridges, graph)
    weak = [scores[j] - toggled[j, i] < leaked[i, j] for j, parents in graph for i in parents]
    return float(np.interp(np.mean(weak), _WEAK_SHARES, [0, 1])) if weak else 0.0
