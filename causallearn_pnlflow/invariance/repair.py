"""A local search from the gates' choice to the most informative invariant set."""

from .set_tests import Columns, SetTests

# Enough to try every set of up to six columns before giving up.
_MIN_TESTS = 64
_TESTS_PER_COLUMN = 12


def best_invariant_set(start: Columns, n_columns: int, tests: SetTests, alpha: float) -> Columns:
    """The best invariant set within reach, or else the set that came nearest to invariance."""
    current = _nearest_invariant(start, n_columns, tests, alpha)
    while tests.p_value(current) > alpha:
        near = _toggles(current, n_columns)
        swaps = {s for t in near for s in _toggles(t, n_columns) if len(s) == len(current)}
        # Two children can each shield the other, so that neither can be dropped alone.
        smaller = {s for t in near for s in _toggles(t, 0)}
        better = [
            s
            for s in sorted({*near, *swaps, *smaller})
            if tests.evidence(s) > tests.evidence(current)
        ]
        better.sort(key=tests.evidence, reverse=True)
        if (step := next((s for s in better if tests.p_value(s) > alpha), None)) is None:
            break
        current = step
    return current


def _nearest_invariant(start: Columns, n_columns: int, tests: SetTests, alpha: float) -> Columns:
    """Keep testing the neighbours of whichever set has the largest p-value so far."""
    tested, frontier = {start}, [start]
    budget = max(_MIN_TESTS, _TESTS_PER_COLUMN * n_columns)
    while frontier and len(tested) < budget:
        best = max(frontier, key=tests.log_p_value)
        if tests.p_value(best) > alpha:
            return best
        frontier.remove(best)
        frontier += [s for s in _toggles(best, n_columns) if s not in tested]
        tested.update(frontier)
    return max(sorted(tested), key=tests.log_p_value)


def _toggles(columns: Columns, n_columns: int) -> list[Columns]:
    """Each set that lacks one of these columns, or has one more of the first `n_columns`."""
    return [tuple(sorted({*columns} ^ {j})) for j in sorted({*columns, *range(n_columns)})]
