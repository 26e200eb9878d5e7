"""Groups of rows that can be resampled as if they were independent of each other."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .table import Codes, Floats, Table

# Runs of neighbouring rows must outlast the columns' memory, yet be enough to show a spread.
_MOST_RUNS, _LEAST_RUN = 50, 8


def units(table: Table) -> Codes:
    """A number from 0 for each row. Independent rows each have their own.

    Declared clusters come first, then runs of rows that persist, and then groups that repeat.
    The numbers follow an order that looks random, and that no sorting changes.
    """
    n_rows, dependence = len(table.values), table.dependence
    hashes = table.cell_hashes.sum(0)
    if table.clusters is not None:
        codes = table.clusters
    elif dependence.persistent.any():
        return np.arange(n_rows) * min(_MOST_RUNS, n_rows // _LEAST_RUN) // n_rows
    elif dependence.groupings:
        codes = _weightiest(table)
    else:
        return hashes.argsort(kind="stable").argsort()
    codes = pd.factorize(codes)[0]
    totals = np.zeros(codes.max() + 1, dtype=hashes.dtype)
    np.add.at(totals, codes, hashes)
    return totals.argsort(kind="stable").argsort()[codes]


def _weightiest(table: Table) -> Codes:
    """Groups that hold others whole allow for those too.

    Of groupings that cross, as schools and years of experience do, only one can be kept whole. It
    is the one that most inflates the variance of the columns' products.
    """
    widest: list[Codes] = []
    for codes in sorted(table.dependence.groupings, key=lambda own: len(np.unique(own))):
        if not any((pd.Series(own).groupby(codes).nunique() == 1).all() for own in widest):
            widest.append(codes)
    if len(widest) == 1:
        return widest[0]
    scores = table.ranked().values.T

    def inflation(codes: Codes) -> float:
        alone = replace(table.dependence, groupings=[codes])
        return float(np.triu(alone.inflation(scores, scores), 1).sum())

    return max(widest, key=inflation)


def variance_of_sum(values: Floats, table: Table) -> float:
    """Of a number for each row, from the spread of its sums over the `units`."""
    totals = np.bincount(units(table), values - values.mean())
    return len(totals) * float(totals.var(ddof=1))


def repeats(table: Table) -> Floats:
    """How many rows hold each cell's one measurement, shape (columns, rows).

    A column that is constant within groups of rows, as after a join, was measured once for each.
    """
    counts = np.ones(table.levels.shape)
    for codes in table.dependence.groupings:
        values = pd.DataFrame(table.values).groupby(codes)
        constant = ~(values.max() > values.min()).any().to_numpy()
        copies = values.transform("count").to_numpy().T
        counts[constant] = np.maximum(counts, copies)[constant]
    return counts
