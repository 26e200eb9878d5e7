"""Tests of every edge that a causal order allows."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..inputs.table import Floats
from ..interop.constraints import Constraints
from ..interop.job import Progress
from ..mechanisms.parent_sets import ParentSet
from ..numerics.workers import run_tasks
from .query import Query, Tester


def complete_parent_sets(order: Sequence[int], constraints: Constraints) -> list[ParentSet]:
    """Each column with all of its predecessors that are not forbidden, by column."""
    places = enumerate(order)
    return sorted(ParentSet(j, constraints.allowed_parents(j, order[:at])) for at, j in places)


def edge_p_values(
    complete: Sequence[ParentSet], current: Sequence[ParentSet], tester: Tester
) -> Floats:
    """P-values (d, d) of each possible parent of a column, given its other `current` ones.

    With the complete parent sets as the current ones, this is algorithm 3 of the paper.
    """
    queries = [
        Query(cause, effect, tuple(j for j in given if j != cause))
        for effect, given in current
        for cause in complete[effect].parents
    ]
    p_values = np.full((len(complete), len(complete)), np.nan)
    for query, p_value in zip(queries, tester(queries), strict=True):
        p_values[query.x, query.y] = p_value
    return p_values


def bayes_factor_p_value(log_factor: float) -> float:
    """A bound that may stand in for a test's p-value whenever it is the smaller of the two.

    Under the null, a Bayes factor exceeds 10 / alpha with probability at most alpha / 10, which is
    all that this adds to the test's level.
    """
    return 10 * math.exp(-max(0, log_factor))


def shared_out(tester: Tester, n_jobs: int | None, progress: Progress) -> Tester:
    """Make a task of the queries about each effect, and count them as they finish."""

    def test(queries: Sequence[Query]) -> list[float]:
        progress.expect(len(queries))
        by_effect: dict[int, list[Query]] = {}
        for query in queries:
            by_effect.setdefault(query.y, []).append(query)
        results = run_tasks((partial(tester, group) for group in by_effect.values()), n_jobs)
        p_values: dict[Query, float] = {}
        for group, result in zip(by_effect.values(), results, strict=True):
            p_values.update(zip(group, result, strict=True))
            progress.update(len(group))
        return [p_values[query] for query in queries]

    return test
