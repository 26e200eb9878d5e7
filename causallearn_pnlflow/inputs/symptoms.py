"""Signs that a table's rows or values are not what a search assumes."""

import numpy as np
import pandas as pd

from .table import Floats, Table

# Weaker persistence in two columns inflates a test's variance by under a tenth.
_LEAST_PERSISTENCE = 0.2


def persistence(values: Floats) -> Floats:
    """Each column's correlation between neighbouring rows, or 0 where chance or sorting gives it.

    In an autoregression with coefficient phi, rows two apart differ 1 + phi times as much, in mean
    square, as neighbours do. In a sorted table the other columns drift, but their noise stays
    independent, so both differences are the same.
    """
    ranks = pd.DataFrame(values).rank().to_numpy()
    steps, strides = (ranks[lag:] - ranks[:-lag] for lag in (1, 2))
    near, far = (np.nansum(d**2, 0) / np.isfinite(d).sum(0).clip(min=1) for d in (steps, strides))
    phi = np.divide(far, near, np.ones_like(far), where=near > 0) - 1
    rises, falls = (steps > 0).sum(0), (steps < 0).sum(0)
    # A column that the rows are sorted by, alone or within groups, nearly always steps one way.
    is_key = np.abs(rises - falls) > 0.6 * (rises + falls)
    # The estimate rests on the steps that are not zero, and its variance is 2 over their number.
    chance = 4.5 * np.sqrt(2 / (rises + falls).clip(min=1))
    return np.where(~is_key & (phi > np.maximum(_LEAST_PERSISTENCE, chance)), phi.clip(max=0.99), 0)


def time_series(table: Table) -> list[str]:
    """The columns that persist from row to row, and have no lagged copy to account for that."""
    columns = np.flatnonzero(persistence(table.values))
    first = table.values[:200, columns]
    copies = (first[1:, :, None] == first[:-1, None]).mean(0) > 0.7
    np.fill_diagonal(copies, False)
    return [table.names[j] for j in columns[~(copies | copies.T).any(0)]]


def n_repeated_rows(table: Table) -> int:
    """How many rows repeat another, or 0 if few do or the columns' own ties explain it."""
    varying = table.varying_columns()
    if sum(table.kinds[j].tie_chance > 0 for j in varying) < 2:
        return 0
    levels = table.levels[varying].T
    counts = pd.util.hash_pandas_object(pd.DataFrame(levels), index=False)
    counts = counts[(levels >= 0).sum(1) > 1].value_counts().to_numpy()
    n_rows, n_repeated = counts.sum(), int((counts - 1).sum())
    # Two columns correlated at 0.99 tie together about 7 times as often as independent ones.
    by_chance = 20 * np.prod(sorted(table.kinds[j].tie_chance for j in varying)[:2])
    too_many = counts @ (counts - 1.0) > by_chance * n_rows * (n_rows - 1.0)
    return n_repeated if too_many and n_repeated > 0.02 * n_rows else 0
