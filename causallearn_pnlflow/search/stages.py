"""The stages of the search for an order: from a linear score, through a curved one, to the full."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats
from ..interop.job import Job
from ..mechanisms.stack import ParentSet
from .leaks import leaked_evidence, leakiness
from .local_score import LocalScore
from .orders import OrderSearch
from .pool import Places
from .stepwise import Choice, Stepwise

# The log prior odds against each edge.
_EDGE_COST = 1.0
# How many orders each quick score follows at once.
_N_STARTS = 3


class FoundOrder(NamedTuple):
    """The best order, and the search whose pool supports it."""

    search: OrderSearch
    places: Places  # (1, d)
    sparse_graph: list[ParentSet]  # its best parents when edges pay for leaks


def find_order(
    score: LocalScore,
    pairwise: Floats,
    hints: Callable[[Sequence[ParentSet]], list[ParentSet]],
    job: Job,
    rng: np.random.Generator,
) -> FoundOrder:
    """Each stage starts from the last one's best. `hints` proposes what quick scores cannot see.

    In a table that shows leaks, edges pay for them until the last step. That keeps the parent sets
    small, and so few and quick to fit, where many columns measure much the same thing.
    """
    linear, graph = _scout(Stepwise(score.ridges[:1], job.constraints), [], job, rng)
    leaked = leaked_evidence(pairwise)
    sparse = _full_search(score, leakiness(score.ridges, graph, leaked) * leaked, job, rng)
    thinned = sparse.stepwise.best(Choice(own, sum(1 << i for i in own.parents)) for own in graph)
    curved, graph = _scout(sparse.stepwise, [linear], job, rng)
    sparse.add([*thinned.values(), *graph])
    job.progress.begin("Refining")
    best = sparse.climb(np.vstack([linear, curved]), 1)[:1]
    while sparse.add(hints(sparse.graphs(best)[0])):
        best = sparse.climb(sparse.best_orders(best, 1), 1)
    sparse.add_rivals(sparse.graphs(best)[0])

    search = _full_search(score, 0 * leaked, job, rng)
    search.add(sparse.pool.parent_sets)
    best = search.best_orders(best, 1)
    return FoundOrder(search, best, sparse.graphs(best)[0])


def _scout(
    quick: Stepwise, starts: Sequence[Places], job: Job, rng: np.random.Generator
) -> tuple[Places, list[ParentSet]]:
    """The best order and graph under a quick score, from some starts and a few at random."""
    n_before = job.constraints.precedes.sum(0)
    at_random = (n_before + rng.random((_N_STARTS, len(n_before)))).argsort().argsort()
    search = OrderSearch(quick, quick, job.constraints, rng)
    best = search.climb(np.vstack([*starts, at_random]), _N_STARTS)[:1]
    return best, search.graphs(best)[0]


def _full_search(
    score: LocalScore, edge_costs: Floats, job: Job, rng: np.random.Generator
) -> OrderSearch:
    """In which each edge pays some nats (d, d) beyond its prior odds."""
    costs = _EDGE_COST + edge_costs

    def posterior(parent_sets: Sequence[ParentSet]) -> list[float]:
        job.progress.update(len(parent_sets))
        scored = zip(parent_sets, score(parent_sets), strict=True)
        return [evidence - costs[parents, j].sum() for (j, parents), evidence in scored]

    quick = Stepwise(score.ridges, job.constraints, edge_costs)
    return OrderSearch(posterior, quick, job.constraints, rng)
