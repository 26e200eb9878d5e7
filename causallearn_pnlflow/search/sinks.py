"""A first causal order, by removing one sink at a time (algorithm 2 of the paper)."""

from collections.abc import Iterator

from .fitter import Fitter, Mechanism


def remove_sinks(fitter: Fitter, n_columns: int) -> Iterator[int]:
    """Yield columns from the last effect back to the first cause.

    A sink's noise is independent of every other variable, so each round removes the column whose
    noise has the least dependence on any of the rest.
    """
    remaining = list(range(n_columns))
    while remaining:
        sink = _best_sink(fitter, remaining)
        remaining.remove(sink)
        yield sink


def _best_sink(fitter: Fitter, columns: list[int]) -> int:
    mechanisms = fitter.choose_parents(
        [Mechanism(j, tuple(other for other in columns if other != j)) for j in columns]
    )
    for mechanism in mechanisms:
        if not mechanism.parents:
            return mechanism.effect
    dependence = fitter.dependence(fitter.fit(mechanisms), columns).statistic
    return columns[int(dependence.clone().fill_diagonal_(0).amax(1).argmin())]
