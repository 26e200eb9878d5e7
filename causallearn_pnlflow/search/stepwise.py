"""A column's best parents among some candidates, by a quick score."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats
from ..interop.constraints import Constraints
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.quick import Ridge, quick_scores

# Fits cost the square of the parents, and few mechanisms show more than this.
MAX_PARENTS = 30
# A column that would lower the quick score by less than this might raise the full one.
_NEAR_MISS = -2.0
_FAIR_PART = 0.2
# Scored at once. This bounds the memory that a wide table takes.
_MAX_TOGGLES = 2**20


class Choice(NamedTuple):
    """Parents to start from, and the columns that may be parents, as the bits of an integer."""

    start: ParentSet
    allowed: int


class _Scored(NamedTuple):
    score: float
    toggles: tuple[int, ...]  # columns whose adding or dropping nearly gains, the best first
    n_gaining: int  # how many of those do gain


class Stepwise:
    """Adds or drops one parent at a time while the best of some regressions' scores rises.

    Each edge i --> j pays ``edge_costs[i, j]`` nats.
    """

    def __init__(
        self, ridges: Sequence[Ridge], constraints: Constraints, edge_costs: Floats | None = None
    ) -> None:
        self._ridges = ridges
        self._costs = np.zeros(constraints.required.shape) if edge_costs is None else edge_costs.T
        self._required = [constraints.required_parents(j) for j in range(len(constraints.required))]
        self._fixed = (constraints.forbidden | constraints.required).T | np.eye(
            len(self._required), dtype=bool
        )
        self._scored: dict[ParentSet, _Scored] = {}
        self._reached: dict[Choice, ParentSet] = {}

    def __call__(self, parent_sets: Sequence[ParentSet]) -> list[float]:
        """The quick score of each."""
        self._score(parent_sets)
        return [self._scored[parent_set].score for parent_set in parent_sets]

    def __getitem__(self, scored: ParentSet) -> float:
        return self._scored[scored].score

    def contenders(self, parent_set: ParentSet) -> list[int]:
        """The other columns that would raise a scored set's score or nearly so, the best first."""
        return [j for j in self._scored[parent_set].toggles if j not in parent_set.parents]

    def near_misses(self, parent_sets: Sequence[ParentSet]) -> Iterator[list[int]]:
        """For each, the others whose quick evidence pays a fair part of their price, best first."""
        scored = zip(parent_sets, *quick_scores(self._ridges, parent_sets), strict=True)
        for (effect, parents), score, toggled in scored:
            shares = (toggled - score) / self._costs[effect]
            shares[self._fixed[effect]] = shares[list(parents)] = 0
            yield np.argsort(-shares)[: (shares > _FAIR_PART).sum()].tolist()

    def best(self, choices: Iterable[Choice]) -> dict[Choice, ParentSet]:
        """Where each choice leads. All climb at once, so that their scores come in batches."""
        choices = list(dict.fromkeys(choices))
        climbing = {c: self._within(*c) for c in choices if c not in self._reached}
        while climbing:
            self._score(list(climbing.values()))
            waiting: dict[Choice, ParentSet] = {}
            for choice, current in climbing.items():
                while current in self._scored and (better := self._step(current, choice.allowed)):
                    current = better
                (self._reached if current in self._scored else waiting)[choice] = current
            climbing = waiting
        return {choice: self._reached[choice] for choice in choices}

    def _within(self, start: ParentSet, allowed: int) -> ParentSet:
        kept = (j for j in start.parents if allowed >> j & 1)
        return ParentSet(start.effect, tuple(sorted({*kept, *self._required[start.effect]})))

    def _step(self, current: ParentSet, allowed: int) -> ParentSet | None:
        score, toggles, n_gaining = self._scored[current]
        for j in toggles[:n_gaining]:
            if j in current.parents or (allowed >> j & 1 and len(current.parents) < MAX_PARENTS):
                better = current.toggled(j)
                # Rounding could otherwise let two sets each look better than the other.
                if better not in self._scored or self._scored[better].score > score:
                    return better
        return None

    def _score(self, parent_sets: Sequence[ParentSet]) -> None:
        fresh = sorted({own for own in parent_sets if own not in self._scored})
        size = _MAX_TOGGLES // len(self._required)
        for start in range(0, len(fresh), size):
            self._score_batch(fresh[start : start + size])

    def _score_batch(self, fresh: Sequence[ParentSet]) -> None:
        scores, toggled = quick_scores(self._ridges, fresh)
        effects, members = [effect for effect, _ in fresh], np.zeros(toggled.shape, dtype=bool)
        rows = [row for row, (_, parents) in enumerate(fresh) for _ in parents]
        members[rows, [j for _, parents in fresh for j in parents]] = True
        costs = self._costs[effects]
        changes = toggled - scores[:, None] + np.where(members, costs, -costs)
        changes[self._fixed[effects]] = -np.inf
        scores = scores - (costs * members).sum(1)
        n_near, n_gaining = ((changes > least).sum(1).tolist() for least in (_NEAR_MISS, 1e-3))
        ranked = np.argsort(-changes, axis=1, kind="stable")[:, : max(n_near)].tolist()
        for own, score, columns, near, gaining in zip(
            fresh, scores.tolist(), ranked, n_near, n_gaining, strict=True
        ):
            self._scored[own] = _Scored(score, tuple(columns[:near]), gaining)
