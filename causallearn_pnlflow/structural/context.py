"""The group, the trend and the seasons: parents of a series' columns that are no nodes.

A search makes its context from the whole table's ranks. A model must make it for other histories
and for steps to come, so here each is a fixed function of a row's time or of its group's past.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inputs.table import Codes, Floats
from ..search.series.periods import N_HARMONICS
from .calendars import Calendar


class Context(NamedTuple):
    """How to make those parents' values, for the data or for any other rows."""

    time: str | None = None  # the column of the stamps
    groups: str | None = None  # the column of the groups' labels
    calendar: Calendar | None = None
    last: float = 0.0  # the position of the data's last step
    labels: Sequence[Hashable] = ()  # of a few groups, which are classes
    # Among many groups, a level is the mean so far of a variable: the variable, the steps by which
    # the mean is delayed, and its mean over all groups.
    levels: Sequence[tuple[int, int, float]] = ()
    trend: bool = False
    # Each season's period, and whether its steps are classes. Otherwise it is a sum of waves.
    seasons: Sequence[tuple[float, bool]] = ()

    @property
    def timed(self) -> bool:
        """Whether any mechanism depends on the time."""
        return self.trend or bool(self.seasons)

    def drawn(self, n_rows: int, rng: np.random.Generator) -> Floats:
        """Random positions within the data's time."""
        return np.floor(rng.random(n_rows) * (self.last + 1))

    def of_time(self, positions: Floats, lag: int = 0) -> Floats:
        """The trend and the seasons some steps before each position, shape (variables, n)."""
        steps = positions - lag
        # Half a step keeps the trend from passing for a count of the rows.
        parts = [np.empty((0, len(steps))), *[steps + 0.5] * self.trend]
        for period, as_classes in self.seasons:
            parts.append(steps % period if as_classes else _waves(steps, period))
        return np.vstack(parts)

    def of_levels(self, series: Codes, latest: Floats) -> Floats:
        """From the latest values (n, levels) of rows that are in time order, shape (levels, n)."""
        means = np.empty((len(self.levels), len(series)))
        for k, (_, delay, centre) in enumerate(self.levels):
            own = pd.Series(latest[:, k] - centre).groupby(series)
            # A group's first value stands in for the steps before it.
            early = own.cumcount() < delay
            delayed = own.shift(delay).mask(early, own.transform("first"))
            sums, counts = (
                v.groupby(series).cumsum() for v in (delayed.fillna(0), delayed.notna())
            )
            means[k] = sums / counts.clip(lower=1)
        return means


def _waves(steps: Floats, period: float) -> Floats:
    """Cosines and sines (k, n), up to the Nyquist frequency."""
    orders = np.arange(1, min(N_HARMONICS, period // 2) + 1)
    angles = 2 * np.pi * np.outer(orders, steps % period / period)
    return np.r_[np.cos(angles), np.sin(angles[2 * orders < period])].round(9)
