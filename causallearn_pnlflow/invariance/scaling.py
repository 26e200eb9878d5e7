"""Columns in units that a network can train on."""

from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats, pull_in_wild_values

# A column that varies by less than this share of its size varies by rounding alone.
_ROUNDING = 1e-14


class Scaler(NamedTuple):
    """Standardises columns without overflow. Constants become 0."""

    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, values: Floats, max_range: float = np.inf) -> "Scaler":
        """For values of shape (n, d), none of whose columns will span more than `max_range`."""
        size = np.abs(values).max(axis=0).clip(min=1e-300)
        shrunk = values / size
        span = np.ptp(shrunk, axis=0)
        spread = size * np.maximum(shrunk.std(axis=0), span / max_range)
        return cls(size * shrunk.mean(axis=0), np.where(span > _ROUNDING, spread, np.inf))

    @property
    def varies(self) -> np.ndarray:
        """For each column, whether it is more than a constant."""
        return np.isfinite(self.spread)

    def apply(self, values: Floats) -> Floats:
        """Into standard units."""
        return (values - self.centre) / self.spread

    def invert(self, values: Floats) -> Floats:
        """Back into the columns' own units."""
        return values * np.nan_to_num(self.spread, posinf=0) + self.centre


def tamed(values: Floats) -> Floats:
    """Training columns (n, d) with a wild extreme pulled in."""
    return pull_in_wild_values(values) if len(values) > 3 else values
