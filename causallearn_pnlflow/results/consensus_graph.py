"""The edges that most resamples agree on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .graph import ResultGraph


class ConsensusGraph(ResultGraph):
    """A graph without directed cycles. Built by `EdgeStability.consensus`.

    Attributes
    ----------
    frequencies : ndarray of shape (d, d)
        ``[i, j]`` is the share of resamples with the kept edge from column i to j, and else NaN.
    """

    _evidence_fields = ("frequency",)

    def __init__(self, names: Sequence[str], frequencies: ArrayLike) -> None:
        self.frequencies = np.array(frequencies, dtype=float)
        super().__init__(names, ~np.isnan(self.frequencies))

    def _arguments(self) -> dict[str, Any]:
        return {"names": self._names, "frequencies": self.frequencies}

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        return (self._entry(self.frequencies, source, target),)
