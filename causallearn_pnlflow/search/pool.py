"""Scored parent sets, and the best causal orders that they allow.

An order's score is the sum, over columns, of the best pooled set among the column's predecessors
(Teyssier and Koller 2005, "Ordering-based search"). Orders are held as each column's place, and
many are handled at once, each with its own scores if need be.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs.table import Floats
from ..interop.constraints import Mask
from ..mechanisms.stack import ParentSet

Places = NDArray[np.int64]


class _Around(NamedTuple):
    """The sets whose scores depend on one column's place."""

    own: slice
    parents: Places  # of its own sets, padded
    children: Places  # the columns that may have it as a parent, but need not
    sets: Places  # each child's sets without the column, and then those with it
    starts: Places  # where each of those runs starts
    holders: Places  # all sets with the column
    holder_effects: Places
    earlier: Places  # the columns that must precede it
    later: Places


class Pool:
    """Each column needs a set that every order allows. `precedes` (d, d) constrains the orders."""

    def __init__(self, parent_sets: Sequence[ParentSet], precedes: Mask) -> None:
        self.parent_sets, self._precedes, d = sorted(parent_sets), precedes, len(precedes)
        self._effects = np.array([effect for effect, _ in self.parent_sets])
        self._starts = np.searchsorted(self._effects, np.arange(d + 1))
        self._sizes = np.array([len(parents) for _, parents in self.parent_sets])
        size = max(1, int(self._sizes.max()))
        # Column d pads the sets, and always comes first.
        self._parents = np.array([p + (d,) * (size - len(p)) for _, p in self.parent_sets])
        members = np.zeros((len(self._effects), d + 1), dtype=bool)
        np.put_along_axis(members, self._parents, True, 1)
        self.members = members[:, :d]

    def best_sets(self, places: Places, scores: Floats) -> tuple[Places, Floats]:
        """For orders (r, d) and scores (sets, r or 1), each column's set (r, d), and the totals."""
        allowed = np.where(self._late_parents(_padded(places)) == 0, scores, -np.inf)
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
        (n_orders, d), places = places.shape, _padded(places)
        late = self._late_parents(places)
        scores = np.broadcast_to(scores, late.shape).copy()
        around = [self._around(column) for column in range(d)]
        for temperature in temperatures:
            for column in rng.permutation(d).tolist():
                noise = temperature * rng.gumbel(size=(d, n_orders))
                _move(column, around[column], places, late, scores, noise)
        return places[:d].T

    def _late_parents(self, places: Places) -> NDArray[np.int8]:
        """For padded places, how many of each set's parents come after its effect: (sets, r)."""
        small = places.astype(np.int16)
        own, late = small[self._effects], np.zeros((len(self._effects), small.shape[1]), np.int8)
        for parents in self._parents.T:
            late += small[parents] > own
        return late

    def _around(self, column: int) -> _Around:
        own, holds = slice(*self._starts[column : column + 2]), self.members[:, column]
        n_holding = np.bincount(self._effects[holds], minlength=len(self._precedes))
        is_child = (n_holding > 0) & (n_holding < np.diff(self._starts))
        sets = np.flatnonzero(is_child[self._effects])
        runs = 2 * self._effects[sets] + holds[sets]
        by_run = runs.argsort(kind="stable")
        return _Around(
            own,
            self._parents[own, : max(1, self._sizes[own].max())].T,
            np.flatnonzero(is_child),
            sets[by_run],
            np.unique(runs[by_run], return_index=True)[1],
            np.flatnonzero(holds),
            self._effects[holds],
            np.flatnonzero(self._precedes[:, column]),
            np.flatnonzero(self._precedes[column]),
        )


def _padded(places: Places) -> Places:
    """Orders (r, d) as places (d + 1, r), of which the last are the padding column's."""
    padded = np.full((places.shape[1] + 1, len(places)), -1)
    padded[:-1] = places.T
    return padded


def _move(
    column: int,
    around: _Around,
    places: Places,
    late: NDArray[np.int8],
    scores: Floats,
    totals: Floats,
) -> None:
    """Change the padded `places` and `late` in place. `totals` (d, r) starts as their noise."""
    (d, n_orders), was = totals.shape, places[column]
    orders = np.arange(n_orders)
    # The column leaves its place, and for now it is late for none of its children.
    places -= places > was
    child_places = places.take(around.holder_effects, 0)
    others = late.take(around.holders, 0) - (child_places < was)
    late[around.holders] = others
    # A set of the column's own is allowed from the place after its last parent.
    parents, best = places.take(around.parents, 0), np.full(totals.size, -np.inf)
    cells = (parents.max(0) + 1) * n_orders + orders
    np.maximum.at(best, cells.ravel(), scores[around.own].ravel())
    totals += np.maximum.accumulate(best.reshape(totals.shape))
    if len(around.children):
        # Each child that the column passes loses its sets that hold the column.
        allowed = np.where(late.take(around.sets, 0), -1e300, scores.take(around.sets, 0))
        tops, losses = np.maximum.reduceat(allowed, around.starts), np.zeros(totals.shape)
        lost = np.maximum(tops[1::2] - tops[::2], 0)
        losses[places.take(around.children, 0) + 1, orders] = np.minimum(lost, 1e9)
        totals -= losses.cumsum(0)
    if len(around.earlier):
        totals[np.arange(d)[:, None] <= places[around.earlier].max(0)] = -np.inf
    if len(around.later):
        totals[np.arange(d)[:, None] > places[around.later].min(0)] = -np.inf
    now = totals.argmax(0)
    late[around.own] = (parents >= now).sum(0, dtype=np.int8)
    late[around.holders] = others + (child_places < now)
    places += places >= now
    places[column] = now
