"""The checked table that every search works on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from .kinds import Kind, kind_of

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Table:
    """Our own float64 copy of the user's data, shape (rows, columns), with unique names."""

    values: Floats
    names: tuple[str, ...]

    def select(self, columns: Sequence[int]) -> "Table":
        """The given columns, in the given order."""
        return Table(self.values[:, list(columns)], tuple(self.names[j] for j in columns))

    def fields(self) -> dict[str, Any]:
        """What the constructor needs, in plain types."""
        return {"values": self.values, "names": self.names}

    def standardised(self) -> Floats:
        """Columns with mean 0 and variance 1, computed without overflow. Constants become 0."""
        size = np.abs(self.values).max(axis=0)
        centred = self.values / np.where(size > 0, size, 1)
        centred -= centred.mean(axis=0)
        spread = centred.std(axis=0)
        return centred / np.where(spread > 0, spread, 1)

    def ranked(self) -> "Table":
        """The normal scores of mean ranks, which no increasing map of a column changes."""
        ranks = rankdata(self.values, axis=0, nan_policy="omit")
        return Table(ndtri((ranks - 0.5) / (~np.isnan(ranks)).sum(0)), self.names)

    def without_wild_values(self) -> "Table":
        """The table after `pull_in_wild_values`."""
        return Table(pull_in_wild_values(self.values), self.names)

    @cached_property
    def kinds(self) -> list[Kind]:
        """How each column is modelled."""
        return [kind_of(column[~np.isnan(column)]) for column in self.values.T]

    @cached_property
    def levels(self) -> NDArray[np.int64]:
        """Each value's position among its column's distinct values, shape (columns, rows)."""
        # numpy sorts gaps last and counts them as one level.
        levels = [np.unique(column, return_inverse=True)[1] for column in self.values.T]
        return np.array(levels, dtype=np.int64).reshape(self.values.T.shape)

    @cached_property
    def fingerprints(self) -> list[int]:
        """A hash of each column's ranks, which its name, units and position do not enter."""
        digests = (hashlib.sha256(column.astype("<i8").tobytes()) for column in self.levels)
        return [int.from_bytes(digest.digest()[:8]) for digest in digests]

    def varying_columns(self) -> list[int]:
        """The columns that are not constant, in an order set by their content.

        Working in this order is what makes answers independent of the user's column order.
        """
        varying = np.flatnonzero(self.levels.any(axis=1)).tolist()
        return sorted(varying, key=self.fingerprints.__getitem__)


def pull_in_wild_values(values: Floats) -> Floats:
    """Each column with its two extremes at most the others' range beyond the others."""
    low, high = np.sort(values, axis=0)[[1, -2]]
    reach = np.where(high > low, high - low, np.inf)
    return values.clip(low - reach, high + reach)
