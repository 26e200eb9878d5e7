"""How far rows that depend on each other inflate the variance of a sum over them.

If two variables are unrelated, the variance of sum(a * b) is the sum, over all pairs of rows, of
a's covariance times b's. Pairs at each lag give Bartlett's (1935) formula, and pairs within a
group give Moulton's (1986). The number of rows over that inflation is the effective number.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..numerics.series import Floats, centred, lagged_sums

Codes = NDArray[np.int64]

# The width of the Bartlett window over lags, as a share of the rows. The window smooths the
# spectrum, so that an exact cycle is judged against the noise at neighbouring frequencies.
_REACH = 1 / 16


@dataclass(frozen=True, eq=False)
class Dependence:
    """The ways in which a table's rows depend on each other. It is false if there are none."""

    persistent: NDArray[np.bool_]  # for each column: it follows earlier rows, and not by sorting
    cyclic: NDArray[np.bool_]  # for each column: its values come round in a fixed order
    groupings: list[Codes]  # each numbers the rows, and those that share a number go together
    positions: Codes  # of the rows in the whole table, so that lags survive dropping some
    reach: float = math.inf  # the lag by which a taper has fallen to zero

    def __bool__(self) -> bool:
        return bool(self.groupings) or bool(self.persistent.any())

    def select(self, columns: Sequence[int]) -> "Dependence":
        """Among some columns. Lags count only if one of these persists."""
        own = list(columns)
        return replace(self, persistent=self.persistent[own], cyclic=self.cyclic[own])

    def between(self, x: int, y: int, given: Sequence[int] = ()) -> "Dependence":
        """The dependence that matters to a test of two columns given others.

        If one of them is an exact cycle, such as the month or a design's settings, a column with
        the same period is taken to be its effect. Summing over all lags would write that off as
        autocorrelation, so the long lags are tapered away.
        """
        among = self.select([x, y, *given])
        if not among.cyclic[:2].any():
            return among
        return replace(among, reach=_REACH * (np.ptp(self.positions) + 1))

    def on(self, rows: NDArray[np.bool_] | Codes) -> "Dependence":
        """Among some rows, in any order."""
        groupings = [pd.factorize(codes[rows])[0] for codes in self.groupings]
        groupings = [codes for codes in groupings if codes.max(initial=-1) + 1 < len(codes)]
        return replace(self, groupings=groupings, positions=self.positions[rows])

    def inflation(self, a: Floats, b: Floats) -> Floats:
        """For variables (m, n) and (k, n) with NaN at gaps: factors (m, k), each at least 1.

        Each is the variance of sum(a * b), if the two are unrelated, over what it would be with
        independent rows. Lags and groupings may describe the same pairs, so the largest counts.
        """
        if not self:
            return np.ones((len(a), len(b)))
        normalised = _unit_length(a), _unit_length(b)
        excesses = [_within_groups(codes, *normalised) for codes in self.groupings]
        if self.persistent.any():
            excesses.append(_across_lags(self.positions, self.reach, *normalised))
        # Missing values were set to zero, which shrinks each variable's autocovariance by its own
        # share of gaps. The overlap corrects for gaps that both have, which were counted twice.
        seen_a, seen_b = (1.0 - np.isnan(own) for own in (a, b))
        overlap = seen_a @ seen_b.T / np.outer(seen_a.sum(1), seen_b.sum(1)).clip(min=1)
        return 1 + np.max(excesses, 0).clip(min=0) * overlap * a.shape[1] ** 2


def group_sums(codes: Codes, values: Floats) -> Floats:
    """The sums of variables (m, n) within each group: (m, groups)."""
    members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    return (members @ values.T).T


def _unit_length(values: Floats) -> Floats:
    values = centred(values)
    return values / np.linalg.norm(values, axis=1, keepdims=True).clip(min=1e-100)


def _within_groups(codes: Codes, a: Floats, b: Floats) -> Floats:
    """The sum, over pairs of rows in one group, of a's mean product times b's."""
    sizes = np.bincount(codes)
    of_a, of_b = ((group_sums(codes, v) ** 2).sum(1) - (v**2).sum(1) for v in (a, b))
    # A negative intraclass correlation comes from chance or from fitted group means, so it is cut.
    return np.outer(of_a.clip(min=0), of_b.clip(min=0)) / max(1.0, sizes @ (sizes - 1.0))


def _across_lags(positions: Codes, reach: float, a: Floats, b: Floats) -> Floats:
    """Bartlett's sum, over lags, of a's autocovariance times b's.

    All lags enter, so seasons and interleaved panels count. Where the true autocorrelations are
    zero, their estimates have independent signs in a and b, and cancel.
    """
    stacked = np.vstack([np.ones(len(positions)), a, b])
    sums = lagged_sums(group_sums(positions - positions.min(), stacked))[:, 1:]
    pairs, of_a, of_b = np.split(sums, [1, 1 + len(a)])
    taper = (1 - np.arange(1, 1 + sums.shape[1]) / reach).clip(min=0)
    return 2 * (of_a * taper / pairs.clip(min=1)) @ of_b.T
