"""Sampling units: groups of rows that can be resampled as if independent of each other."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .table import Codes, Floats, Table

# Blocks of consecutive rows must be longer than the autocorrelation lasts, yet numerous enough to
# estimate a variance from.
_MOST_RUNS, _LEAST_RUN = 50, 8


def sampling_units(table: Table) -> Codes:
    """Each row's sampling unit, numbered from 0. An independent row is a unit by itself.

    The units are the declared clusters if there are any, or else blocks of autocorrelated rows, or
    else groups of repeated rows. Blocks are numbered in time order. Other units are numbered by a
    hash of their values, so that sorting the table changes nothing.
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
    """The one grouping to resample by. Of nested groupings, it is the coarsest.

    Of crossed groupings, such as schools and years of experience, only one can be kept whole. It is
    the one that most inflates the variance of the columns' products.
    """
    widest: list[Codes] = []
    for codes in sorted(table.dependence.groupings, key=lambda own: len(np.unique(own))):
        if not any((pd.Series(own).groupby(codes).nunique() == 1).all() for own in widest):
            widest.append(codes)
    if len(widest) == 1:
        return widest[0]
    normal_scores = table.ranked().values.T

    def inflation(codes: Codes) -> float:
        alone = replace(table.dependence, groupings=[codes])
        return float(np.triu(alone.inflation(normal_scores, normal_scores), 1).sum())

    return max(widest, key=inflation)


def variance_of_sum(values: Floats, table: Table) -> float:
    """The cluster-robust variance of the sum of one value for each row."""
    totals = np.bincount(sampling_units(table), values - values.mean())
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
