"""An interval that holds both the sampling error and the doubt about the graph."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from ..inputs.table import Floats

_N_BISECTIONS = 40
# Candidate shares of the error rate for the lower tail. Uncertainty about the graph is mostly
# one-sided, so the shortest interval seldom has equal tails.
_SHARES_BELOW = (0.5, 0.25, 0.75, 0.1, 0.9, 0.02, 0.98)


class Answers(NamedTuple):
    """Each graph's estimates and standard errors, for Student's t. Shapes are (graphs, values)."""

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
    """The shortest interval of the mixture over graphs, widened to hold the model's `own`.

    The `drawn` graphs have equal weights. Each `rare` graph takes its probability, in `chances`,
    from the model's own graph.
    """
    misses, mirrored = 1 - level, (own.mirrored(), drawn.mirrored(), rare.mirrored())
    lows, highs = [], []
    for share in _SHARES_BELOW:
        lows.append(0.0 - _upper_limit(*mirrored, chances, freedom, misses * share, level))
        highs.append(_upper_limit(own, drawn, rare, chances, freedom, misses * (1 - share), level))
    best = np.subtract(highs, lows).argmin(0)
    return np.choose(best, lows), np.choose(best, highs)


def _upper_limit(
    own: Answers,
    drawn: Answers,
    rare: Answers,
    chances: Floats,
    freedom: int,
    tail: float,
    level: float,
) -> Floats:
    """The mixture's quantile with `tail` above it, or the model's `own` upper limit if higher."""
    factor = -stdtrit(freedom, tail)
    low = (own.means + stdtrit(freedom, (1 + level) / 2) * own.errors)[0]
    high = np.vstack([low, *(part.means + factor * part.errors for part in (drawn, rare))]).max(0)

    def too_low(limit: Floats) -> np.ndarray:
        added = (rare.above(limit, freedom) - own.above(limit, freedom)).clip(min=0)
        return np.asarray(drawn.above(limit, freedom).mean(0) + chances @ added > tail)

    high = np.where(too_low(low), high, low)
    for _ in range(_N_BISECTIONS):
        short = too_low(middle := (low + high) / 2)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    # A graph without a path says exactly 0, and a limit may be just that.
    return np.where((low <= 0) & (high >= 0), 0, high)
