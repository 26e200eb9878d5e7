"""One fitted noise law as a distribution on the whole line."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel

from .noise_law import noise_grid

Floats = NDArray[np.float64]

# The log density falls at least this fast beyond the grid, so that the tails have finite mass.
_MIN_DECAY = 1.0
# Over a narrower range the density is flat, and a difference of two tails would lose its digits.
_NARROW = 1e-8


class NoiseDistribution:
    """A log density that is straight between the noise law's points, and beyond them.

    Each piece is an exponential, so masses and quantiles have closed forms, and logs keep them
    accurate far into either tail.
    """

    def __init__(self, log_density: Floats) -> None:
        self._points = noise_grid().numpy()
        self._lower, self._upper = (
            _Tail(self._points, d) for d in (log_density, log_density[::-1])
        )
        self._log_total = np.logaddexp(self._lower.log_below[-1], self._upper.log_below[0])

    def log_density(self, noise: Floats) -> Floats:
        """At any noise."""
        return self._lower.log_density(noise) - self._log_total

    def log_below(self, noise: Floats) -> Floats:
        """The log of the distribution function."""
        return (self._lower.log_mass(noise) - self._log_total).clip(max=0)

    def log_above(self, noise: Floats) -> Floats:
        """The log of the survival function."""
        return (self._upper.log_mass(-noise) - self._log_total).clip(max=0)

    def log_mass(self, lower: Floats, upper: Floats) -> Floats:
        """Between two ends."""
        near, far, _ = self._nearer_tail(lower, upper)
        with np.errstate(divide="ignore", invalid="ignore"):
            mass = near + np.log(-np.expm1((far - near).clip(max=0)))
            width = upper - lower
            return np.where(width < _NARROW, self.log_density(lower) + np.log(width), mass)

    def quantile(self, shares: Floats) -> Floats:
        """The inverse of the distribution function."""
        shares = shares.clip(1e-16, 1 - 1e-16)
        lower = self._lower.inverse(np.log(shares) + self._log_total)
        return np.where(
            shares < 0.5, lower, -self._upper.inverse(np.log1p(-shares) + self._log_total)
        )

    def at_tails(self, log_below: Floats, log_above: Floats) -> Floats:
        """The noise that has these log masses on its two sides. The smaller one decides."""
        low, level = log_below < log_above, np.minimum(log_below, log_above) + self._log_total
        return np.where(low, self._lower.inverse(level), -self._upper.inverse(level))

    def within(self, lower: Floats, upper: Floats, shares: Floats) -> Floats:
        """Quantiles of the noise, given that it lies between two ends."""
        near, far, low = self._nearer_tail(lower, upper)
        shares = shares.clip(1e-6, 1 - 1e-6)
        level = np.logaddexp(near + np.log(shares), far + np.log1p(-shares)) + self._log_total
        return np.where(low, self._lower.inverse(level), -self._upper.inverse(level)).clip(
            lower, upper
        )

    def _nearer_tail(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats, np.ndarray]:
        """The log masses beyond each end, the larger first, and whether the tail is the lower."""
        below, above = self.log_below(upper), self.log_above(lower)
        low = below < above
        far = np.where(low, self.log_below(lower), self.log_above(upper))
        return np.minimum(below, above), far, low


class _Tail:
    """The unnormalised mass below any noise. The grid is symmetric, so a mirror gives the rest."""

    def __init__(self, points: Floats, heights: Floats) -> None:
        self._points, self._heights = points, heights
        slopes = np.diff(heights) / np.diff(points)
        # Piece k ends at point k, and is measured from the point before it if there is one.
        self._slopes = np.r_[max(slopes[0], _MIN_DECAY), slopes, min(slopes[-1], -_MIN_DECAY)]
        pieces = heights[:-1] + np.log(np.diff(points) * exprel(np.diff(heights)))
        self.log_below = np.logaddexp.accumulate(
            np.r_[heights[0] - np.log(self._slopes[0]), pieces]
        )

    def log_density(self, noise: Floats) -> Floats:
        piece, start = self._piece(self._points, noise)
        return self._heights[start] + self._slopes[piece] * (noise - self._points[start])

    def log_mass(self, noise: Floats) -> Floats:
        noise = noise.clip(-1e300, 1e6)
        piece, start = self._piece(self._points, noise)
        run, slope = noise - self._points[start], self._slopes[piece]
        with np.errstate(divide="ignore", invalid="ignore"):
            inside = self._heights[start] + np.log(run * exprel(slope * run))
            total = np.logaddexp(self.log_below[start], inside)
        return np.where(piece == 0, self.log_below[0] + slope * run, total)

    def inverse(self, log_mass: Floats) -> Floats:
        piece, start = self._piece(self.log_below, log_mass)
        slope, excess = self._slopes[piece], log_mass - self.log_below[start]
        flat_run = np.expm1(excess) * np.exp(self.log_below[start] - self._heights[start])
        with np.errstate(divide="ignore", invalid="ignore"):
            run = np.where(
                slope == 0, flat_run, np.log1p((slope * flat_run).clip(min=-1 + 1e-16)) / slope
            )
            return self._points[start] + np.where(piece == 0, excess / slope, run)

    @staticmethod
    def _piece(ends: Floats, values: Floats) -> tuple[np.ndarray, np.ndarray]:
        piece = np.searchsorted(ends, values)
        return piece, (piece - 1).clip(min=0)
