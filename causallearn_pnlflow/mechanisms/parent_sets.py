"""A column with its parents, and a graph as one such set for each column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class ParentSet(NamedTuple):
    """A column and its presumed parents, as positions; the parents are sorted."""

    effect: int
    parents: tuple[int, ...]

    def toggled(self, column: int) -> "ParentSet":
        """With the column added, or dropped if it is a parent."""
        return ParentSet(self.effect, tuple(sorted({*self.parents} ^ {column})))


def adjacency(graph: Sequence[ParentSet]) -> np.ndarray:
    """The arrows (d, d) of a graph that has a parent set for each column."""
    arrows = np.zeros((len(graph), len(graph)), dtype=bool)
    for effect, parents in graph:
        arrows[parents, effect] = True
    return arrows


def parent_sets_of(arrows: np.ndarray) -> list[ParentSet]:
    """The inverse of `adjacency`."""
    return [ParentSet(j, tuple(np.flatnonzero(own).tolist())) for j, own in enumerate(arrows.T)]
