"""The checked table that every search works on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array
from scipy.special import ndtri
from scipy.stats import rankdata

from ..numerics.ranks import level_scores
from .column_types import ColumnType
from .dependence import Dependence
from .kinds import Kind, kind_of
from .persistence import cycles, persistent_columns
from .repeats import repeated_groups

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]

# Fewer rows than this cannot teach a mechanism, or keep a test at its level.
MIN_ROWS = 30


@dataclass(frozen=True, eq=False)
class Table:
    """Our own float64 copy of the user's data, shape (rows, columns), with NaN at gaps."""

    values: Floats
    names: tuple[str, ...]
    types: tuple[ColumnType, ...] = ()  # plain numbers, if none are given
    clusters: Codes | None = None  # a number for each row; those that share one may be dependent
    environments: Codes | None = None  # likewise; the differences between them are modelled

    def __post_init__(self) -> None:
        types = tuple(ColumnType(*own) for own in self.types or [()] * len(self.names))
        object.__setattr__(self, "types", types)

    def select(self, columns: Sequence[int]) -> "Table":
        """The given columns, in the given order."""
        names, types = (tuple(field[j] for j in columns) for field in (self.names, self.types))
        table = replace(self, values=self.values[:, list(columns)], names=names, types=types)  # type: ignore[arg-type]
        # Each of these costs a sort of every column, so what is known is passed on.
        known = {name: vars(self)[name] for name in vars(self).keys() & {"kinds", "fingerprints"}}
        table.__dict__.update({name: [own[j] for j in columns] for name, own in known.items()})
        if "levels" in vars(self):
            table.__dict__["levels"] = self.levels[list(columns)]
        return table._with(self.dependence.select(columns))

    def extended(self, values: np.ndarray, name: str) -> "Table":
        """With more columns (n, k) of plain numbers, which share one name."""
        added = Table(values, (name,) * values.shape[1])
        joined = np.column_stack([self.values, values])
        names, types = self.names + added.names, self.types + added.types
        table = replace(self, values=joined, names=names, types=types)
        own = self.dependence
        persistent, cyclic = np.pad([own.persistent, own.cyclic], ((0, 0), (0, values.shape[1])))
        if persistent.any():
            # The rows may turn out to be sorted by one of the new columns.
            persistent &= table.dependence.persistent
        return table._with(replace(own, persistent=persistent, cyclic=cyclic))

    def on(self, rows: NDArray[np.bool_] | NDArray[np.int64]) -> "Table":
        """The given rows."""
        clusters = None if self.clusters is None else pd.factorize(self.clusters[rows])[0]
        kept = None if self.environments is None else self.environments[rows]
        table = replace(self, values=self.values[rows], clusters=clusters, environments=kept)
        return table._with(self.dependence.on(rows))

    def with_nominal(self, columns: Sequence[int]) -> "Table":
        """With the numbers of some columns declared to be unordered categories."""
        if not len(columns):
            return self
        types = list(self.types)
        for j in columns:
            seen = np.unique(self.values[self.observed[:, j], j]).tolist()
            types[j] = types[j]._replace(
                categories=types[j].categories or types[j].labels or seen, ordered=False
            )
        return replace(self, types=tuple(types))

    def complete_rows(self, columns: Sequence[int]) -> NDArray[np.bool_]:
        """Whether each row has a value in all of some columns."""
        return np.logical_and.reduce(self.observed[:, list(columns)], 1)

    def fields(self) -> dict[str, Any]:
        """What the constructor needs, in plain types."""
        types = tuple(map(tuple, self.types))
        return {
            "values": self.values,
            "names": self.names,
            "types": types,
            "clusters": self.clusters,
        }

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
        scores = ndtri((ranks - 0.5) / self.observed.sum(0))
        return replace(self, values=scores)._with(self.dependence)

    def without_wild_values(self) -> "Table":
        """The table after `pull_in_wild_values`."""
        return replace(self, values=pull_in_wild_values(self.values))._with(self.dependence)

    def within_environments(self, values: Floats) -> Floats:
        """Variables (m, n) less their mean in each environment, which is no persistence."""
        if self.environments is None:
            return values
        return (
            values
            - pd.DataFrame(values.T).groupby(self.environments).transform("mean").T.to_numpy()
        )

    def _with(self, dependence: Dependence) -> "Table":
        """A part of a table keeps what the whole showed, since any column may reveal a join."""
        self.__dict__["dependence"] = dependence
        return self

    @cached_property
    def dependence(self) -> Dependence:
        """The declared clusters, and the persistence and repeats that the values show."""
        declared, positions = [self.clusters], np.arange(len(self.values))
        groupings = [codes for codes in declared if codes is not None]
        none = np.zeros(len(self.names), bool)
        if len(self.values) < MIN_ROWS or not self.names:
            return Dependence(none, none, groupings, positions)
        scores = np.array([_normal_scores(own) for own in self.levels])
        groupings += repeated_groups(scores, self.levels, self.kinds)
        persistent = persistent_columns(scores, self.values.T, self.levels, groupings)
        if self.environments is not None and persistent.any():
            within = self.within_environments(scores)
            persistent &= persistent_columns(within, self.values.T, self.levels, groupings)
        cyclic = np.array([cycles(own) for own in self.levels]) if persistent.any() else none
        return Dependence(persistent, cyclic, groupings, positions)

    @cached_property
    def observed(self) -> NDArray[np.bool_]:
        """False at gaps, shape (rows, columns)."""
        return ~np.isnan(self.values)

    @cached_property
    def has_gaps(self) -> list[bool]:
        """For each column."""
        return [not column.all() for column in self.observed.T]

    @cached_property
    def kinds(self) -> list[Kind]:
        """How each column is modelled."""
        return [
            kind_of(column[observed], unordered=own.unordered, ordered=own.ordered)
            for column, observed, own in zip(
                self.values.T, self.observed.T, self.types, strict=True
            )
        ]

    @cached_property
    def levels(self) -> NDArray[np.int64]:
        """Each value's position among its column's distinct values, shape (columns, rows)."""
        # Gaps are -1. Classes go by their first row, so that their labels change nothing.
        levels = [
            pd.factorize(column)[0]
            if own.unordered
            else np.where(np.isnan(column), -1, np.unique(column, return_inverse=True)[1])
            for column, own in zip(self.values.T, self.types, strict=True)
        ]
        return np.array(levels, dtype=np.int64).reshape(self.values.T.shape)

    @cached_property
    def fingerprints(self) -> list[int]:
        """A hash of each column's ranks, which its name, units and position do not enter."""
        digests = (hashlib.sha256(column.astype("<i8").tobytes()) for column in self.levels)
        return [int.from_bytes(digest.digest()[:8]) for digest in digests]

    @cached_property
    def cell_hashes(self) -> NDArray[np.uint64]:
        """A hash of each cell's rank and of its row's other ranks, shape (columns, rows).

        Units, labels and the order of rows or columns do not enter it. Equal rows share theirs.
        """
        cells = np.empty(self.levels.shape, dtype=np.uint64)
        for hashes, levels, own in zip(cells, self.levels + 1, self.types, strict=True):
            counts = np.bincount(levels)
            marks = counts[levels] if own.unordered else levels
            hashes[:] = hash_array(hash_array(marks) + hash_array(counts).sum())
        return hash_array((cells + cells.sum(0)).ravel()).reshape(cells.shape)

    def varying_columns(self) -> list[int]:
        """The columns that are neither constant nor nearly empty, in an order set by their content.

        Working in this order is what makes answers independent of the user's column order.
        """
        filled = self.observed.sum(0) >= min(MIN_ROWS, len(self.values))
        varying = np.flatnonzero((self.levels > 0).any(axis=1) & filled).tolist()
        return sorted(varying, key=self.fingerprints.__getitem__)


def _normal_scores(levels: Codes) -> Floats:
    return np.append(level_scores(np.bincount(levels + 1)[1:]), np.nan)[levels]


def pull_in_wild_values(values: Floats) -> Floats:
    """Each column with its two extremes at most the others' range beyond the others."""
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(0)
    low, high = ordered[1], ordered[counts - 2, np.arange(len(counts))]
    reach = np.where(high > low, high - low, np.inf)
    return np.where(high > low, values.clip(low - reach, high + reach), values)
