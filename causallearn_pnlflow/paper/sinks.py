"""A causal order, by removing one sink at a time (algorithm 2 of the paper)."""

from collections.abc import Iterator

from ..interop.constraints import Mask
from ..mechanisms.parent_sets import ParentSet
from .fitter import PaperFitter


def remove_sinks(fitter: PaperFitter, precedes: Mask) -> Iterator[int]:
    """Yield columns from the last effect back to the first cause.

    A sink's noise is independent of every other variable, so each round removes the column whose
    noise has the least dependence on any of the rest. A column that must precede another waits.
    """
    remaining = list(range(len(precedes)))
    while remaining:
        free = [j for j in remaining if not precedes[j, remaining].any()]
        sink = free[0] if len(free) == 1 else _best_sink(fitter, free, remaining)
        remaining.remove(sink)
        yield sink


def _best_sink(fitter: PaperFitter, free: list[int], columns: list[int]) -> int:
    fits = fitter.fit([ParentSet(j, tuple(i for i in columns if i != j)) for j in free])
    worst = {
        j: max(hsic for i, hsic in zip(columns, row, strict=True) if i != j)
        for j, row in zip(free, fitter.dependence(fits, columns).statistic.tolist(), strict=True)
    }
    return min(free, key=worst.__getitem__)
