"""Several climbs from random orders, into one pool of scored parent sets.

On a dense table, climbs end on summits that are nearly as high as each other and many edges apart.
One climb would report its own summit as certain.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from ..inputs.table import Floats
from ..interop.job import Job
from ..mechanisms.parent_sets import ParentSet, adjacency
from .hints import Hints
from .local_score import LocalScore
from .order_search import OrderSearch, climb_together
from .pool import Places
from .scouts import scout
from .stepwise import Stepwise

# Each wave has a climb that a linear score leads, and one that a curved score leads.
_MAX_WAVES = 3
# Scouts stop early, since a quick score's last nats say little about the full score.
_SCOUTS_RISE = 5e-3
# Two summits are alike if they differ in at most this share of their edges.
_ALIKE = 0.1
# No new wave starts once the pool has this many fitted sets for each column.
_FITS_PER_COLUMN = 100


class Climb:
    """Climbs of one score, less the `prices` (d, d) of its edges.

    `search` pools every set that they scored. `summits` (climbs, d) are the orders that they
    reached, the highest first.
    """

    def __init__(
        self, score: LocalScore, prices: Floats, job: Job, rng: np.random.Generator
    ) -> None:
        self.score, self.prices, self.job, self._rng = score, prices, job, rng
        self._hints = Hints(score, job.constraints)
        stepwise = Stepwise(score.ridges, job.constraints, prices)
        self._guides = Stepwise(score.ridges[:2], job.constraints, prices), stepwise
        # A bound method would make a cycle, and a dropped climb's arrays would outlive it.
        priced = partial(_priced, score, prices, job)
        self._new_search = partial(OrderSearch, priced, stepwise, job.constraints, rng, self._hints)
        self.search = self._new_search()
        self.summits: Places = np.empty((0, len(prices)), dtype=np.int64)

    def from_random_orders(self) -> "Climb":
        """Climb until the highest summit has been reached twice, or the budget is spent."""
        self.job.progress.expect(_MAX_WAVES)
        for _ in range(_MAX_WAVES):
            self._wave()
            self.job.progress.update()
            if self._n_alike() > 1 or len(self.search.scores) > _FITS_PER_COLUMN * len(self.prices):
                break
        return self._within_pool(self.summits)

    def with_root(
        self, score: LocalScore, graph: Sequence[ParentSet], rng: np.random.Generator
    ) -> "Climb":
        """A climb of a score that has one more column, a root, from this pool and a new graph."""
        job = self.job._replace(table=score.table, constraints=self.job.constraints.with_root())
        larger = Climb(score, self.root_prices, job, rng)
        larger._hints.resume(self._hints)
        larger.search.add([*self.search.pool.parent_sets, *graph])
        return larger._within_pool(np.pad(self.summits + 1, ((0, 0), (0, 1))))

    @property
    def root_prices(self) -> Floats:
        """The prices with one more column, whose edges pay the least of them."""
        return np.pad(self.prices, (0, 1), constant_values=self.prices.min())

    @cached_property
    def best_graph(self) -> list[ParentSet]:
        """At the highest summit."""
        return self.search.graphs(self.summits[:1])[0]

    def _wave(self) -> None:
        starts = [
            scout(quick, self.job.constraints, self._rng, _SCOUTS_RISE) for quick in self._guides
        ]
        # Each climb has its own pool, or the later ones would be drawn to the first one's summit.
        searches = [self._new_search() for _ in starts]
        self.score([own for _, graph in starts for own in graph])
        for search, (_, graph) in zip(searches, starts, strict=True):
            search.add(graph)
        reached = climb_together(searches, [order for order, _ in starts])
        self.search.add([own for search in searches for own in search.pool.parent_sets])
        self.summits = np.vstack([self.summits, *reached])

    def _within_pool(self, starts: Places) -> "Climb":
        """The pool holds parts of many graphs, which often join into a better one."""
        (best,) = climb_together([self.search], [self.search.best_orders(starts)])
        self.summits = np.vstack([best, starts])
        return self

    def _n_alike(self) -> int:
        """How many summits are like the highest. Directions do not count, since they may tie."""
        dags = np.array([adjacency(graph) for graph in self.search.graphs(self.summits)])
        skeletons = dags | dags.swapaxes(1, 2)
        highest = skeletons[self.search.totals(self.summits).argmax()]
        return int(((skeletons != highest).sum((1, 2)) <= _ALIKE * highest.sum()).sum())


def _priced(
    score: LocalScore, prices: Floats, job: Job, parent_sets: Sequence[ParentSet]
) -> list[float]:
    job.progress.count_fits(len(parent_sets))
    scored = zip(parent_sets, score(parent_sets), strict=True)
    return [evidence - prices[parents, j].sum() for (j, parents), evidence in scored]
