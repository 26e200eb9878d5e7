"""Scored parent sets, and the best causal orders that they allow.

An order's score is the sum, over columns, of the best pooled set among the column's predecessors
(Teyssier and Koller 2005, "Ordering-based search"). Orders are held as each column's place, and
many are handled at once, each with its own scores if need be.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs.table import Floats
from ..interop.constraints import Mask
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.quick import padded_parents

Places = NDArray[np.int64]


class _Around(NamedTuple):
    """The sets whose scores depend on one column's place: its own, and then its children's."""

    n_own: int
    sets: Places
    parents: Places  # (most parents, sets), padded
    effects: Places  # of the children's sets
    children: Places  # the columns that may have it as a parent, but need not
    starts: Places  # of each child's sets without the column, and then of those with it
    earlier: Places  # the columns that must precede it
    later: Places


class Pool:
    """Each column needs a set that every order allows. `precedes` (d, d) constrains the orders."""

    def __init__(self, parent_sets: Sequence[ParentSet], precedes: Mask) -> None:
        self.parent_sets, self._precedes, d = sorted(parent_sets), precedes, len(precedes)
        self.effects = np.array([effect for effect, _ in self.parent_sets])
        self._starts = np.searchsorted(self.effects, np.arange(d + 1))
        # Column d pads the sets, and always comes first.
        self._parents = padded_parents(self.parent_sets, d)
        members = np.zeros((len(self.effects), d + 1), dtype=bool)
        members[np.arange(len(members))[:, None], self._parents] = True
        self.members = members[:, :d]

    def best_sets(self, places: Places, scores: Floats) -> Places:
        """For orders (r or 1, d) and scores (sets, r or 1), each column's best set (r, d)."""
        allowed = self._allowed(places, scores)
        return np.array([a + allowed[a:b].argmax(0) for a, b in pairwise(self._starts.tolist())]).T

    def totals(self, places: Places, scores: Floats) -> Floats:
        """The summed scores (r,) of the `best_sets`."""
        return np.maximum.reduceat(self._allowed(places, scores), self._starts[:-1]).sum(0)

    def annealed(
        self, places: Places, scores: Floats, temperatures: Floats, rng: np.random.Generator
    ) -> Places:
        """Move every column in turn, once for each row of temperatures (sweeps, r or 1).

        A column goes to each place with a chance proportional to exp(total / temperature), which
        is Gibbs sampling of orders. Hot sweeps move many columns at once out of a local optimum.
        """
        (n_orders, d), padded = places.shape, _padded(places)
        around = self._around(self._undominated(scores))
        scores = np.broadcast_to(scores, (len(scores), n_orders)).copy()
        for temperature in temperatures:
            # Draws would cost as much as the moves, so each move takes a window of one table.
            noise = temperature * rng.gumbel(size=(2 * d, n_orders))
            for step, column in enumerate(rng.permutation(d).tolist()):
                _move(column, around[column], padded, scores, noise[step : step + d])
        return padded[:d].T.astype(np.int64)

    def _allowed(self, places: Places, scores: Floats) -> Floats:
        """The scores, with -inf wherever a parent comes after its effect."""
        padded = _padded(places)
        last = padded.take(self._parents[:, 0], 0)
        for parents in self._parents.T[1:]:
            np.maximum(last, padded.take(parents, 0), out=last)
        return np.where(last < padded.take(self.effects, 0), scores, -np.inf)

    def _undominated(self, scores: Floats) -> Places:
        """All but the sets that their best subset always outscores, since no order needs those."""
        means, members, best = scores.mean(1), self.members.astype(np.float32), []
        for a, b in pairwise(self._starts.tolist()):
            is_subset = (1 - members[a:b]) @ members[a:b].T == 0
            best.append(a + np.where(is_subset, means[a:b], -np.inf).argmax(1))
        return np.flatnonzero((scores >= scores[np.concatenate(best)]).any(1))

    def _around(self, useful: Places) -> list[_Around]:
        """For each column, among some of the sets."""
        d, effects, members = len(self._precedes), self.effects[useful], self.members[useful]
        firsts, sizes = np.searchsorted(effects, np.arange(d)), self.members.sum(1)
        optional = np.logical_or.reduceat(members, firsts) > np.logical_and.reduceat(
            members, firsts
        )
        # A table with a line for each column and each set around it, in the order of `_Around`.
        columns, sets = np.nonzero((optional.T | np.eye(d, dtype=bool))[:, effects])
        runs = np.where(columns == effects[sets], -1, 2 * effects[sets] + members[sets, columns])
        by_run = np.lexsort([runs, columns])
        sets, runs, around = useful[sets[by_run]], runs[by_run], []
        is_start = np.diff(runs, prepend=-1) > 0
        for j, (a, b) in enumerate(pairwise(np.searchsorted(columns, np.arange(d + 1)).tolist())):
            own, n_own = sets[a:b], int(runs[a:b].searchsorted(0))
            starts, theirs = is_start[a + n_own : b].nonzero()[0], self.effects[own[n_own:]]
            parents = self._parents[own, : max(1, sizes[own].max())].T.copy()
            bounds = self._precedes[:, j].nonzero()[0], self._precedes[j].nonzero()[0]
            around.append(
                _Around(n_own, own, parents, theirs, theirs[starts[::2]], starts, *bounds)
            )
        return around


def _padded(places: Places) -> NDArray[np.int16]:
    """Orders (r, d) as places (d + 1, r), of which the last are the padding column's."""
    padded = np.full((places.shape[1] + 1, len(places)), -1, dtype=np.int16)
    padded[:-1] = places.T
    return padded


def _move(
    column: int, around: _Around, places: NDArray[np.int16], scores: Floats, noise: Floats
) -> None:
    """Move a column, in the padded `places`, to where the total plus `noise` (d, r) is best."""
    (d, n_orders), n_own = noise.shape, around.n_own
    # The column leaves its place, and for now it is late for none of its children.
    places -= places > places[column]
    places[column] = -1
    last, scores = places.take(around.parents, 0).max(0), scores.take(around.sets, 0)
    # A set of the column's own is allowed from the place after its last parent.
    after, best = np.arange(n_orders, 2 * n_orders), np.full(noise.shape, -np.inf)
    cells = last[:n_own] * np.int64(n_orders) + after
    np.maximum.at(best.ravel(), cells.ravel(), scores[:n_own].ravel())
    totals = np.maximum.accumulate(best) + noise
    if len(around.children):
        # Each child that the column passes loses its sets that hold the column.
        allowed = np.where(last[n_own:] < places.take(around.effects, 0), scores[n_own:], -np.inf)
        tops, losses = np.maximum.reduceat(allowed, around.starts), np.zeros(noise.shape)
        cells = places.take(around.children, 0) * np.int64(n_orders) + after
        losses.put(cells, np.maximum(tops[1::2] - tops[::2], 0))
        totals -= losses.cumsum(0)
    if len(around.earlier):
        totals[np.arange(d)[:, None] <= places[around.earlier].max(0)] = -np.inf
    if len(around.later):
        totals[np.arange(d)[:, None] > places[around.later].min(0)] = -np.inf
    now = totals.argmax(0).astype(np.int16)
    places += places >= now
    places[column] = now
