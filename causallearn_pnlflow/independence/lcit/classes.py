"""A nominal column's classes, numbered and grouped in ways that their labels do not affect."""

import math

import numpy as np
from torch import Tensor

from ...inputs.table import Codes
from ...numerics.sums import group_sums

# A regression's time grows with the square of its units, and this many take a tenth of a second.
MAX_CLASSES = 300
# Two nominal columns are compared in every pair of groups, and each pair needs some rows.
_MAX_GROUPS = 12


def by_frequency(codes: Codes) -> Codes:
    """Number the classes from the commonest. `ties.renumbered` orders equally common ones."""
    numbers = np.argsort(-np.bincount(codes + 1)[1:], kind="stable").argsort()
    return np.append(numbers, -1)[codes]


def indicators(classes: Tensor) -> Tensor:
    """Whether each row is in each class that occurs: (n,) -> (classes, n)."""
    return classes == classes.unique()[:, None]


def grouped(classes: Tensor) -> Tensor:
    """Each row's group. The classes, commonest first, each join the smallest group so far."""
    counts = classes.bincount()
    # Two groups of this size expect to share a row. Smaller ones would add only degrees of freedom.
    enough = len(classes) ** 0.5
    n_groups = math.ceil((counts / enough).clamp(max=1).sum())
    sizes, group_of_class = [0] * min(max(n_groups, 2), _MAX_GROUPS), []
    for count in counts.tolist():
        group_of_class.append(sizes.index(min(sizes)))
        sizes[group_of_class[-1]] += count
    return classes.new_tensor(group_of_class)[classes]


def agreement(classes: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """How alike centred values (k, n) are within each class that occurs, and half its variance.

    Only products of different rows count, so unequal spreads do not pass for agreement.
    """
    counts = classes.bincount()
    present = counts > 0

    def over_pairs(rows: Tensor) -> Tensor:
        totals = group_sums(rows, classes, len(counts))
        own = group_sums(rows.square().sum(0), classes, len(counts))
        return (totals.square().sum(0) - own)[present]

    sizes, squares = counts[present], (values[:, None] * values).flatten(0, 1)
    return over_pairs(values) / sizes, over_pairs(squares).clamp(min=0) / sizes.square()
