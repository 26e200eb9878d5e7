"""A first causal order, by removing one sink at a time (algorithm 2 of the paper)."""

from collections.abc import Iterator

from ..interop.constraints import Mask
from .fitter import Fitter, Mechanism

# For each mechanism, the HSIC of its noise with each column.
_Dependences = dict[Mechanism, dict[int, float]]


def remove_sinks(fitter: Fitter, precedes: Mask) -> Iterator[int]:
    """Yield columns from the last effect back to the first cause.

    A sink's noise is independent of every other variable, so each round removes the column whose
    noise has the least dependence on any of the rest. A column that must precede another waits.
    """
    remaining = list(range(len(precedes)))
    # Removing a sink changes only the mechanisms that had it as a parent.
    known: _Dependences = {}
    while remaining:
        free = [j for j in remaining if not precedes[j, remaining].any()]
        sink = free[0] if len(free) == 1 else _best_sink(fitter, free, remaining, known)
        remaining.remove(sink)
        yield sink


def _best_sink(fitter: Fitter, free: list[int], columns: list[int], known: _Dependences) -> int:
    mechanisms = fitter.choose_parents(
        [Mechanism(j, tuple(other for other in columns if other != j)) for j in free]
    )
    for mechanism in mechanisms:
        if not mechanism.parents:
            return mechanism.effect
    if fresh := [mechanism for mechanism in mechanisms if mechanism not in known]:
        rows = fitter.dependence(fitter.fit(fresh), columns).statistic.tolist()
        for mechanism, row in zip(fresh, rows, strict=True):
            known[mechanism] = dict(zip(columns, row, strict=True))
    return min(mechanisms, key=lambda m: max(known[m][j] for j in columns if j != m.effect)).effect
