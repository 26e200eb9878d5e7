"""Scored parent sets, and the best causal orders that they allow.

An order's score is the sum, over columns, of the best pooled set among the column's predecessors
(Teyssier and Koller 2005, "Ordering-based search"). Orders are held as each column's place, and
many are handled at once, each with its own scores if need be.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..inputs.table import Floats
from ..interop.constraints import Mask
from ..mechanisms.stack import ParentSet

Places = NDArray[np.int64]


class Pool:
    """Each column needs a set that every order allows. `precedes` (d, d) constrains the orders."""

    def __init__(self, parent_sets: Sequence[ParentSet], precedes: Mask) -> None:
        self.parent_sets, self._precedes, d = sorted(parent_sets), precedes, len(precedes)
        self._effects = np.array([effect for effect, _ in self.parent_sets])
        self._starts = np.searchsorted(self._effects, np.arange(d + 1))
        size = max(1, *(len(parents) for _, parents in self.parent_sets))
        # Column d pads the sets, and always comes first.
        self._parents = np.array([p + (d,) * (size - len(p)) for _, p in self.parent_sets])
        members = np.zeros((len(self._effects), d + 1), dtype=bool)
        np.put_along_axis(members, self._parents, True, 1)
        self.members = members[:, :d]
        self._is_candidate = np.logical_or.reduceat(self.members, self._starts[:-1])

    def best_sets(self, places: Places, scores: Floats) -> tuple[Places, Floats]:
        """For orders (r, d) and scores (sets, r or 1), each column's set (r, d), and the totals."""
        allowed = np.where(self._late_parents(places.T) == 0, scores, -np.inf)
        spans = zip(self._starts[:-1], self._starts[1:], strict=True)
        best = np.array([start + allowed[start:end].argmax(0) for start, end in spans])
        return best.T, np.take_along_axis(allowed, best, 0).sum(0)

    def annealed(
        self, places: Places, scores: Floats, temperatures: Floats, rng: np.random.Generator
    ) -> Places:
        """Move every column in turn, once for each row of temperatures (sweeps, r or 1).

        A column goes to each place with a chance proportional to exp(total / temperature), which
        is Gibbs sampling of orders. Hot sweeps move many columns at once out of a local optimum.
        """
        useful = self._undominated(scores)
        pool = Pool([self.parent_sets[k] for k in useful], self._precedes)
        return pool._annealed(places, scores[useful], temperatures, rng)

    def _undominated(self, scores: Floats) -> Places:
        """The sets that no subset always outscores. An order that allows a set allows those."""
        least, most, kept = scores.min(1), scores.max(1), []
        for own in map(slice, self._starts[:-1], self._starts[1:]):
            members = self.members[own].astype(np.float32)
            is_subset = members @ (1 - members.T) == 0
            kept.append(~(is_subset & (least[own, None] > most[own])).any(0))
        return np.flatnonzero(np.concatenate(kept))

    def _annealed(
        self, places: Places, scores: Floats, temperatures: Floats, rng: np.random.Generator
    ) -> Places:
        places, d = places.T.copy(), places.shape[1]
        late, scores = (
            self._late_parents(places),
            np.broadcast_to(scores, (len(scores), len(places[0]))),
        )
        around = [self._around(column) for column in range(d)]
        for temperature in temperatures:
            for column in rng.permutation(d):
                noise = temperature * rng.gumbel(size=places.shape)
                self._move(column, places, late, scores, noise, *around[column])
        return places.T

    def _late_parents(self, places: Places) -> NDArray[np.int8]:
        """For places (d, r), how many of each set's parents come after its effect: (sets, r)."""
        padded = np.vstack([places, np.full_like(places[:1], -1)]).astype(np.int16)
        return (padded[self._parents] > padded[self._effects, None]).sum(1, dtype=np.int8)

    def _around(self, column: int) -> tuple[Places, Places, Places]:
        """The column's possible children, their sets, and where each child's sets start."""
        children = np.flatnonzero(self._is_candidate[:, column])
        sets = np.flatnonzero(self._is_candidate[self._effects, column])
        return children, sets, np.searchsorted(self._effects[sets], children)

    def _move(
        self,
        column: int,
        places: Places,
        late: NDArray[np.int8],
        scores: Floats,
        totals: Floats,
        children: Places,
        sets: Places,
        starts: Places,
    ) -> None:
        """Change `places` (d, r) and `late` in place. `totals` (d, r) starts as their noise."""
        d, orders = len(places), np.arange(places.shape[1])
        own = slice(*self._starts[column : column + 2])
        was = places[column].copy()
        places -= places > was
        # A set of the column's own is allowed from the place after its last parent.
        padded = np.vstack([places, np.full_like(was, -1)])
        parents = padded[self._parents[own]]
        best = np.full(places.shape, -np.inf)
        np.maximum.at(best, (parents.max(1) + 1, orders), scores[own])
        totals += np.maximum.accumulate(best)
        if len(children):
            # Each child that the column passes loses its sets that hold the column.
            holds = self.members[sets, column, None]
            others = late[sets] - (holds & (places[self._effects[sets]] < was))
            allowed = np.where(others == 0, scores[sets], -1e300)
            without = np.maximum.reduceat(np.where(holds, -1e300, allowed), starts)
            losses = np.zeros(places.shape)
            losses[places[children] + 1, orders] = np.minimum(
                np.maximum.reduceat(allowed, starts) - without, 1e9
            )
            totals -= losses.cumsum(0)
        first = places[self._precedes[:, column]].max(0, initial=-1) + 1
        last = places[self._precedes[column]].min(0, initial=d - 1)
        slots = np.arange(d)[:, None]
        now = np.where((slots >= first) & (slots <= last), totals, -np.inf).argmax(0)
        late[own] = (parents >= now).sum(1)
        if len(children):
            late[sets] = others + (holds & (places[self._effects[sets]] < now))
        places += places >= now
        places[column] = now
