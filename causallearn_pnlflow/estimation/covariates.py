"""The columns that are adjusted for, as the matrices that learners take."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from ..inputs.table import Floats, Table, pull_in_wild_values

# Learners shrink a class towards the others, which leaves confounding behind if classes are small
# or many. Such a column gets fixed effects in the last regression instead.
_MOST_CLASSES, _LEAST_CLASS = 30, 20
_N_CURVES = 4


class Covariates(NamedTuple):
    """A row for each of a table's. The order of its columns, and their units, do not enter."""

    linear: Floats  # standardised numbers, and centred indicators of classes
    curves: Floats  # cosines of the numbers' ranks, the slower ones larger, and squares
    classes: sparse.csr_array  # indicators of the classes that get fixed effects
    names: list[str]  # of the columns of `linear`
    class_names: list[str]  # of the column that each of `classes` comes from

    @classmethod
    def of(cls, table: Table) -> "Covariates":
        """For a table without gaps. Constant columns are left out."""
        n_rows = len(table.values)
        linear: list[Floats] = [np.empty((n_rows, 0))]
        curves = linear.copy()
        classes, names, class_names = [sparse.csr_array((n_rows, 0))], [], []
        for j in table.varying_columns():
            name, kind, levels = table.names[j], table.kinds[j].name, table.levels[j]
            column, count = table.values[:, [j]], levels.max() + 1
            if kind != "nominal":
                linear.append(standardised(pull_in_wild_values(column)))
                names.append(name)
                waves = np.arange(1, min(_N_CURVES, count - 2) + 1)
                shares = (rankdata(column, axis=0) - 0.5) / n_rows
                curves.append(np.cos(np.pi * shares * waves) / np.sqrt(waves))
                if count > 2:  # Ranks hide how far out a row lies, which a square shows.
                    curves.append(standardised(linear[-1].clip(-4, 4) ** 2))
            elif count > min(_MOST_CLASSES, n_rows / _LEAST_CLASS):
                classes.append(sparse.csr_array((np.ones(n_rows), (np.arange(n_rows), levels))))
                class_names += [name] * count
            else:
                indicators = np.eye(count)[levels]
                linear.append(2 * (indicators - indicators.mean(0)))
                labels = table.types[j].decoded(column[indicators.argmax(0), 0])
                names += [f"{name} = {label}" for label in labels]
        stacked = sparse.csr_array(sparse.hstack(classes))
        return cls(np.hstack(linear), np.hstack(curves), stacked, names, class_names)


def standardised(values: Floats) -> Floats:
    """Columns with mean 0 and variance 1, computed without overflow. Constants become 0."""
    size = np.abs(values).max(0)
    scaled = values / np.where(size > 0, size, 1)
    spread = scaled.std(0)
    return (scaled - scaled.mean(0)) / np.where(spread > 1e-12, spread, np.inf)
