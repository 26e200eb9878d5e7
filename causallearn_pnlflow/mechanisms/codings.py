"""How a column's values map to the scales of its mechanisms, and which values it can take."""

from typing import NamedTuple

import numpy as np

from ..inputs.kinds import Kind
from ..inputs.table import Floats
from .scales import NormalScores, Standardised, is_atom

# Classes with fewer rows, or beyond this many, share one indicator.
_MIN_CLASS_ROWS = 3
_MAX_CLASSES = 128


class NumericCoding(NamedTuple):
    """Of an ordinal or continuous column."""

    scales: tuple[Standardised, NormalScores, Standardised]
    step: float  # of the grid that values are rounded to, or 0
    origin: float  # a point of that grid
    bounds: tuple[float, float]  # finite where values pile up at an end

    @classmethod
    def of(cls, observed: Floats, kind: Kind) -> "NumericCoding":
        """A column that is not positive has its measured scale in the place of logs."""
        measured = Standardised.of(observed)
        logs = (
            Standardised.of(observed, log=True) if observed.min() > 0.75 * kind.step else measured
        )
        levels, counts = np.unique(observed, return_counts=True)
        piled = is_atom(counts, kind)[[0, -1]]
        low, high = np.where(piled, levels[[0, -1]], [-np.inf, np.inf]).tolist()
        scales = measured, NormalScores.of(levels, counts, kind), logs
        return cls(scales, kind.step, float(levels[counts.argmax()]), (low, high))

    @property
    def span(self) -> Floats:
        """A range that holds the values seen. The knots beyond it are the tails'."""
        return self.scales[1].knots[[1, -2]]

    @property
    def central_span(self) -> Floats:
        """The values at normal scores of -1.5 and 1.5, or the `span` if those are one value."""
        ends = self.scales[1].inverse(np.array([-1.5, 1.5]))
        return ends if ends[0] < ends[1] else self.span

    def causes(self, values: Floats) -> Floats:
        """The values on the three scales, shape (3, n)."""
        return np.array([scale.forward(values) for scale in self.scales])

    def nearest(self, values: Floats) -> Floats:
        """The values that the column would record."""
        if self.step:
            values = self.origin + np.round((values - self.origin) / self.step) * self.step
        return values.clip(*self.bounds)


class ClassCoding(NamedTuple):
    """Of a binary or nominal column."""

    values: Floats  # distinct, in increasing order
    classes: np.ndarray  # of each value: the commonest first, and rare ones merged last
    shares: Floats  # of the rows, for each value
    lines: Floats  # for each class, its number if the column is nominal, or else a standard score

    @classmethod
    def of(cls, observed: Floats, kind: Kind) -> "ClassCoding":
        """Equally common values go by their first row, so that relabelling changes nothing."""
        values, first, counts = np.unique(observed, return_index=True, return_counts=True)
        last = min(max(1, int((counts >= _MIN_CLASS_ROWS).sum())), _MAX_CLASSES - 1)
        classes, shares = (
            np.lexsort((first, -counts)).argsort().clip(max=last),
            counts / counts.sum(),
        )
        lines = np.arange(classes.max() + 1.0)
        if kind.name == "binary":
            lines = (lines - shares.min()) / np.sqrt(shares.prod())
        return cls(values, classes, shares, lines)

    @property
    def span(self) -> Floats:
        """The least and the greatest value seen."""
        return self.values[[0, -1]]

    def causes(self, values: Floats) -> Floats:
        """What stands in the place of the three scales, shape (3, n)."""
        return np.tile(self.lines[self.classes[self.places(values)]], (3, 1))

    def places(self, values: Floats) -> np.ndarray:
        """The positions of some of the column's values."""
        return np.searchsorted(self.values, values)


Coding = NumericCoding | ClassCoding


class EffectCodings(NamedTuple):
    """Of a column, and of the occurrence and the amount if it has a point mass."""

    whole: Coding
    parts: tuple[Coding, Coding] | None = None
    atom: float = 0.0
