"""Test each edge that a causal order allows."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial

import numpy as np

from ..independence.query import Query, Tester
from ..inputs.table import Floats
from ..interop.constraints import Constraints, Mask
from ..numerics.workers import run_tasks
from .fitter import Mechanism, bayes_factor_p_value
from .parent_search import ParentSearch

_MAX_ROUNDS = 12
# The test's p-values for which the likelihood gets a say: suggestive, yet short of conclusive.
_BORDERLINE = (1e-6, 0.05)


def complete_mechanisms(order: Sequence[int], constraints: Constraints) -> list[Mechanism]:
    """Each column with all of its predecessors that are not forbidden, by column."""
    places = enumerate(order)
    return sorted(Mechanism(j, constraints.allowed_parents(j, order[:at])) for at, j in places)


def edge_p_values(
    complete: Sequence[Mechanism], current: Sequence[Mechanism], tester: Tester
) -> Floats:
    """P-values (d, d) of each possible parent of a column, given its other `current` ones.

    With the complete mechanisms as the current ones, this is algorithm 3 of the paper.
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


def retested_p_values(
    complete: Sequence[Mechanism],
    start: Sequence[Mechanism],
    tester: Tester,
    alpha: float,
    required: Mask,
) -> Floats:
    """Like `edge_p_values`, revising each column's parents until they agree with the tests.

    Given its parents, a variable is independent of its other predecessors, so conditioning on
    those as well only costs power.
    """
    p_values = np.full((len(complete), len(complete)), np.nan)
    unsettled, tried = list(start), set(start)
    for _ in range(_MAX_ROUNDS):
        effects = [mechanism.effect for mechanism in unsettled]
        p_values[:, effects] = edge_p_values(complete, unsettled, tester)[:, effects]
        binding = np.where(required, 0, p_values)
        revised = [_revise(m, binding[:, m.effect], alpha) for m in unsettled]
        unsettled = [mechanism for mechanism in revised if mechanism not in tried]
        tried.update(unsettled)
        if not unsettled:
            break
    return p_values


def shared_out(tester: Tester, n_jobs: int | None, count: Callable[[int], object]) -> Tester:
    """Make a task of the queries about each effect, and `count` them as they finish."""

    def test(queries: Sequence[Query]) -> list[float]:
        by_effect: dict[int, list[Query]] = {}
        for query in queries:
            by_effect.setdefault(query.y, []).append(query)
        # Each task has its own copy, as it would in another process, so threads share no store.
        results = run_tasks((partial(copy(tester), group) for group in by_effect.values()), n_jobs)
        p_values: dict[Query, float] = {}
        for group, result in zip(by_effect.values(), results, strict=True):
            p_values.update(zip(group, result, strict=True))
            count(len(group))
        return [p_values[query] for query in queries]

    return test


def corroborated(tester: Tester, search: ParentSearch) -> Tester:
    """Let a decisive likelihood settle an edge on which the test is borderline.

    The model is far more sensitive than a general test when the noise has sharp edges.
    """

    def test(queries: Sequence[Query]) -> list[float]:
        p_values = dict(zip(queries, tester(queries), strict=True))
        borderline = [q for q in queries if _BORDERLINE[0] < p_values[q] < _BORDERLINE[1]]
        for query, log_factor in zip(borderline, search.log_bayes_factors(borderline), strict=True):
            p_values[query] = min(p_values[query], bayes_factor_p_value(log_factor))
        return [p_values[query] for query in queries]

    return test


def _revise(mechanism: Mechanism, p_values: Floats, alpha: float) -> Mechanism:
    """Add the most dependent outsider, or else drop the least dependent parent.

    One change at a time, since two variables can each make the other look needless.
    """
    parents = set(mechanism.parents)
    dependent = set(np.flatnonzero(p_values <= alpha).tolist())
    if outsiders := sorted(dependent - parents):
        parents.add(min(outsiders, key=p_values.__getitem__))
    elif needless := sorted(parents - dependent):
        parents.remove(max(needless, key=p_values.__getitem__))
    return Mechanism(mechanism.effect, tuple(sorted(parents)))
