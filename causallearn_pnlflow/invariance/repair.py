"""A local search from the gates' choice to the most informative invariant set."""

from .judge import Columns, Judge

# Enough to try every set of up to six columns before giving up.
_MIN_TESTS = 64
_TESTS_PER_COLUMN = 12


def best_invariant_set(start: Columns, n_columns: int, judge: Judge, alpha: float) -> Columns:
    """The best invariant set within reach, or else the set that came nearest to invariance."""
    current = _nearest_invariant(start, n_columns, judge, alpha)
    while judge.p_value(current) > alpha:
        near = _toggles(current, n_columns)
        swaps = {s for t in near for s in _toggles(t, n_columns) if len(s) == len(current)}
        # Two children can each shield the other, so that neither can be dropped alone.
        smaller = {s for t in near for s in _toggles(t, 0)}
        better = [
            s for s in sorted({*near, *swaps, *smaller}) if judge.merit(s) > judge.merit(current)
        ]
        better.sort(key=judge.merit, reverse=True)
        if (step := next((s for s in better if judge.p_value(s) > alpha), None)) is None:
            break
        current = step
    return current


def _nearest_invariant(start: Columns, n_columns: int, judge: Judge, alpha: float) -> Columns:
    """Keep testing the neighbours of whichever set has the largest p-value so far."""
    tested, frontier = {start}, [start]
    budget = max(_MIN_TESTS, _TESTS_PER_COLUMN * n_columns)
    while frontier and len(tested) < budget:
        best = max(frontier, key=judge.p_value)
        if judge.p_value(best) > alpha:
            return best
        frontier.remove(best)
        frontier += [s for s in _toggles(best, n_columns) if s not in tested]
        tested.update(frontier)
    return max(sorted(tested), key=judge.p_value)


def _toggles(columns: Columns, n_columns: int) -> list[Columns]:
    """Each set that lacks one of these columns, or has one more of the first `n_columns`."""
    return [tuple(sorted({*columns} ^ {j})) for j in sorted({*columns, *range(n_columns)})]
