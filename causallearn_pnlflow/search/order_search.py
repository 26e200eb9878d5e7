"""The search for the causal order with the most evidence.

It takes turns at two steps until they gain next to nothing. Each column's best parents are scored
for the current orders, and for the orders one move away. Then the best orders that all the scored
sets allow are found, by annealing.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain
from operator import or_

import numpy as np

from ..inputs.table import Floats
from ..interop.constraints import Constraints, Mask
from ..mechanisms.stack import ParentSet
from .pool import Places, Pool
from .stepwise import MAX_PARENTS, Choice, Stepwise

Score = Callable[[Sequence[ParentSet]], list[float]]

_MAX_ROUNDS = 30
_N_CHAINS = 24
# Each chain cools from its own start, in nats, so some explore and others only polish.
_HOTTEST = 300.0
_N_SWEEPS = 4
_N_CONTENDERS = 3
# A change that loses fewer nats than this may win in a replicate.
_NEAR_TIE = 10.0
# A change is scored in full if its quick loss is within this share of the quick score's error.
_TRUSTED_ERROR = 0.5
# Full fits in a round. The most promising changes go first, and they make most others needless.
_MIN_BUDGET, _BUDGET_PER_COLUMN = 60, 3
# A round that raises the total by a smaller share than this is the last.
_LEAST_RISE = 5e-4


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
            [
                ParentSet(j, constraints.required_parents(j))
                for j in range(len(constraints.required))
            ]
        )

    def add(self, parent_sets: Sequence[ParentSet] | set[ParentSet]) -> None:
        """Score and pool some sets."""
        if not (fresh := sorted({own for own in parent_sets if own not in self._scores})):
            return
        self._scores.update(zip(fresh, self.score(fresh), strict=True))
        self.pool = Pool(list(self._scores), self.constraints.precedes)
        self.scores: Floats = np.array([[self._scores[s]] for s in self.pool.parent_sets])

    def graphs(self, orders: Places) -> list[list[ParentSet]]:
        """Each order's best pooled sets, by column."""
        best = self.pool.best_sets(orders, self.scores)[0]
        return [[self.pool.parent_sets[k] for k in sets] for sets in best]

    def totals(self, orders: Places) -> Floats:
        """The summed score of each order's best pooled sets."""
        return self.pool.best_sets(orders, self.scores)[1]

    def proposals(self, order: Places) -> set[ParentSet]:
        """The sets that might raise the total of an order (1, d), and are not yet pooled."""
        (graph,) = self.graphs(order)
        proposed = self._worth_scoring(order[0], graph).union(self._hints(graph))
        return proposed - self._scores.keys()

    def best_orders(self, starts: Places) -> Places:
        """The best order (1, d) within the pool, from some starts (r, d)."""
        cooling = np.linspace(1, 0, _N_SWEEPS - 1)[:, None]
        temperatures = np.geomspace(1, _HOTTEST, _N_CHAINS) ** cooling
        temperatures = np.vstack([temperatures, np.full(_N_CHAINS, 1e-6)])
        chains = starts[np.arange(_N_CHAINS) % len(starts)]
        orders = np.vstack(
            [starts, self.pool.annealed(chains, self.scores, temperatures, self._rng)]
        )
        return orders[[self.totals(orders).round(3).argmax()]]

    def add_rivals(self, graphs: Sequence[list[ParentSet]]) -> None:
        """Pool each edge's loss and reversal, near misses, and the Markov equivalent graphs.

        Reversing covered edges one at a time reaches all of those (Chickering 1995). Without them,
        an arrow would look certain only because its rival was never scored.
        """
        _, required, precedes = self.constraints
        rivals = {own for graph in graphs for sets in self._reversals(graph) for own in sets}
        used = sorted(set(chain(*graphs)))
        for own, misses in zip(used, self.stepwise.near_misses(used), strict=True):
            rivals.update(own.toggled(i) for i in own.parents if not required[i, own.effect])
            near = [i for i in misses if not precedes[own.effect, i]]
            rivals.update(map(own.toggled, near[:_N_CONTENDERS]))
        self.add(rivals)
        frontier, tried = list(graphs), set()
        while frontier:
            moves = [(g, sets) for g in frontier for sets in self._reversals(g, covered=True)]
            self.add({own for _, sets in moves for own in sets})
            frontier = []
            for before, sets in moves:
                loss = sum(self._scores[before[own.effect]] - self._scores[own] for own in sets)
                if loss < _NEAR_TIE and frozenset(sets) not in tried:
                    tried.add(frozenset(sets))
                    changed = {own.effect: own for own in sets}
                    frontier.append([changed.get(own.effect, own) for own in before])

    def add_swaps(self, graph: Sequence[ParentSet], alike: Mask) -> None:
        """Pool the near ties that replace a parent by one `alike`, such as another of its lags.

        Neither dropping the one nor adding the other comes close, so no other move finds them.
        """
        forbidden, required, precedes = self.constraints
        swaps = {
            own.toggled(i).toggled(k): own
            for own in graph
            for i in own.parents
            if i < len(alike) and not required[i, own.effect]
            for k in np.flatnonzero(alike[i]).tolist()
            if k not in (own.effect, *own.parents)
            and not (forbidden[k, own.effect] or precedes[own.effect, k])
        }
        quick = self.stepwise
        quick([*graph, *swaps])
        self.add([swap for swap, own in swaps.items() if quick[own] - quick[swap] < 2 * _NEAR_TIE])

    def _reversals(
        self, graph: Sequence[ParentSet], *, covered: bool = False
    ) -> Iterator[list[ParentSet]]:
        """The two sets that reverse each edge. A covered one's ends share all other parents."""
        forbidden, _, precedes = self.constraints
        for own in graph:
            for i in own.parents:
                allowed = not (forbidden[own.effect, i] or precedes[i, own.effect])
                if allowed and not (covered and own.toggled(i).parents != graph[i].parents):
                    yield [own.toggled(i), graph[i].toggled(own.effect)]

    def _worth_scoring(self, places: Places, graph: list[ParentSet]) -> set[ParentSet]:
        """The sets of the changes that promise most, given how far the quick score is off.

        A change's quick loss counts in units of that error, at the sets that it would replace.
        """
        quick, changes = self.stepwise, list(self._changes(places, graph))
        if self.score is quick:
            return set(chain(*changes))
        changes = [sets for sets in changes if not all(own in self._scores for own in sets)]
        quick(list(chain(*changes)))
        errors = [abs(self._scores[own] - quick[own]) for own in graph]

        def loss(sets: Sequence[ParentSet]) -> float:
            reach = _NEAR_TIE + _TRUSTED_ERROR * sum(errors[own.effect] for own in sets)
            return sum(quick[graph[own.effect]] - quick[own] for own in sets) / reach

        chosen: set[ParentSet] = set()
        for relative_loss, sets in sorted((loss(sets), sets) for sets in changes):
            if relative_loss > 1 or len(chosen) >= max(
                _MIN_BUDGET, _BUDGET_PER_COLUMN * len(graph)
            ):
                break
            chosen.update(own for own in sets if own not in self._scores)
        return chosen

    def _changes(self, places: Places, graph: list[ParentSet]) -> Iterator[list[ParentSet]]:
        """The sets that would be best with a parent dropped or added, or two columns swapped."""
        order, stepwise = places.argsort().tolist(), self.stepwise
        prefixes = list(accumulate((1 << j for j in order), or_, initial=0))
        before, place = [prefixes[at] for at in places], places.tolist()
        ancestors = [0] * len(graph)
        for j in order:
            for parent in graph[j].parents:
                ancestors[j] |= ancestors[parent] | 1 << parent
        stepwise(graph)
        required, precedes = self.constraints.required, self.constraints.precedes
        moves = [[choice] for choice in map(Choice, graph, before)]
        for own in graph:
            j, contenders = own.effect, stepwise.contenders(own)
            if len(own.parents) < MAX_PARENTS:
                yield from [[own.toggled(i)] for i in contenders if place[i] < place[j]][:1]
            yield from ([own.toggled(i)] for i in own.parents if not required[i, j])
            for i in (*own.parents, *contenders[:_N_CONTENDERS]):
                early, late = sorted((i, j), key=place.__getitem__)
                if precedes[early, late]:
                    continue
                # The later column moves ahead, alone or with its ancestors, or the earlier back.
                lineage = (before[early] | ancestors[late]) & ~(1 << early)
                moves += [
                    [Choice(graph[early], shared | 1 << late), Choice(graph[late], shared)]
                    for shared in {before[early], lineage, before[late] & ~(1 << early)}
                ]
        yield from self._reversals(graph)
        reached = stepwise.best(chain(*moves))
        yield from ([reached[choice] for choice in move] for move in moves)


def climb_together(searches: Sequence[OrderSearch], starts: Sequence[Places]) -> list[Places]:
    """The best order (1, d) that each search reaches. They share one score.

    They take their rounds in step, so that their fits are stacked and shared out together.
    """
    orders, totals = list(starts), [-np.inf] * len(searches)
    climbing = list(range(len(searches)))
    for _ in range(_MAX_ROUNDS):
        proposed = {k: searches[k].proposals(orders[k]) for k in climbing}
        searches[0].score(sorted(set().union(*proposed.values())))
        for k, sets in proposed.items():
            searches[k].add(sets)
            orders[k] = searches[k].best_orders(orders[k])
            before, totals[k] = totals[k], searches[k].totals(orders[k])[0]
            if totals[k] - before < _LEAST_RISE * abs(totals[k]) + 1e-3:
                climbing.remove(k)
        if not climbing:
            break
    return orders
