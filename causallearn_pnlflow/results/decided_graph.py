"""A graph that keeps only the arrows that the data decide."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.table import Floats
from .graph import ResultGraph


def directions_of(probabilities: Floats) -> Floats:
    """Each edge's probability over that of either direction, or one half if neither has any."""
    either = probabilities + probabilities.T
    return np.divide(probabilities, either, np.full_like(either, 0.5), where=either > 0)


class DecidedGraph(ResultGraph):
    """A DAG's edges, undirected where the arrow is in doubt. See `OrderedGraph.decided`.

    Attributes
    ----------
    probabilities : ndarray of shape (d, d)
        As in the DAG.
    level : float
        The probability that an arrow had to reach.
    """

    _evidence_fields = ("probability", "direction")

    def __init__(
        self, names: Sequence[str], dag: ArrayLike, probabilities: ArrayLike, level: float
    ) -> None:
        self._dag, self.level = np.array(dag, dtype=bool), level
        self.probabilities = np.array(probabilities, dtype=float)
        self._directions = directions_of(self.probabilities)
        super().__init__(names, self._dag | (self._dag & (self.probabilities < level)).T)

    def _arguments(self) -> dict[str, Any]:
        fields = {"probabilities": self.probabilities, "level": self.level}
        return {"names": self._names, "dag": self._dag.astype(int)} | fields

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        return tuple(self._entry(m, source, target) for m in (self.probabilities, self._directions))
