"""The search for the causal order with the most evidence.

It takes turns at two steps until they gain next to nothing. The parent sets of the most promising
changes to the current graph are scored. Then the best order that all the scored sets allow is
found, by annealing.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np

from ..inputs.table import Floats
from ..interop.constraints import Constraints, Mask
from ..mechanisms.parent_sets import ParentSet
from .changes import N_CONTENDERS, changes, drops, lineages, reversals
from .pool import Places, Pool
from .prospects import NEAR_TIE, promising
from .stepwise import Stepwise

Score = Callable[[Sequence[ParentSet]], list[float]]

_MAX_ROUNDS = 30
# A round that raises the total by a smaller share than this is the last.
LEAST_RISE = 5e-4
# Each chain cools from its own start, in nats, so some explore and others only polish.
_HOT = np.geomspace(3, 200, 32)
_TEMPERATURES = np.array([_HOT, _HOT ** (1 / 3), np.full_like(_HOT, 1e-6)])
# Full fits in a round. The most promising changes go first, and they make most others needless.
_MIN_BUDGET, _BUDGET_PER_COLUMN = 60, 3
# Replicates stray further from a graph than a climb does.
_RIVALS_REACH = 2.0


class OrderSearch:
    """Grows a pool of parent sets under one score. `stepwise` and `hints` propose them."""

    def __init__(
        self,
        score: Score,
        stepwise: Stepwise,
        constraints: Constraints,
        rng: np.random.Generator,
        hints: Callable[[Sequence[ParentSet]], list[ParentSet]] = lambda graph: [],
    ) -> None:
        self.score, self.stepwise, self._hints = score, stepwise, hints
        self.constraints, self._rng = constraints, rng
        self._scores: dict[ParentSet, float] = {}
        self.add(
            ParentSet(j, constraints.required_parents(j)) for j in range(len(constraints.required))
        )

    def add(self, parent_sets: Iterable[ParentSet]) -> None:
        """Score and pool some sets."""
        if not (fresh := sorted({own for own in parent_sets if own not in self._scores})):
            return
        self._scores.update(zip(fresh, self.score(fresh), strict=True))
        self.pool = Pool(list(self._scores), self.constraints.precedes)
        self.scores: Floats = np.array([self._scores[s] for s in self.pool.parent_sets])[:, None]

    def graphs(self, orders: Places) -> list[list[ParentSet]]:
        """Each order's best pooled sets, by column."""
        best = self.pool.best_sets(orders, self.scores).tolist()
        return [[self.pool.parent_sets[k] for k in sets] for sets in best]

    def totals(self, orders: Places) -> Floats:
        """The summed score of each order's best pooled sets."""
        return self.pool.totals(orders, self.scores)

    def proposals(self, order: Places) -> set[ParentSet]:
        """The sets that might raise the total of an order (1, d), and are not yet pooled."""
        (graph,) = self.graphs(order)
        nearby = changes(graph, order[0], self.stepwise, self.constraints)
        chosen: set[ParentSet] = set()
        for change in promising(nearby, graph, self._scores, self.stepwise):
            if len(chosen) >= max(_MIN_BUDGET, _BUDGET_PER_COLUMN * len(graph)):
                break
            chosen.update(own for own in change if own not in self._scores)
        return chosen | (self._hinted(graph, order[0]) - self._scores.keys())

    def best_orders(self, starts: Places) -> Places:
        """The best order (1, d) within the pool, from some starts (r, d)."""
        chains = starts[np.arange(len(_HOT)) % len(starts)]
        orders = np.vstack(
            [starts, self.pool.annealed(chains, self.scores, _TEMPERATURES, self._rng)]
        )
        return orders[[self.totals(orders).round(3).argmax()]]

    def add_rivals(self, best: list[ParentSet], others: Sequence[list[ParentSet]]) -> None:
        """Pool each edge's loss and reversal, near misses, and the Markov equivalent graphs.

        Reversing covered edges one at a time reaches all of those (Chickering 1995). Without them,
        an arrow would look certain only because its rival was never scored. The `others` share
        most arrows with the `best` graph, so their hopeless losses and reversals are left out.
        """
        known, used = self.constraints, sorted(set(chain(best, *others)))
        rivals = set(chain(*drops(best, known), *reversals(best, known)))
        for graph in others:
            nearby = [*drops(graph, known), *reversals(graph, known)]
            rivals.update(*promising(nearby, graph, self._scores, self.stepwise, _RIVALS_REACH))
        for own, misses in zip(used, self.stepwise.near_misses(used), strict=True):
            near = [i for i in misses if not known.precedes[own.effect, i]]
            rivals.update(map(own.toggled, near[:N_CONTENDERS]))
        self.add(rivals)
        frontier, tried = [best, *others], set()
        while frontier:
            moves = [(g, sets) for g in frontier for sets in reversals(g, known, covered=True)]
            self.add(own for _, sets in moves for own in sets)
            frontier = []
            for before, sets in moves:
                loss = sum(self._scores[before[own.effect]] - self._scores[own] for own in sets)
                if loss < NEAR_TIE and frozenset(sets) not in tried:
                    tried.add(frozenset(sets))
                    changed = {own.effect: own for own in sets}
                    frontier.append([changed.get(own.effect, own) for own in before])

    def add_swaps(self, parent_sets: Sequence[ParentSet], alike: Mask) -> None:
        """Pool the near ties that replace a parent by one `alike`, such as another of its lags.

        Neither dropping the one nor adding the other comes close, so no other move finds them.
        """
        forbidden, required, precedes = self.constraints
        swaps = {
            own.toggled(i).toggled(k): own
            for own in parent_sets
            for i in own.parents
            if not required[i, own.effect]
            for k in np.flatnonzero(alike[i]).tolist()
            if k not in (own.effect, *own.parents)
            and not (forbidden[k, own.effect] or precedes[own.effect, k])
        }
        quick = self.stepwise
        quick([*parent_sets, *swaps])
        self.add([swap for swap, own in swaps.items() if quick[own] - quick[swap] < 2 * NEAR_TIE])

    def _hinted(self, graph: Sequence[ParentSet], places: Places) -> set[ParentSet]:
        """The hints, less those with a descendant that the quick score would add too.

        Such a column holds the effect's own noise, so it nearly always seems to act on that noise.
        """
        quick, hints, above = self.stepwise, self._hints(graph), lineages(graph, places)
        return {
            own
            for own, score in zip(hints, quick(hints), strict=True)
            if score < quick[graph[own.effect]]
            or not any(above[i] >> own.effect & 1 for i in own.parents)
        }


def climb_together(
    searches: Sequence[OrderSearch], starts: Sequence[Places], least_rise: float = LEAST_RISE
) -> list[Places]:
    """The best order (1, d) that each search reaches. They share one score.

    They take their rounds in step, so that their fits are stacked and shared out together.
    """
    orders, climbing = list(starts), list(range(len(searches)))
    for _ in range(_MAX_ROUNDS):
        proposed = {k: sets for k in climbing if (sets := searches[k].proposals(orders[k]))}
        if not proposed:
            break
        searches[0].score(sorted(set().union(*proposed.values())))
        climbing = []
        for k, sets in proposed.items():
            before = searches[k].totals(orders[k])[0]
            searches[k].add(sets)
            orders[k] = searches[k].best_orders(orders[k])
            total = searches[k].totals(orders[k])[0]
            if total - before > least_rise * abs(total) + 1e-3:
                climbing.append(k)
    return orders
