"""An interval that holds both the sampling error and the doubt about the graph."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from ..inputs.table import Floats

_N_BISECTIONS = 50


class Answers(NamedTuple):
    """What some graphs say, each with Student's t about it. Both have shape (graphs, values)."""

    means: Floats
    errors: Floats

    def above(self, limit: Floats, freedom: int) -> Floats:
        """Each graph's chance that the truth exceeds a limit."""
        with np.errstate(divide="ignore", invalid="ignore"):
            chances = stdtr(freedom, (self.means - limit) / self.errors)
        return np.where(self.errors > 0, chances, self.means > limit)

    def mirrored(self) -> "Answers":
        """With the signs changed, so that lower limits become upper ones."""
        return Answers(-self.means, self.errors)


def interval(
    own: Answers, drawn: Answers, rare: Answers, chances: Floats, freedom: int, level: float
) -> tuple[Floats, Floats]:
    """The central interval of the mixture over graphs, widened to hold the model's `own`.

    The `drawn` graphs weigh alike. Each `rare` one replaces the model's own by its chance.
    """
    tail = (1 - level) / 2
    mirrored = own.mirrored(), drawn.mirrored(), rare.mirrored()
    return (
        0.0 - _upper_limit(*mirrored, chances, freedom, tail),
        _upper_limit(own, drawn, rare, chances, freedom, tail),
    )


def _upper_limit(
    own: Answers, drawn: Answers, rare: Answers, chances: Floats, freedom: int, tail: float
) -> Floats:
    factor = -stdtrit(freedom, tail)
    limits = np.vstack([part.means + factor * part.errors for part in (own, drawn, rare)])
    low, high = limits[0], limits.max(0)

    def too_low(limit: Floats) -> np.ndarray:
        added = (rare.above(limit, freedom) - own.above(limit, freedom)).clip(min=0)
        return np.asarray(drawn.above(limit, freedom).mean(0) + chances @ added > tail)

    high = np.where(too_low(low), high, low)
    for _ in range(_N_BISECTIONS):
        short = too_low(middle := (low + high) / 2)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    # A graph without a path says exactly 0, and a limit may be just that.
    return np.where((low <= 0) & (high >= 0), 0, high)
