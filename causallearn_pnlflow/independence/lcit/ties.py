"""Ties, settled by what the rows hold and never by where they stand.

A table is often sorted by one of the tested columns. A tie broken by position would then carry that
column into a regression that should see only the conditioning set.

Equal numbers share a rank. Equally common classes, and rows that must be dealt into parts, need an
order, and take it from a hash of the rows, which acts as a random draw. The hash comes from colour
refinement: values and rows are hashed from each other in turn, until no more can be told apart.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from pandas.util import hash_array
from torch import Tensor

from ...numerics.ranks import sorting_order
from .columns import Column, LcitColumn

Hashes = NDArray[np.uint64]

# Fits and residuals are in units of the noise. Rounding moves them by less than this share of that
# unit plus their spread, even where the regression is ill-conditioned.
_ROUNDING = 1e-7
# Each class that is singled out costs a few passes over the rows.
_MAX_SINGLED_OUT = 100


def mid_ranks(values: Tensor) -> Tensor:
    """Ranks of values (n,), scaled into (0, 1). Values equal up to rounding share their mean."""
    ordered = values.index_select(0, order := sorting_order(values))
    rises = ordered.diff() > _ROUNDING * (1 + float(values.std()))
    if rises.all():
        ranks = torch.arange(0.5, len(values), dtype=values.dtype, device=values.device)
    else:
        runs = torch.cat([rises.new_zeros(1), rises]).cumsum(0)
        counts = runs.bincount().to(values)
        ranks = (counts.cumsum(0) - counts / 2).index_select(0, runs)
    return ordered.scatter_(0, order, ranks).div_(len(values))


def has_tied_classes(column: LcitColumn, row_hashes: Hashes | None = None) -> bool:
    """Whether two classes of a nominal column are equally common, and alike in any hashes."""
    if not column.nominal:
        return False
    classes = column.levels.cpu().numpy()
    marks = np.bincount(classes) if row_hashes is None else _totals(classes, row_hashes)
    return len(np.unique(marks)) < len(marks)


def renumbered(column: Column, row_hashes: Hashes) -> Column:
    """The column with its equally common classes in the order of their rows' hashes."""
    if not column.nominal:
        return column
    classes = column.levels.cpu().numpy()
    _, first_rows, counts = np.unique(classes, return_index=True, return_counts=True)
    numbers = np.lexsort((_totals(classes, row_hashes), -counts)).argsort()
    # Every view depends on the class's number alone, so any row with that number supplies it.
    return column.on(torch.as_tensor(first_rows[numbers[classes]], device=column.levels.device))


def hash_rows(columns: Sequence[LcitColumn], *, break_symmetry: bool = False) -> Hashes:
    """A hash (n,) of each row, which units, labels and the order of rows or columns do not enter.

    Classes that the columns cannot tell apart get the same hashes, unless `break_symmetry` is set.
    Such classes are interchangeable, outside rare designs such as Latin squares, so it does not
    matter which is singled out.
    """
    levels = [column.levels.cpu().numpy() for column in columns]
    unordered = [j for j, column in enumerate(columns) if column.nominal or column.n_levels == 2]
    # A class is known by its size, and an ordered value by its rank.
    colours = [
        hash_array(np.bincount(own) if j in unordered else -1 - np.arange(own.max() + 1))
        for j, own in enumerate(levels)
    ]
    colours = _refined(levels, colours)
    if break_symmetry:
        unordered.sort(key=lambda j: (len(colours[j]), colours[j].sum()))
        for j in unordered:
            # Once the other columns are settled, the last one's ties can all be broken at once.
            for _ in range(0 if j == unordered[-1] else _MAX_SINGLED_OUT):
                if not len(repeated := np.flatnonzero(_earlier_copies(colours[j]))):
                    break
                colours[j][repeated[colours[j][repeated].argmin()]] ^= np.uint64(1)
                colours = _refined(levels, colours)
            colours[j] = hash_array(colours[j] + _earlier_copies(colours[j]))
            colours = _refined(levels, colours)
    return _row_hashes(levels, colours)


def _refined(levels: Sequence[np.ndarray], colours: list[Hashes]) -> list[Hashes]:
    """Hash each value with its rows and its column, until that tells no more values apart."""
    n_distinct = 0
    while n_distinct < (n_distinct := len(np.unique(np.concatenate(colours)))):
        rows = _row_hashes(levels, colours)
        colours = [
            hash_array(c + _totals(own, rows)) for own, c in zip(levels, colours, strict=True)
        ]
        colours = [hash_array(own + own.sum()) for own in colours]
    return colours


def _row_hashes(levels: Sequence[np.ndarray], colours: Sequence[Hashes]) -> Hashes:
    return hash_array(np.sum([c[own] for own, c in zip(levels, colours, strict=True)], axis=0))


def _totals(levels: np.ndarray, row_hashes: Hashes) -> Hashes:
    """Sums wrap around exactly, so the order of the terms changes nothing."""
    totals = np.zeros(levels.max() + 1, np.uint64)
    np.add.at(totals, levels, row_hashes)
    return totals


def _earlier_copies(values: Hashes) -> Hashes:
    order = values.argsort(kind="stable")
    places = np.arange(len(values)) - values[order].searchsorted(values[order])
    return places[order.argsort()].astype(np.uint64)
