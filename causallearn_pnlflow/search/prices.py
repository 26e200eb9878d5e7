"""The one price, in nats, that an edge's evidence must exceed.

It has three parts. The prior odds against an edge grow with the number of columns. A leak is the
evidence that a false edge collects when a parent is measured with error or fitted imperfectly:
some of that parent's effect stays in the noise, and its other relatives then seem to matter. It
grows with the rows just as a true edge's does, so no significance level removes it, but it stays a
small share of the dependences that it leaks from. Lastly, dependent rows inflate chance gains.
"""

from collections.abc import Sequence

import numpy as np

from ..inputs.table import Floats
from ..interop.constraints import Mask
from ..interop.job import Job
from ..mechanisms.parent_sets import ParentSet, parent_sets_of
from ..mechanisms.quick import Ridge, quick_scores
from .effective_rows import faked_evidence
from .local_score import LocalScore
from .scouts import scout
from .stepwise import Stepwise

# Shares of the two columns' dependence on each other, and of their strongest on any column.
_OF_THE_PAIR, _OF_THE_STRONGEST = 0.03, 0.015
# The share of two series' strongest dependence within a step. It was chosen on river gauges.
_OF_THE_STEP = 0.12
# Up to the first share of weak edges occurs in simulations without any fault. The second is usual
# with measurement error or hidden causes.
_WEAK_SHARES = 0.05, 0.2


def edge_prices(score: LocalScore, job: Job) -> Floats:
    """Shape (d, d). Leaks count as far as the table shows them, since a price drops true edges."""
    faked = faked_evidence(score, job.constraints)
    base = np.log(max(2, len(faked))) + faked
    if not job.hidden:
        return base
    if job.own_past is None:
        pairwise, aliased = pairwise_evidence(score.ridges), np.zeros_like(base)
    else:
        pairwise = evidence_beyond_past(score.ridges, job.own_past, job.constraints.forbidden)
        aliased = aliased_evidence(pairwise, job.own_past)
    leaked = leaked_evidence(pairwise)
    # The seed is fixed, so that the score to be climbed is the same under every seed.
    lines = Stepwise(score.ridges[:1], job.constraints, faked)
    _, graph = scout(lines, job.constraints, np.random.default_rng(0))
    return base + leakiness(score.ridges, graph, leaked) * (leaked + aliased)


def leakiness(ridges: Sequence[Ridge], graph: Sequence[ParentSet], leaked: Floats) -> float:
    """From 0 to 1, by the share of a graph's edges that gain no more than could have leaked."""
    scores, toggled = quick_scores(ridges, graph)
    gains = {(i, j): scores[j] - toggled[j, i] for j, parents in graph for i in parents}
    # A linear graph has edges that only patch its lines, and that gain nothing beside curves.
    weak = [gain < leaked[edge] for edge, gain in gains.items() if gain > 0]
    return float(np.interp(np.mean(weak), _WEAK_SHARES, [0, 1])) if weak else 0.0


def pairwise_evidence(ridges: Sequence[Ridge]) -> Floats:
    """The quick score of each pair of columns alone, in its better direction, shape (d, d)."""
    alone, paired = quick_scores(ridges, [ParentSet(j, ()) for j in range(ridges[0].n_columns)])
    evidence = (paired - alone[:, None]).clip(min=0)
    np.fill_diagonal(evidence, 0)
    return np.maximum(evidence, evidence.T)


def evidence_beyond_past(ridges: Sequence[Ridge], own_past: Mask, forbidden: Mask) -> Floats:
    """As `pairwise_evidence`, given each effect's own lags.

    Slow series all resemble each other, and their own last values most of all. Those lags are
    parents in every likely graph, so only the dependence that they leave can leak.
    """
    alone, paired = quick_scores(ridges, parent_sets_of(own_past))
    evidence = np.where(forbidden.T, 0, paired - alone[:, None]).clip(min=0)
    np.fill_diagonal(evidence, 0)
    return np.maximum(evidence, evidence.T)


def aliased_evidence(pairwise: Floats, own_past: Mask) -> Floats:
    """What each edge between two series could collect from what happens within a step.

    Series that move together within a step were sampled more slowly than they act. The values in
    between are hidden causes, for which their neighbours stand in at every lag.
    """
    present, same = own_past.any(0), same_series(own_past)
    strongest = same @ (pairwise * np.outer(present, present)).max(1)
    return _OF_THE_STEP * np.sqrt(np.outer(strongest, strongest)) * ~same


def same_series(own_past: Mask) -> Mask:
    """Whether two columns hold the same series, at any lags."""
    belongs = own_past | np.eye(len(own_past), dtype=bool)
    return belongs @ belongs.T


def leaked_evidence(pairwise: Floats) -> Floats:
    """What each edge could collect from its neighbours."""
    strongest = pairwise.max(1)
    return _OF_THE_PAIR * pairwise + _OF_THE_STRONGEST * np.sqrt(np.outer(strongest, strongest))
