"""A column's kind: the one place that decides what is discrete, tied or rounded."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Ratings, grades and small counts have fewer values than this, and measurements have more.
_MAX_ORDINAL_LEVELS = 20
# Ties are frequent from this chance that two rows tie, which rounding to a tenth of a standard
# deviation just reaches. Rarer ties can be spread at random without hiding any dependence.
_TIE_CHANCE = 0.03
# Where more rows than this share one value, no density in the column's units describes it.
_NO_DENSITY = 0.3
# A rarer value than this has too few rows to learn when it occurs.
_LEAST_POINT_MASS = 0.03


class Kind(NamedTuple):
    """How a column is modelled."""

    name: Literal["binary", "nominal", "ordinal", "continuous"]
    tie_chance: float  # that two different rows have the same value
    largest_tie: float  # the share of rows that have the commonest value
    step: float  # of the grid that tied values lie on, such as 1 for counts, or 0 for none

    @property
    def categorical(self) -> bool:
        """Whether the values are classes, whose order says nothing."""
        return self.name in ("binary", "nominal")

    @property
    def tied(self) -> bool:
        """Whether ties are too frequent to treat the column as having a density."""
        return self.name != "continuous" or self.tie_chance > _TIE_CHANCE

    @property
    def has_units(self) -> bool:
        """Whether a density in the measured values, rounded to the step, can describe it."""
        if self.categorical or self.largest_tie > _NO_DENSITY:
            return False
        return self.step > 0 or not self.tied


def kind_of(values: NDArray[np.float64], *, unordered: bool = False, ordered: bool = False) -> Kind:
    """The kind of a column's observed values. The flags say what its dtype declares."""
    levels, counts = np.unique(values, return_counts=True)
    n_rows = max(2, len(values))
    tie_chance = float(counts @ (counts - 1.0)) / (n_rows * (n_rows - 1))
    ties = tie_chance, float(counts.max(initial=0)) / n_rows, _step(levels) if tie_chance else 0.0
    if len(levels) <= 2:
        return Kind("binary", *ties)
    if unordered:
        return Kind("nominal", *ties)
    few = len(levels) <= _MAX_ORDINAL_LEVELS and tie_chance > _TIE_CHANCE
    return Kind("ordinal" if ordered or few else "continuous", *ties)


def point_mass(values: NDArray[np.float64], kind: Kind) -> float | None:
    """A value of a continuous column that is far commoner than any other, as zero may be."""
    if kind.name != "continuous" or kind.largest_tie < _LEAST_POINT_MASS:
        return None
    levels, counts = np.unique(values, return_counts=True)
    second, first = np.sort(counts)[-2:]
    return float(levels[counts.argmax()]) if first >= 4 * second else None


def _step(levels: NDArray[np.float64]) -> float:
    """The smallest gap between values, if nearly all gaps are multiples of it."""
    gaps = np.diff(levels)
    if not len(gaps):
        return 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        multiples = gaps / gaps.min()
        # Single precision moves a value by up to a hundredth of a fine step.
        on_grid = np.abs(multiples - multiples.round()) < 0.02
    return float(gaps[multiples < 1.5].mean()) if on_grid.mean() > 0.9 else 0.0
