"""Improve a causal order by moving one variable at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from ..interop.constraints import Mask
from .fitter import Mechanism
from .parent_search import ParentSearch

Scorer = Callable[[Sequence[Mechanism]], list[float]]

_MIN_IMPROVEMENT = 1e-6


def refine_order(
    search: ParentSearch, order: list[int], precedes: Mask, tick: Callable[[], object]
) -> list[int]:
    """Climb under the quick score, which is cheap to explore with, and then under the full one."""
    for scorer in (search.quick_scores, search.full_scores):
        order = _climb(order, scorer, precedes, tick)
    return order


def _climb(
    order: list[int], scorer: Scorer, precedes: Mask, tick: Callable[[], object]
) -> list[int]:
    while True:
        start = order
        for column in start:
            order = _best_place(order, column, scorer, precedes)
            tick()
        if order == start:
            return order


def _best_place(order: list[int], column: int, scorer: Scorer, precedes: Mask) -> list[int]:
    """The order with this column where the total score is highest."""
    rest = [j for j in order if j != column]
    prefixes = [rest[:place] for place in range(len(order))]
    own = [Mechanism(column, tuple(sorted(prefix))) for prefix in prefixes]
    before = [Mechanism(j, tuple(sorted(rest[:place]))) for place, j in enumerate(rest)]
    after = [Mechanism(j, tuple(sorted([*parents, column]))) for j, parents in before]
    scores = np.array(scorer(own + before + after))
    own_scores, before_scores, after_scores = np.split(scores, [len(own), len(own) + len(rest)])
    # Each step to the right takes the column away from one more variable's candidates.
    totals = own_scores + np.concatenate([[0], np.cumsum(before_scores - after_scores)])
    totals[: np.flatnonzero(precedes[rest, column]).max(initial=-1) + 1] = -np.inf
    totals[np.flatnonzero(precedes[column, rest]).min(initial=len(rest)) + 1 :] = -np.inf
    place = int(totals.argmax())
    if totals[place] < totals[order.index(column)] + _MIN_IMPROVEMENT:
        return order
    return [*rest[:place], column, *rest[place:]]
