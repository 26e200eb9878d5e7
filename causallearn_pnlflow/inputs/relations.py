"""Columns that a formula ties together, such as a total and its parts."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr, solve_triangular

from .table import MIN_ROWS, Floats, Table, pull_in_wild_values

# The error, relative to a formula's terms, of numbers that were saved with six digits.
_TOLERANCE = 2e-5


def exact_relation(table: Table) -> list[str]:
    """The first group of columns in which one is a sum, or a product of powers, of the others."""
    values, tame = table.values, pull_in_wild_values(table.values)
    numeric = np.array([kind.name != "nominal" for kind in table.kinds], dtype=bool)
    # A gap equals nothing, so these rows are also complete.
    usable_cells = values == tame
    positive = numeric & ~(values <= 0).any(0)
    for usable, scale in ((numeric, np.asarray), (positive, np.log)):
        group = np.flatnonzero(usable)
        # The second pass checks a group on all the rows that are complete in it.
        for _ in range(2):
            rows = usable_cells[:, group].all(1)
            if len(group) and rows.sum() >= MIN_ROWS / 2:
                group = group[next(_sums(scale(values.T[group].compress(rows, 1))), [])]
            else:
                group = group[:0]
        if len(group):
            return [table.names[j] for j in group]
    return []


def _sums(columns: Floats) -> Iterator[list[int]]:
    """Regress each column (d, n) on the earlier ones, and yield the groups with no residual."""
    n_rows = columns.shape[1]
    # Among more columns than this, some relation would hold by chance.
    varying = np.flatnonzero((columns != columns[:, :1]).any(1))[: n_rows // 2]
    scaled = columns[varying] / np.abs(columns[varying]).max(1, keepdims=True)
    scaled -= np.partition(scaled, n_rows // 2)[:, n_rows // 2, None]
    terms = np.vstack([np.ones(n_rows), scaled / np.abs(scaled).mean(1, keepdims=True)]).T
    triangle = qr(terms, mode="raw")[1]
    for j in np.flatnonzero(np.abs(triangle.diagonal()) < _TOLERANCE * n_rows**0.5):
        weights = np.r_[solve_triangular(triangle[:j, :j], triangle[:j, j]), -1]
        sizes = np.abs(terms[:, : j + 1]) @ np.abs(weights)
        # With long tails, a few rows dominate a regression. The formula must hold in the rest too.
        if np.mean(np.abs(terms[:, : j + 1] @ weights) <= 10 * _TOLERANCE * sizes + 1e-12) > 0.9:
            yield varying[:j][np.abs(weights[1:]) > 100 * _TOLERANCE].tolist()
