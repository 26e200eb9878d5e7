"""A test of two sets of columns, from tests of single columns.

If two sets are independent given z, so is any function of one from any function of the other, also
given further columns of either set. Every test here therefore has a true null whenever the sets do.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..inputs.column_types import ColumnType
from ..inputs.table import Codes, Table
from .gaps import OnCompleteRows
from .query import Query, Tester

Columns = tuple[int, ...]

_ROWS_PER_CELL = 20


def sets_p_value(
    table: Table,
    xs: Columns,
    ys: Columns,
    given: Columns,
    test: Callable[[Query], float],
    build: Callable[[Table], Tester],
) -> float:
    """`test` answers for the table's own columns, and `build` makes a tester for added ones."""
    varying = table.varying_columns()
    # Going by content makes the answer the same for any order of the columns.
    sides = [tuple(j for j in varying if j in own) for own in (xs, ys)]
    if not all(sides):
        return 1.0
    xs, ys = sorted(sides, key=lambda own: varying.index(own[0]))
    alone = [Query(x, y, given) for x, y in product(xs, ys)]
    if len(alone) == 1:
        return test(alone[0])
    # A small difference between two similar columns shows only once the other is held fixed.
    beside = {
        Query(x, y, tuple(sorted({*given, *held} - {x, y})))
        for x, y, _ in alone
        for held in (xs, ys, xs + ys)
    }
    families = [
        [test(query) for query in alone],
        [test(query) for query in sorted(beside - set(alone))],
        _cells_p_values(table, xs, ys, given, build),
    ]
    return _simes([_simes(family) for family in families])


def _simes(p_values: Sequence[float]) -> float:
    """One p-value for all the nulls together, from tests that may be positively dependent."""
    return min(len(p_values) * p / rank for rank, p in enumerate(sorted(p_values), 1))


def _cells_p_values(
    table: Table, xs: Columns, ys: Columns, given: Columns, build: Callable[[Table], Tester]
) -> list[float]:
    """Test each set's cells as the classes of one column, which finds interactions of any order."""
    columns = [*xs, *ys, *given]
    table = table.select(columns).on(table.complete_rows(columns))
    places = range(len(columns))
    first, second = places[: len(xs)], places[len(xs) : len(xs) + len(ys)]
    held = tuple(places[len(xs) + len(ys) :])
    queries, wholes = [], []
    for own, other in ((first, second), (second, first)):
        if len(own) > 1:
            wholes.append(len(table.names))
            queries += [Query(wholes[-1], j, held) for j in other]
            table = _with_cells(table, own)
    if len(wholes) == 2:
        queries.append(Query(wholes[0], wholes[1], held))
    return OnCompleteRows(table, build)(queries)


def _with_cells(table: Table, columns: Sequence[int]) -> Table:
    """With a nominal column that crosses the classes, or else the quantiles, of some columns."""
    n_bins = max(2, int((len(table.values) / _ROWS_PER_CELL) ** (1 / len(columns))))
    bins = np.column_stack([_bins(table, j, n_bins) for j in columns])
    cells = pd.factorize(np.unique(bins, axis=0, return_inverse=True)[1].ravel())[0]
    extended = replace(
        table,
        values=np.column_stack([table.values, cells]),
        names=(*table.names, "cells"),
        types=(*table.types, ColumnType()),
    ).with_nominal([len(table.names)])
    # Judged afresh, the rows of a cell would pass for a cluster, since they are alike by design.
    own = table.dependence
    persistent = np.append(own.persistent, own.persistent[columns].any())
    return extended._with(replace(own, persistent=persistent, cyclic=np.append(own.cyclic, False)))


def _bins(table: Table, column: int, n_bins: int) -> Codes:
    levels: Codes = table.levels[column]
    if table.kinds[column].categorical or levels.max() < n_bins:
        return levels
    return ((rankdata(levels) - 0.5) * n_bins / len(levels)).astype(np.int64)
