"""The further fits of a model, from which its intervals come."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import NamedTuple

from .system import System
from .unrolled import Dynamics, Unrolled


class Refits(NamedTuple):
    """Fits to halves of the rows show the sampling error, and fits to all of them the graph's."""

    halves: Sequence[System]  # each with a graph drawn from the edges' probabilities
    wholes: Sequence[System]  # the same graphs on all the rows
    # Graphs that differ from the model's own in one way too unlikely to be drawn, and its chance.
    rare: Sequence[tuple[System, float]]
    # The degrees of freedom of the halves' spread. None in a model from release 668cb28, which has
    # only halves, in pairs.
    freedom: int | None


class Fits:
    """A system, and its refits. Those wait until they are needed, and hold the data until then."""

    def __init__(
        self, system: System, refit: Callable[[], Refits], dynamics: Dynamics | None
    ) -> None:
        self.system, self.dynamics = system, dynamics
        self.whole = self.unrolled(system)
        self._refit, self._refitting = refit, Lock()

    def refits(self) -> Refits:
        """Made once, however many threads ask."""
        with self._refitting:
            refits = self._refit()
            self._refit = lambda: refits
        return refits

    def unrolled(self, system: System) -> System:
        """What interventions act on, which for a time series has the earlier steps too."""
        return Unrolled(system, self.dynamics) if self.dynamics else system
