"""How often each arrow is found, if the search is repeated on evidence that might have been.

A replicate needs no new fits. It reweights the blocks of rows in every pooled fit's log likelihood
(the RELL bootstrap: Kishino, Miyata and Hasegawa 1990), redraws each edge's price, and takes the
best graph in the pool.
"""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..independence.query import Query
from ..inputs.kinds import Kind
from ..inputs.table import Floats
from ..interop.constraints import Mask
from ..mechanisms.parent_sets import ParentSet
from .climbs import Climb
from .effective_rows import deflated_evidence
from .local_score import LocalScore
from .pool import Places, Pool
from .prices import pairwise_evidence, same_series

N_REPLICATES = 300
_N_TRIALS = 6
# Fixed fits vary less between samples than refitted ones do.
BOOTSTRAP_SPREAD = 1.5
# The error of a fit's evidence, in nats, from approximating its integral.
_FIT_SPREAD = 1.0
_TEMPERATURES = np.r_[np.geomspace(10, 1, 3), 1e-6][:, None]


class Support(NamedTuple):
    """What the search knows of each arrow, shape (d, d), and of the table.

    An edge's gain and strength are those of its commoner direction, in the commonest parent set
    that holds it. They are NaN if no replicate has the edge.
    """

    frequencies: Floats
    gains: Floats
    strengths: Floats
    kinds: list[Kind]
    observed: Mask  # (rows, d), False at gaps


def replicate(climb: Climb, rng: np.random.Generator) -> Support:
    """A few trial replicates go first, and the rivals of their graphs join the pool.

    Otherwise a replicate far from the highest summit would keep its arrows for want of a choice.
    """
    search, score, best = climb.search, climb.score, climb.best_graph
    alike = _look_alikes(climb)
    search.add_swaps(best, alike)
    places = _best_sets(climb, _N_TRIALS, rng)
    trials = [[search.pool.parent_sets[k] for k in sets] for sets in places]
    search.add_swaps(sorted(set(chain(*trials))), alike)
    search.add_rivals(best, trials)
    pool = search.pool
    counts = np.bincount(
        _best_sets(climb, N_REPLICATES, rng).ravel(),
        minlength=len(pool.parent_sets),
    )
    arrows = np.zeros_like(climb.prices)
    contexts: dict[tuple[int, int], ParentSet] = {}
    for k in np.argsort(counts, kind="stable")[(counts == 0).sum() :]:
        effect, parents = own = pool.parent_sets[k]
        arrows[parents, effect] += counts[k]
        contexts |= {(i, effect): own for i in parents}
    commoner = {edge: own for edge, own in contexts.items() if arrows[edge] >= arrows.T[edge]}
    gains, strengths = edge_gains(score, commoner)
    queries = [Query(i, j, own.toggled(i).parents) for (i, j), own in commoner.items()]
    at = tuple(np.array(list(commoner), dtype=int).reshape(-1, 2).T)
    gains[at] = deflated_evidence(score, queries, gains[at], climb.job.constraints.precedes)
    gains, strengths = np.fmax(gains, gains.T), np.fmax(strengths, strengths.T)
    kinds = [column.kind for column in score.columns]
    return Support(arrows / N_REPLICATES, gains, strengths, kinds, score.table.observed)


def edge_gains(
    score: LocalScore, contexts: Mapping[tuple[int, int], ParentSet]
) -> tuple[Floats, Floats]:
    """The evidence and the strength that each edge adds to a parent set, and NaN elsewhere.

    The strength is ``1 - exp(-2 gain / rows)``: for a linear Gaussian edge, its partial R squared.
    """
    gains = score.gains([(own, own.toggled(i)) for (i, _), own in contexts.items()])
    evidence, strengths = np.full((2, len(score.columns), len(score.columns)), np.nan)
    for edge, gain in zip(contexts, gains, strict=True):
        if gain.n_rows:
            evidence[edge] = gain.evidence
            strengths[edge] = -np.expm1(-2 * max(0, gain.blocks.sum()) / gain.n_rows)
    return evidence, strengths


def _look_alikes(climb: Climb) -> Mask:
    """For each column (d, d), the one that it depends on most, and any other lags of its series."""
    pairwise, own_past = pairwise_evidence(climb.score.ridges), climb.job.own_past
    alike = (pairwise == pairwise.max(1, keepdims=True)) & (pairwise > 0)
    if own_past is not None:
        alike[: len(own_past), : len(own_past)] |= same_series(own_past)
    return alike


def _best_sets(climb: Climb, count: int, rng: np.random.Generator) -> Places:
    """Each replicate's graph (count, d). It starts from the summit that its evidence favours."""
    pool = climb.search.pool
    errors = _errors(pool, climb.score, climb.prices, count // 2, rng)
    # The errors are symmetric, so each draw serves twice, as an antithetic pair.
    scores = climb.search.scores + np.hstack([errors, -errors])
    totals = [pool.totals(order[None], scores) for order in climb.summits]
    orders = pool.annealed(climb.summits[np.argmax(totals, 0)], scores, _TEMPERATURES, rng)
    return pool.best_sets(orders, scores)


def _errors(
    pool: Pool, score: LocalScore, prices: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """What each replicate adds to each pooled set's score, shape (sets, replicates)."""
    blocks = score.block_gains(pool.parent_sets)
    weights = rng.normal(size=(blocks.shape[1], count))
    errors = BOOTSTRAP_SPREAD * blocks @ (weights - weights.mean(0))
    errors += _FIT_SPREAD * rng.normal(size=errors.shape) * pool.members.any(1, keepdims=True)
    # Nobody knows how much an edge leaks, so its price may be anything from nothing to double.
    sets, causes = np.nonzero(pool.members)
    effects = pool.effects[sets]
    ends = np.minimum(causes, effects) * len(prices) + np.maximum(causes, effects)
    pairs, pair = np.unique(ends, return_inverse=True)
    shares = rng.uniform(-1, 1, (len(pairs), count))
    paid = csr_array((prices[causes, effects], (sets, pair)), (len(errors), len(shares)))
    return errors + paid @ shares
