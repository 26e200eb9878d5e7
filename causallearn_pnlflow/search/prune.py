"""Test each edge that a causal order allows."""

from collections.abc import Sequence

import numpy as np

from ..independence.edge_tests import bayes_factor_p_value, edge_p_values
from ..independence.query import Query, Tester
from ..inputs.table import Floats
from ..interop.constraints import Mask
from ..mechanisms.families import CURVE_COST
from ..mechanisms.parent_sets import ParentSet
from .effective_rows import deflated_evidence
from .local_score import LocalScore

_MAX_ROUNDS = 12
# Far below any level in use.
_DECISIVE = 1e-8


def retested_p_values(
    complete: Sequence[ParentSet],
    start: Sequence[ParentSet],
    tester: Tester,
    alpha: float,
    required: Mask,
    eligible: Mask,
) -> Floats:
    """Like `edge_p_values`, revising each column's parents until they agree with the tests.

    Given its parents, a variable is independent of its other predecessors, so conditioning on
    those as well only costs power. An edge that is not `eligible` (d, d) is tested, but its
    source never joins the parents.
    """
    p_values = np.full((len(complete), len(complete)), np.nan)
    unsettled, tried = list(start), set(start)
    for _ in range(_MAX_ROUNDS):
        effects = [mechanism.effect for mechanism in unsettled]
        p_values[:, effects] = edge_p_values(complete, unsettled, tester)[:, effects]
        binding = np.where(required, 0, np.where(eligible, p_values, np.nan))
        revised = [_revise(m, binding[:, m.effect], alpha) for m in unsettled]
        unsettled = [mechanism for mechanism in revised if mechanism not in tried]
        tried.update(unsettled)
        if not unsettled:
            break
    return p_values


def corroborated(
    tester: Tester, score: LocalScore, likely: Mask, earlier: Mask | None = None
) -> Tester:
    """Let the evidence bound the p-value of each `likely` edge (d, d), and spare it a test.

    The model is far more sensitive than a general test when the noise has sharp edges.
    """

    def test(queries: Sequence[Query]) -> list[float]:
        modelled = [query for query in queries if likely[query.x, query.y]]
        factors = log_bayes_factors(score, modelled, earlier)
        p_values = dict(zip(modelled, map(bayes_factor_p_value, factors), strict=True))
        # Asked apart from the rest, the edges that a p-value can keep escape the rough test.
        doubted = [query for query in modelled if p_values[query] > _DECISIVE]
        for asked in (doubted, [query for query in queries if query not in p_values]):
            for query, p_value in zip(asked, tester(asked), strict=True):
                p_values[query] = min(p_value, p_values.get(query, 1))
        return [p_values[query] for query in queries]

    return test


def log_bayes_factors(
    score: LocalScore, queries: Sequence[Query], earlier: Mask | None
) -> list[float]:
    """The evidence that x is a parent of y beside the given ones, without the prior against it.

    It is 0 where a given column has merged classes, since x then stands in for what they hide.
    """
    without = [ParentSet(y, given) for _, y, given in queries]
    rivals = [(own.toggled(query.x), own) for own, query in zip(without, queries, strict=True)]
    factors = np.array([gain.evidence + CURVE_COST for gain in score.gains(rivals)])
    factors = deflated_evidence(score, queries, factors, earlier)
    return [
        0.0 if any(score.columns[j].merges_classes for j in own.parents) else float(factor)
        for own, factor in zip(without, factors, strict=True)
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
