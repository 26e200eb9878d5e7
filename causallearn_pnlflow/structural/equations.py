"""Fit one column's equation, on all the rows or on several subsets of them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..inputs.table import Floats, pull_in_wild_values
from ..mechanisms.columns import Column
from ..mechanisms.fitted import fitted_mechanism
from ..mechanisms.fitting import fit_all, fit_batch, in_block_order
from ..mechanisms.mean_matching import mean_matched
from ..mechanisms.parameters import Fit, Parameters
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.regimes import with_regimes
from ..mechanisms.scales import LOGS
from ..numerics.shared import Shared
from ..numerics.threads import one_blas_thread
from .system import Equation
from .variables import Variable


@one_blas_thread()
@torch.inference_mode()
def fit_equations(
    columns: Shared[Column],
    places: Sequence[int],
    parent_sets: Sequence[ParentSet],
    weights: Sequence[Tensor],
    variable: Variable,
    values: Floats,
    wholes: Sequence[Parameters | None],
) -> list[Equation]:
    """For a variable and its values, one for each parent set and its weights on the rows.

    `places` are the columns' in the model. The family that a search would choose may give way to
    two regimes, and the winner's mean is then matched to the rows'. Where the weights pick some
    of the rows, `wholes` has the set's fit to all of them.
    """
    effect, values = columns[parent_sets[0].effect], values.copy()
    if not effect.kind.categorical:
        seen = ~np.isnan(values)
        values[seen] = pull_in_wild_values(values[seen, None])[:, 0]
    # Weights set the effective sample size of a fit. Means and roots use the rows unweighted.
    evens = [(used > 0) * used.sum() / used.count_nonzero() for used in weights]
    weights = [
        used if own.parents else even
        for own, used, even in zip(parent_sets, weights, evens, strict=True)
    ]
    equations, fits = [], fit_all(columns, parent_sets, weights)
    for own, fit, used, even, whole in zip(parent_sets, fits, weights, evens, wholes, strict=True):
        order = in_block_order(own, columns)
        parents = [columns[i] for i in order]
        parameters = _best_family(effect, parents, used, fit, whole)
        mechanism = fitted_mechanism(parameters, effect.codings, [c.coding for c in parents])
        if variable.kind != "nominal":
            parameters = mean_matched(mechanism, parents, even, values, variable.recordable)
        equations.append(
            Equation(
                [places[i] for i in order],
                parameters._replace(proportional=parameters.scale == LOGS),
                int(used.count_nonzero()),
                fit.signal_to_noise(float(used.sum())),
            )
        )
    return equations


def _best_family(
    effect: Column, parents: list[Column], weights: Tensor, fit: Fit, whole: Parameters | None
) -> Parameters:
    """Beside a point mass, it is the amounts that may have two regimes."""
    if effect.kind.categorical or not parents:
        return fit.parameters
    if (occurrence := fit.parameters.occurrence) and effect.parts:
        rows = effect.parts.amount.observed.nonzero()[:, 0]
        effect, *parents = (column.on(rows) for column in (effect.parts.amount, *parents))
        own, weights = ParentSet(0, tuple(range(1, 1 + len(parents)))), weights[rows]
        (fit,) = fit_batch([own], [effect, *parents], [weights])
    found = with_regimes(effect, parents, weights, fit, whole)
    return found._replace(occurrence=occurrence)
