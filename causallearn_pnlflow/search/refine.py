"""Improve a causal order by moving one variable at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from ..inputs.table import Floats
from ..interop.constraints import Mask
from ..mechanisms.stack import ParentSet
from .parent_search import ParentSearch

Scorer = Callable[[Sequence[ParentSet]], list[float]]

_MIN_IMPROVEMENT = 1e-6
# A scorer sees the span of places that have the best few distinct totals under the one before it.
_N_PROMISING = 3


def refine_order(
    search: ParentSearch, order: list[int], precedes: Mask, tick: Callable[[], object]
) -> list[int]:
    """Climb under the quick score, which is cheap to explore with, and then under the full one."""
    for scorers in ([search.quick_scores], [search.quick_scores, search.full_scores]):
        start = None
        while order != start:
            start = order
            for column in start:
                order = _best_place(order, column, scorers, precedes)
                tick()
    return order


def _best_place(
    order: list[int], column: int, scorers: Sequence[Scorer], precedes: Mask
) -> list[int]:
    """The order with this column where the last scorer's total is highest."""
    rest, current = [j for j in order if j != column], order.index(column)
    first = int(np.flatnonzero(precedes[rest, column]).max(initial=-1)) + 1
    last = int(np.flatnonzero(precedes[column, rest]).min(initial=len(rest)))
    totals = _totals(rest, column, range(first, last + 1), scorers[0])
    for scorer in scorers[1:]:
        levels = np.unique(totals.round(3))[-_N_PROMISING:]
        promising = [current, *(first + np.flatnonzero(totals.round(3) >= levels[0])).tolist()]
        first, last = min(promising), max(promising)
        totals = _totals(rest, column, range(first, last + 1), scorer)
    if totals.max() < totals[current - first] + _MIN_IMPROVEMENT:
        return order
    place = first + int(totals.argmax())
    return [*rest[:place], column, *rest[place:]]


def _totals(rest: list[int], column: int, places: range, scorer: Scorer) -> Floats:
    """The order's score with the column at each place, up to a constant."""
    own = [ParentSet(column, tuple(sorted(rest[:place]))) for place in places]
    before = [ParentSet(rest[place], tuple(sorted(rest[:place]))) for place in places[:-1]]
    after = [ParentSet(j, tuple(sorted([*parents, column]))) for j, parents in before]
    scores = np.array(scorer(own + before + after))
    own_scores, before_scores, after_scores = np.split(scores, [len(own), len(own) + len(before)])
    # Each step to the right takes the column away from one more variable's candidates.
    return own_scores + np.concatenate([[0], np.cumsum(before_scores - after_scores)])
