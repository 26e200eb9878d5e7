"""Discount evidence to the effective sample size, when rows are autocorrelated or clustered.

An irrelevant parent gains some log likelihood by chance. Dependent rows multiply that gain by the
`Dependence.inflation` of the parent with its effect's residuals. The number of rows divided by that
factor is the pair's effective number of rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from ..independence.query import Query, Tester
from ..inputs.names import quoted
from ..inputs.table import Floats, Table
from ..interop.constraints import Constraints, Mask
from ..mechanisms.columns import Column
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.scales import NORMAL_SCORES
from .local_score import LocalScore
from .stepwise import Choice, Stepwise

# A fitted curve has about this many degrees of freedom. On independent rows, an irrelevant curve
# gains half a nat for each on average (half a chi-squared), and seldom a whole nat for each.
_CURVE_WEIGHTS = 6
# With fewer, a cause that explains half of its effect's variance could not pass its test.
_MIN_EFFECTIVE_ROWS = 20


def faked_evidence(score: LocalScore, constraints: Constraints) -> Floats:
    """The extra log likelihood (d, d) that dependent rows could give each edge by chance.

    The inflation depends on the effect's residuals, which are estimated twice. First the effect is
    regressed on columns that cannot be its children. In a series those are the lags, which leave
    independent residuals however slowly the columns move. Then any allowed parent may enter, if its
    evidence exceeds the penalty from the first pass. The smaller inflation is used.

    Raises if the first pass leaves too few effective rows.
    """
    d = len(score.columns)
    if not score.table.dependence:
        return np.zeros((d, d))
    allowed = ~(constraints.forbidden | constraints.precedes.T | np.eye(d, dtype=bool))
    per_inflation = np.log(d) + chance_gains(score.columns)

    def inflations(sources: Mask, prices: Floats | None) -> Floats:
        choices = [
            Choice(ParentSet(j, constraints.required_parents(j)), _bits(sources[:, j]))
            for j in range(d)
        ]
        best = Stepwise(score.ridges, constraints, prices).best(choices)
        found = _inflations(score, range(d), [best[choice] for choice in choices])
        found = np.where(allowed, found / _copies(score), 1).clip(min=1)
        # The same both ways, so that the price favours no direction.
        return np.maximum(found, found.T)

    first = inflations(allowed & ~allowed.T, None)
    refuse_few_effective_rows(score.table, first)
    return per_inflation * (np.minimum(first, inflations(allowed, per_inflation * (first - 1))) - 1)


def chance_gains(columns: Sequence[Column]) -> Floats:
    """The nats (d, d) that a needless edge seldom exceeds on independent rows."""
    classes = np.array([own.n_levels - 1 if own.kind.categorical else 1 for own in columns])
    return np.outer(classes, classes).clip(min=_CURVE_WEIGHTS)


def deflated_evidence(
    score: LocalScore, queries: Sequence[Query], evidence: Floats, earlier: Mask | None = None
) -> Floats:
    """The evidence for each x as a further parent of y, as if on the effective rows."""
    if not score.table.dependence or not queries:
        return evidence
    copies = _copies(score)[[query.y for query in queries]]
    inflations = (_query_inflations(score, queries, earlier) / copies).clip(min=1)
    by_chance = chance_gains(score.columns)[*np.array([query[:2] for query in queries]).T]
    return (evidence - by_chance * (inflations - 1)) / inflations


def deflated_test(tester: Tester, score: LocalScore, earlier: Mask) -> Tester:
    """A test that assumes independent rows, with its normal deviates scaled down."""
    if not score.table.dependence:
        return tester

    def test(queries: Sequence[Query]) -> list[float]:
        deviates = ndtri(np.clip(tester(queries), 1e-300, 1) / 2)
        inflations = _query_inflations(score, queries, earlier)
        return (2 * ndtr(deviates / np.sqrt(inflations))).tolist()

    return test


def refuse_few_effective_rows(table: Table, inflations: Floats) -> None:
    """Raise if columns persist so much that finding no edge between them would mean nothing."""
    persistent = table.dependence.persistent
    # Rows that sit in clusters look persistent too, but they are as many as the clusters.
    least = min([_MIN_EFFECTIVE_ROWS, *(own.max() / 2 for own in table.dependence.groupings)])
    effective = np.where(np.outer(persistent, persistent), len(table.values) / inflations, np.inf)
    if (short := (effective < least) & (inflations > 1)).any():
        names = sorted(table.names[j] for j in np.flatnonzero(short.any(0)))
        raise ValueError(
            f"In {quoted(names)}, each row follows the ones before so closely that the "
            f"{len(table.values)} rows are worth about {effective.min():.0f} independent ones, and "
            f"{least:.0f} are needed. Series that drift or share a season look related by chance. "
            "Use cafpono_series, with enough lags. If the rows are only stacked by site or "
            "batch, pass those labels as environments or as a column."
        )


def _query_inflations(score: LocalScore, queries: Sequence[Query], earlier: Mask | None) -> Floats:
    """The variance inflation of each query's x with the residuals of its y.

    An x that is known to be `earlier` (d, d) than y is among y's regressors. Otherwise its effect
    would stay in the residuals and make them look autocorrelated, as with a random walk's lag.
    """
    by_model: dict[ParentSet, list[int]] = {}
    for k, (x, y, given) in enumerate(queries):
        own, fitted = ParentSet(y, given), earlier is not None and earlier[x, y]
        by_model.setdefault(own.toggled(x) if fitted else own, []).append(k)
    inflations = np.empty(len(queries))
    for own, places in by_model.items():
        inflations[places] = _inflations(score, [queries[k].x for k in places], [own])[:, 0]
    return inflations


def _inflations(score: LocalScore, causes: Sequence[int], models: Sequence[ParentSet]) -> Floats:
    """The variance inflation of each cause with each model's residuals.

    Autocorrelation counts only where both columns persist, so not for one that sorts the rows.
    """
    dependence, effects = score.table.dependence, [own.effect for own in models]
    raw = _normal_scores([score.columns[i] for i in causes]), _noises(score, models)
    sides = [score.table.within_environments(own) for own in raw]
    both = np.outer(dependence.persistent[list(causes)], dependence.persistent[effects])
    in_groups = dependence.select([]).inflation(*sides)
    return np.where(both, dependence.inflation(*sides), in_groups) if both.any() else in_groups


def _bits(members: Mask) -> int:
    return sum(1 << i for i in np.flatnonzero(members).tolist())


def _copies(score: LocalScore) -> Floats:
    """For each effect, the inflation that its fits' weights have allowed for already."""
    return np.array([float((1 / own).mean()) for own in score.shares])


def _normal_scores(columns: Sequence[Column]) -> Floats:
    """Normal scores (d, n), with NaN at gaps. Ties stay tied, or repeats would seem less alike."""
    return np.array(
        [c.causes[NORMAL_SCORES].where(c.known > 0, np.nan).cpu().numpy() for c in columns]
    )


def _noises(score: LocalScore, parent_sets: Sequence[ParentSet]) -> Floats:
    noises = _normal_scores([score.columns[own.effect] for own in parent_sets])
    fitted = [k for k, own in enumerate(parent_sets) if own.parents and score.fittable(own)]
    for k, fit in zip(fitted, score.fits([parent_sets[k] for k in fitted]), strict=True):
        noises[k] = fit.noise.clamp(-4, 4).where(score.rows(parent_sets[k]), np.nan).cpu().numpy()
    return noises
