"""A first causal order, by removing one sink at a time (algorithm 2 of the paper)."""

from collections.abc import Iterator

from ..interop.constraints import Mask
from .fitter import Fitter, Mechanism


def remove_sinks(fitter: Fitter, precedes: Mask) -> Iterator[int]:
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


def _best_sink(fitter: Fitter, free: list[int], columns: list[int]) -> int:
    mechanisms = fitter.choose_parents(
        [Mechanism(j, tuple(other for other in columns if other != j)) for j in free]
    )
    for mechanism in mechanisms:
        if not mechanism.parents:
            return mechanism.effect
    dependence = fitter.dependence(fitter.fit(mechanisms), columns).statistic
    others = dependence.new_tensor([[other != j for other in columns] for j in free])
    return free[int((dependence * others).amax(1).argmin())]
