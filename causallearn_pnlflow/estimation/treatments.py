"""A treatment as arms, whose chances can be learnt, and as a basis for the outcome's response."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from ..inputs.kinds import Kind, point_mass
from ..inputs.table import Codes, Floats
from .covariates import Covariates
from .learners import GcvRidge

# Numbered levels are separate arms if each has this many rows. Otherwise they share a curve.
_LEAST_ARM = 20
_MOST_ARMS, _ROWS_PER_ARM = 10, 50
_SPARE_KNOTS = 2
_LEAST_TAIL = 10  # rows beyond each outer knot


@dataclass(frozen=True, eq=False)
class Treatment:
    """Each level is an arm of its own. If there are `knots`, an arm is a range of doses."""

    values: Floats  # for each row
    grid: Floats  # the values at which learners predict
    edges: Floats  # between the arms
    knots: Floats | None = None  # of a natural cubic spline
    atom: float | None = None  # a dose so common, as 0 may be, that it can lie off the curve

    @classmethod
    def of(
        cls, values: Floats, kind: Kind, asked: Floats, covariates: Covariates, outcome: Floats
    ) -> "Treatment":
        """For a column without gaps, and the values whose effects are wanted.

        The covariates and the outcome only choose how many knots a curve has.
        """
        levels, counts = np.unique(values, return_counts=True)
        separate = counts.min() >= _LEAST_ARM and np.isin(asked, levels).all()
        if kind.categorical or (kind.name == "ordinal" and separate):
            return cls(values, levels, (levels[1:] + levels[:-1]) / 2)
        atom = point_mass(values, kind)
        others, extra = values[values != atom], [] if atom is None else [atom]
        n_arms = int(np.clip(len(others) // _ROWS_PER_ARM, 2, _MOST_ARMS))
        cuts = np.quantile(others, np.arange(1, n_arms) / n_arms, method="nearest")
        # The position of each arm's first level. An atom is an arm of its own.
        starts = np.r_[levels.searchsorted(np.r_[cuts, extra], "right"), levels.searchsorted(extra)]
        starts = np.unique(starts.clip(1, len(levels) - 1))
        edges = (levels[starts - 1] + levels[starts]) / 2

        def curve(n_knots: int) -> "Treatment":
            knots = _knots(others, n_knots)
            grid = np.unique(np.r_[knots, (knots[1:] + knots[:-1]) / 2, extra])
            return cls(values, grid, edges, knots, atom)

        def misfit(n_knots: int) -> float:
            unshrunk = 100 * curve(n_knots).basis(values)
            return GcvRidge(
                np.hstack([unshrunk, covariates.linear, covariates.curves]), outcome
            ).error

        # Undersmoothing: more knots than predict best keep the bias small beside the standard
        # error.
        return curve(min(range(2, round(2.5 * len(others) ** 0.2)), key=misfit) + _SPARE_KNOTS)

    @property
    def continuous(self) -> bool:
        """Whether its values share a curve."""
        return self.knots is not None

    @cached_property
    def arms(self) -> Codes:
        """Each row's."""
        return self.arm_of(self.values)

    def arm_of(self, values: Floats) -> Codes:
        """The arms' numbers, from 0."""
        return np.searchsorted(self.edges, values)

    def basis(self, values: Floats) -> Floats:
        """Shape (values, functions). Each row sums to 1."""
        if self.knots is None:
            return np.eye(len(self.grid))[self.arm_of(values)]
        unit = np.ptp(self.knots)
        spline = CubicSpline(self.knots / unit, np.eye(len(self.knots)), bc_type="natural")
        inside = values.clip(self.knots[0], self.knots[-1]) / unit
        curve = spline(inside) + spline(inside, 1) * (values / unit - inside)[:, None]
        if self.atom is None:
            return curve
        at_atom = (values == self.atom)[:, None]
        return np.hstack([curve * ~at_atom, at_atom])

    def contrasts(self, values: Floats) -> Floats:
        """The few centred functions of the treatment whose slopes may depend on covariates."""
        if self.knots is None:
            centred = self.basis(values) - np.bincount(self.arms) / len(self.arms)
            return centred[:, 1:] if len(self.grid) == 2 else centred
        return ((values - self.knots.mean()) * 2 / np.ptp(self.knots))[:, None]


def _knots(doses: Floats, count: int) -> Floats:
    """Up to so many, and at least two."""
    even, tail = np.linspace(0, 1, count), np.clip(_LEAST_TAIL / len(doses), 0.01, 0.1)
    # Equally spaced quantiles leave few knots in the tails, so they are moved towards the ends.
    shares = tail + (1 - 2 * tail) * (even + 1 - np.cos(np.pi * even)) / 3
    knots = np.unique(np.quantile(doses, shares, method="nearest"))
    return knots if len(knots) > 1 else np.array([doses.min(), doses.max()])
