"""Test each edge that a causal order allows."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from ..independence.edge_tests import bayes_factor_p_value, edge_p_values
from ..independence.query import Query, Tester
from ..inputs.table import Floats
from ..interop.constraints import Constraints, Mask
from ..mechanisms.families import CURVE_COST
from ..mechanisms.stack import ParentSet
from .local_score import LocalScore

_MAX_ROUNDS = 12
# The test's p-values for which the likelihood gets a say: suggestive, yet short of conclusive.
_BORDERLINE = (1e-6, 0.05)
# A log Bayes factor whose bound on the p-value, 2e-8, is far below any level in use.
_DECISIVE = 20.0


def complete_parent_sets(order: Sequence[int], constraints: Constraints) -> list[ParentSet]:
    """Each column with all of its predecessors that are not forbidden, by column."""
    places = enumerate(order)
    return sorted(ParentSet(j, constraints.allowed_parents(j, order[:at])) for at, j in places)


def retested_p_values(
    complete: Sequence[ParentSet],
    start: Sequence[ParentSet],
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


def corroborated(tester: Tester, score: LocalScore) -> Tester:
    """Let a decisive likelihood settle an edge on which the test is borderline.

    The model is far more sensitive than a general test when the noise has sharp edges.
    """

    def test(queries: Sequence[Query]) -> list[float]:
        p_values = dict(zip(queries, tester(queries), strict=True))
        borderline = [
            q
            for q in queries
            if _BORDERLINE[0] < p_values[q] * math.exp(min(q.allowance, 700) / 2) < _BORDERLINE[1]
        ]
        for query, log_factor in zip(borderline, log_bayes_factors(score, borderline), strict=True):
            p_values[query] = min(p_values[query], bayes_factor_p_value(log_factor))
        return [p_values[query] for query in queries]

    return test


def with_leaks(
    tester: Tester, score: LocalScore, graph: Sequence[ParentSet], leaks: Floats
) -> Tester:
    """Raise each p-value's log odds by the edge's allowance for leaks, in nats with shape (d, d).

    An edge of the search's `graph` whose evidence is decisive beyond that needs no test.
    """

    def test(queries: Sequence[Query]) -> list[float]:
        chosen = [q for q in queries if q.x in graph[q.y].parents]
        p_values = {
            q: bayes_factor_p_value(log_factor - leaks[q.x, q.y])
            for q, log_factor in zip(chosen, log_bayes_factors(score, chosen), strict=True)
            if log_factor - leaks[q.x, q.y] > _DECISIVE
        }
        rest = [q for q in queries if q not in p_values]
        asked = [q._replace(allowance=leaks[q.x, q.y]) for q in rest]
        for q, p_value in zip(rest, tester(asked), strict=True):
            p_values[q] = float(expit(logit(max(p_value, 1e-300)) + leaks[q.x, q.y]))
        return [p_values[query] for query in queries]

    return test


def log_bayes_factors(score: LocalScore, queries: Sequence[Query]) -> list[float]:
    """The evidence that x is a parent of y beside the given ones, without the prior against it.

    It is 0 where a given column has merged classes, since x then stands in for what they hide.
    """
    without = [ParentSet(y, given) for _, y, given, _ in queries]
    rivals = [(own.toggled(query.x), own) for own, query in zip(without, queries, strict=True)]
    return [
        0.0 if any(score.columns[j].merges_classes for j in own.parents) else evidence + CURVE_COST
        for own, (evidence, *_) in zip(without, score.gains(rivals), strict=True)
    ]


def _revise(mechanism: ParentSet, p_values: Floats, alpha: float) -> ParentSet:
    """Add the most dependent outsider, or else drop the least dependent parent.

    One change at a time, since two variables can each make the other look needless.
    """
    parents = set(mechanism.parents)
    dependent = set(np.flatnonzero(p_values <= alpha).tolist())
    if outsiders := sorted(dependent - parents):
        parents.add(min(outsiders, key=p_values.__getitem__))
    elif needless := sorted(parents - dependent):
        parents.remove(max(needless, key=p_values.__getitem__))
    return ParentSet(mechanism.effect, tuple(sorted(parents)))
