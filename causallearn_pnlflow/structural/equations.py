"""Fit one column's equation, on all the rows or on several subsets of them."""

from collections.abc import Sequence

from torch import Tensor

from ..mechanisms.columns import Column
from ..mechanisms.fitting import fit_all, in_block_order
from ..mechanisms.stack import ParentSet
from ..numerics.shared import Shared
from .system import Equation


def fit_equations(
    columns: Shared[Column],
    places: Sequence[int],
    parent_sets: Sequence[ParentSet],
    weights: Sequence[Tensor],
) -> list[Equation]:
    """One for each set and its weights on the rows. `places` are the columns' in the model."""
    fits = fit_all(columns, parent_sets, weights)
    return [
        Equation(
            [places[i] for i in in_block_order(own, columns)],
            fit.parameters,
            int(used.count_nonzero()),
            fit.signal_to_noise(float(used.sum())),
        )
        for own, fit, used in zip(parent_sets, fits, weights, strict=True)
    ]
