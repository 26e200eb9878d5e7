"""How often each edge is found, if the search is repeated on evidence that might have been.

A replicate needs no new fits. It reweights the blocks of rows in every pooled fit's log likelihood
(the RELL bootstrap: Kishino, Miyata and Hasegawa 1990), adds what the rows cannot show of the
model's own errors, and takes the best graph in the pool.
"""

from collections.abc import Sequence

import numpy as np

from ..inputs.table import Floats
from ..mechanisms.stack import ParentSet
from ..results.ordered_graph import NEAR_MISS_PROBABILITY, EdgeSupport
from .leaks import Leaks
from .local_score import LocalScore
from .orders import OrderSearch
from .pool import Places, Pool

_N_REPLICATES = 100
# Fixed fits vary less between samples than refitted ones do.
_BOOTSTRAP_SPREAD = 1.5
# The error of a fit's evidence, in nats, from approximating its integral.
_FIT_SPREAD = 1.0
# Where a mechanism does not fit, the evidence on its edges' directions is off by about this many
# nats for each nat of misfit: the log of how far its noise's p-value falls below a usual level.
_FITTING_LEVEL = 0.05
_MISFIT_SPREAD = 1.0
_TEMPERATURES = np.r_[np.geomspace(20, 1, 5), 1e-6][:, None]


def edge_support(
    search: OrderSearch,
    score: LocalScore,
    best: Places,
    kept: Sequence[ParentSet],
    noise_p_values: Floats,
    leaks: Leaks,
    rng: np.random.Generator,
) -> EdgeSupport:
    """For a finished search, its `best` order, and each column's kept parents and noise test."""
    pool = search.pool
    scores = search.scores + _sampling_errors(pool, score, rng)
    scores += pool.summed(_edge_errors(score, noise_p_values, leaks, rng))
    orders = pool.annealed(best.repeat(_N_REPLICATES, 0), scores, _TEMPERATURES, rng)
    chosen = pool.best_sets(orders, scores)[0]
    counts = pool.members[chosen].sum(0).T
    # Finitely many replicates never show that a direction of an edge is impossible.
    possible = (
        (counts + counts.T > 0) & ~search.constraints.forbidden & ~search.constraints.precedes.T
    )
    counts = counts + possible / 2
    probabilities = counts / np.maximum(counts + counts.T, _N_REPLICATES + 1)
    probabilities[search.constraints.required] = 1
    contexts = _contexts(pool, chosen, probabilities, kept)
    return EdgeSupport(probabilities, _strengths(score, contexts))


def _sampling_errors(pool: Pool, score: LocalScore, rng: np.random.Generator) -> Floats:
    """Shape (sets, replicates)."""
    blocks = score.block_gains(pool.parent_sets)
    weights = rng.normal(size=(blocks.shape[1], _N_REPLICATES))
    errors = _BOOTSTRAP_SPREAD * blocks @ (weights - weights.mean(0))
    return errors + _FIT_SPREAD * rng.normal(size=errors.shape) * pool.members.any(1, keepdims=True)


def _edge_errors(
    score: LocalScore, noise_p_values: Floats, leaks: Leaks, rng: np.random.Generator
) -> Floats:
    """What each edge adds in each replicate, shape (d, d, replicates)."""
    pairwise, allowance = leaks
    shape = (*pairwise.shape, _N_REPLICATES)
    upper = np.triu(np.ones_like(pairwise), 1)[..., None]
    leaked, tilt = (upper * draw(size=shape) for draw in (rng.uniform, rng.normal))
    misfits = np.log(_FITTING_LEVEL / np.fmin(noise_p_values, _FITTING_LEVEL).clip(min=1e-300))
    # Each class has its own weights, and so adds about a nat of error that comes from their prior.
    classes = np.array([column.n_levels * column.kind.categorical for column in score.columns])
    spread = (
        _MISFIT_SPREAD * np.maximum.outer(misfits, misfits) + np.add.outer(classes, classes) / 2
    )
    spread = np.minimum(spread, pairwise / 2)
    errors = spread[..., None] * (tilt - tilt.swapaxes(0, 1))
    return errors - 2 * allowance[..., None] * (leaked + leaked.swapaxes(0, 1))


def _contexts(
    pool: Pool, chosen: Places, probabilities: Floats, kept: Sequence[ParentSet]
) -> dict[tuple[int, int], ParentSet]:
    """For each kept edge or near miss, the parent set within which its strength is measured."""
    contexts = {(i, s.effect): s for s in kept for i in s.parents}
    likely = probabilities + probabilities.T >= NEAR_MISS_PROBABILITY
    for i, j in np.argwhere(likely & (probabilities >= probabilities.T)).tolist():
        holding = chosen[pool.members[chosen[:, j], i], j]
        if len(holding) and (j, i) not in contexts:
            contexts.setdefault((i, j), pool.parent_sets[np.bincount(holding).argmax()])
    return contexts


def _strengths(score: LocalScore, contexts: dict[tuple[int, int], ParentSet]) -> Floats:
    """``1 - exp(-2 gain / rows)``, which for a linear Gaussian edge is its partial R squared."""
    gains = score.gains([(own, own.toggled(i)) for (i, _), own in contexts.items()])
    strengths = np.full((len(score.columns),) * 2, np.nan)
    for edge, gain in zip(contexts, gains, strict=True):
        if gain.n_rows:
            strengths[edge] = -np.expm1(-2 * max(0, gain.blocks.sum()) / gain.n_rows)
    return strengths
