"""Several climbs from random orders, into one pool of scored parent sets.

On a dense table, climbs end on summits that are nearly as high as each other and many edges apart.
One climb would report its own summit as certain.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats
from ..interop.job import Job
from ..mechanisms.stack import ParentSet, adjacency
from ..numerics.workers import run_tasks
from .hints import Hints
from .local_score import LocalScore
from .orders import OrderSearch, climb_together
from .pool import Places
from .scouts import scout
from .stepwise import Stepwise

# Each wave has a climb that a linear score leads, and one that a curved score leads.
_MAX_WAVES = 3
# Two summits are alike if they differ in at most this share of their edges.
_ALIKE = 0.1


class Summits(NamedTuple):
    """Where the climbs ended, and a search whose pool holds every set that they scored."""

    search: OrderSearch
    orders: Places  # (climbs, d)


def climb(score: LocalScore, prices: Floats, job: Job, rng: np.random.Generator) -> Summits:
    """Climb until the highest summit has been reached twice, or the waves run out."""

    def priced(parent_sets: Sequence[ParentSet]) -> list[float]:
        job.progress.update(len(parent_sets))
        scored = zip(parent_sets, score(parent_sets), strict=True)
        return [evidence - prices[parents, j].sum() for (j, parents), evidence in scored]

    stepwise, hints = Stepwise(score.ridges, job.constraints, prices), Hints(score, job.constraints)
    new_search = partial(OrderSearch, priced, stepwise, job.constraints, rng, hints)
    pooled = new_search()
    orders: Places = np.empty((0, len(prices)), dtype=np.int64)
    for _ in range(_MAX_WAVES):
        scouts = [
            partial(scout, ridges, job.constraints, prices, int(rng.integers(2**32)))
            for ridges in (score.ridges[:2], score.ridges)
        ]
        # Each climb has its own pool, or the later ones would be drawn to the first one's summit.
        searches, starts = [new_search() for _ in scouts], list(run_tasks(scouts, job.n_jobs))
        for search, (_, graph) in zip(searches, starts, strict=True):
            search.add(graph)
        reached = climb_together(searches, [start for start, _ in starts])
        pooled.add([own for search in searches for own in search.pool.parent_sets])
        orders = np.vstack([orders, *reached])
        if _n_alike(pooled, orders) > 1:
            break
    orders = np.vstack([*climb_together([pooled], [pooled.best_orders(orders)]), orders])
    return Summits(pooled, orders)


def _n_alike(search: OrderSearch, orders: Places) -> int:
    """How many summits are like the highest. Directions do not count, since they may tie."""
    dags = np.array([adjacency(graph) for graph in search.graphs(orders)])
    skeletons = dags | dags.swapaxes(1, 2)
    highest = skeletons[search.totals(orders).argmax()]
    return int(((skeletons != highest).sum((1, 2)) <= _ALIKE * highest.sum()).sum())
