"""Increasing maps from a column's values to the scales on which its mechanisms work."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..inputs.kinds import Kind
from ..inputs.table import Floats
from ..numerics.ranks import level_scores

# The three scales of a column, in the order in which tensors hold them.
MEASURED, NORMAL_SCORES, LOGS = range(3)

# Knots this far apart in normal scores follow the ranks to within a hundredth.
KNOT_SPACING = 0.08
# A value is an atom if it holds this share of the rows, as a floor or a detection limit does.
_ATOM_SHARE = 0.01
_MIN_ATOM_ROWS = 5


class Standardised(NamedTuple):
    """``(v - centre) / spread``, where v is the value, or its log if there is a `foot`.

    Below the foot, at most half the least value seen, the log continues along its tangent.
    """

    centre: float
    spread: float
    foot: float | None = None

    @classmethod
    def of(cls, values: Floats, *, log: bool = False) -> "Standardised":
        """For values that vary, and are positive if `log`."""
        foot = float(values.min()) / 2 if log else None
        values = np.log(values) if log else values
        size = float(np.abs(values).max()) or 1.0
        shrunk = values / size
        shrunk -= (mean := float(shrunk.sum()) / len(shrunk))
        return cls(size * mean, size * float(shrunk @ shrunk / len(shrunk)) ** 0.5 or 1.0, foot)

    def forward(self, values: Floats, side: str = "middle") -> Floats:
        """The map. It has no jumps, so `side` changes nothing."""
        if self.foot is not None:
            values = np.log(values.clip(min=self.foot)) + (values / self.foot - 1).clip(max=0)
        return (values - self.centre) / self.spread

    def inverse(self, scaled: Floats) -> Floats:
        """Back to the column's units."""
        values = scaled * self.spread + self.centre
        if self.foot is None:
            return values
        above = values - np.log(self.foot)
        return self.foot * (np.exp(above.clip(0, 700)) + above.clip(max=0))

    def log_slope(self, values: Floats) -> Floats:
        """Of `forward`."""
        if self.foot is None:
            return np.full(values.shape, -np.log(self.spread))
        return -np.log(values.clip(min=self.foot)) - np.log(self.spread)


class NormalScores(NamedTuple):
    """The normal scores of a column's ranks, as straight lines between some of its quantiles.

    The map jumps at an atom, whose value is two knots. Beyond the observed range it carries on with
    its mean slope over the last unit of scores.
    """

    knots: Floats
    scores: Floats

    @classmethod
    def of(cls, levels: Floats, counts: np.ndarray, kind: Kind) -> "NormalScores":
        """From the distinct values. An atom spans its rows' ranks, over its cell of any grid."""
        ends, atoms = counts.cumsum(), is_atom(counts, kind)
        n_rows = ends[-1]
        steps = np.round(level_scores(counts) / KNOT_SPACING)
        is_knot = np.append(True, steps[1:] > steps[:-1]) | atoms | (ends == n_rows)
        levels, counts, ends, atoms = (own[is_knot] for own in (levels, counts, ends, atoms))
        sides = atoms * np.array([[-0.5], [0.5]])
        ranks, cells = ends + (sides - 0.5) * counts, levels + sides * kind.step
        knots = np.maximum.accumulate(cells.T.ravel())
        scores = ndtri(ranks.T.ravel().clip(0.5, n_rows - 0.5) / n_rows)
        return cls.through(knots, scores)

    @classmethod
    def through(cls, knots: Floats, scores: Floats) -> "NormalScores":
        """Through some points in increasing order, with a knot added for each tail."""
        fresh = np.append(True, (knots[1:] > knots[:-1]) | (scores[1:] > scores[:-1]))
        knots, scores = knots[fresh], scores[fresh]
        rises = np.abs(knots[[0, -1]] - np.interp([scores[0] + 1, scores[-1] - 1], scores, knots))
        rises = np.where(rises > 0, rises, (knots[-1] - knots[0]) / (scores[-1] - scores[0]))
        # A tail must be long enough to show in the knots' last digits.
        rises = np.maximum(rises, 1e-9 * np.abs(knots[[0, -1]]))
        return cls(
            np.concatenate([knots[:1] - rises[0], knots, knots[-1:] + rises[1]]),
            np.concatenate([scores[:1] - 1, scores, scores[-1:] + 1]),
        )

    def forward(self, values: Floats, side: str = "middle") -> Floats:
        """The map. At a jump, `side` chooses its "left" end, its "right" one or its "middle"."""
        if side != "middle" or np.diff(self.knots).all():
            return _interpolate(values, self.knots, self.scores, side)
        left, right = (self.forward(values, end) for end in ("left", "right"))
        return np.where(right > left + 1e-9, ndtri((ndtr(left) + ndtr(right)) / 2), left)

    def inverse(self, scaled: Floats) -> Floats:
        """Back to the column's units."""
        return _interpolate(scaled, self.scores, self.knots, "left")

    def log_slope(self, values: Floats) -> Floats:
        """Of `forward`, away from its jumps."""
        with np.errstate(divide="ignore"):
            slopes = np.log(np.diff(self.scores)) - np.log(np.diff(self.knots))
        return slopes[_segment(values, self.knots, "right")]


Scale = Standardised | NormalScores


def is_atom(counts: np.ndarray, kind: Kind) -> np.ndarray:
    """For the number of rows at each distinct value, whether the value has a mass of its own."""
    least = max(_MIN_ATOM_ROWS, _ATOM_SHARE * counts.sum()) if kind.name == "continuous" else 0
    return counts >= least


def _segment(points: Floats, knots: Floats, side: str) -> np.ndarray:
    after = np.searchsorted(knots, points, "left" if side == "left" else "right")
    return after.clip(1, len(knots) - 1) - 1


def _interpolate(points: Floats, knots: Floats, heights: Floats, side: str) -> Floats:
    """Numpy's `interp` neither extrapolates nor allows jumps."""
    at = _segment(points, knots, side)
    return heights[at] + (points - knots[at]) / np.diff(knots)[at] * np.diff(heights)[at]
