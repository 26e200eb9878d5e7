"""Regress a variable, through its flow, on a conditioning set."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor

from ...numerics.cdf_flow import flow_jacobian, flow_terms
from ...numerics.gaussian import Grams, Jacobian, fit_gaussian
from ...numerics.passes import gram
from .classes import MAX_CLASSES
from .columns import LcitColumn
from .dictionary import Units, base_dictionary, join
from .pursuit import class_link_units, link_units, missing_units
from .smoother import Smoother

_MIN_SHARE_KEPT = 0.8
_PRIOR_ROUNDS = 3
_PURSUIT_ROUNDS = 3
# The ratio of signal to noise from which a small misfit would pass for dependence.
_LOW_NOISE = 4.0
# Shrinkage leaves a bias that x and y share, so the fit is freer than prediction would want.
_UNDERSMOOTHING = 10.0


def usable_rows(given: Sequence[LcitColumn]) -> Tensor:
    """All rows but those with a column's most extreme values, unless rows are scarce.

    A class that has no unit, or only one row, cannot be conditioned on, so its rows go too.
    The choice looks at the conditioning set alone, so a true null stays true.
    """
    intact = torch.stack([column.intact for column in given]).all(0)
    if intact.sum() < _MIN_SHARE_KEPT * len(intact):
        intact.fill_(True)
    for classes in (column.levels for column in given if column.nominal):
        intact &= (classes < MAX_CLASSES) & (classes.bincount()[classes] > 1)
    return intact.nonzero()[:, 0]


class Conditioning:
    """A conditioning set at some rows, with the work that all variables given it can share."""

    def __init__(self, given: Sequence[LcitColumn], rows: Tensor) -> None:
        self.rows = rows
        self.given = [column.on(self.rows) for column in given]
        self.units = base_dictionary(self.given)
        self.gram = gram(self.units.values)

    @cached_property
    def plain_smoother(self) -> Smoother:
        """The regression under a prior that no variable has tuned."""
        return Smoother(self.units, self.gram, self.units.profiles.sum(0))


class FlowRegression(NamedTuple):
    """A fitted flow and ridge regression."""

    fitted: Tensor  # (n,)
    residual: Tensor  # (n,)
    smoother: Smoother

    @property
    def signal_to_noise(self) -> float:
        """The ratio of standard deviations."""
        return float(self.fitted.std() / self.residual.std().clamp(min=1e-12))


def regress(column: LcitColumn, conditioning: Conditioning) -> FlowRegression:
    """Start from an additive dictionary, and enlarge it where the residual asks for more.

    `column` is restricted to the conditioning's rows. One with heavy ties keeps its normal
    scores, since a flow needs a density.
    """
    scores, given = column.scores, conditioning.given
    if column.continuous:
        terms = flow_terms(scores)[0]
        jacobian = flow_jacobian(scores[None], torch.ones_like(scores[None]))
    else:
        terms = scores[None]
        jacobian = Jacobian.of_a_line(scores.new_full((1,), len(scores)))
    # One numbering of the classes cannot tell which units the others need, so all stay in use.
    fit = partial(_fit, terms, jacobian, least_strength=float(column.nominal))
    regression = fit(conditioning.units, conditioning.gram)

    base = conditioning.units
    extra: list[Units] = []
    for _ in range(_PURSUIT_ROUNDS):
        found = missing_units(given, regression.residual, regression.fitted)
        if base is conditioning.units and regression.signal_to_noise > _LOW_NOISE:
            base = base_dictionary(given, fine=True)
            found.append(link_units(regression.fitted))
        elif not extra and not column.continuous and len(given) > 1:
            # Without a flow, only a link can bend an additive fit to a floor or a ceiling.
            found.append(link_units(regression.fitted))
            found += [class_link_units(regression.fitted, c.levels) for c in given if c.nominal]
        if not found:
            break
        extra += found
        units = join([base, *extra])
        regression = fit(units, gram(units.values))
    return regression


def _fit(
    terms: Tensor, jacobian: Jacobian, units: Units, unit_gram: Tensor, least_strength: float
) -> FlowRegression:
    # The added diagonal keeps the flow finite where the conditioning set determines the variable.
    own = terms @ terms.T
    own.diagonal().add_(1e-6 * terms.shape[1])
    grams = Grams(unit_gram[None], (terms @ units.values.T).T[None], own[None])
    fit = fit_gaussian(grams, jacobian, units.profiles, _PRIOR_ROUNDS)
    variances = _UNDERSMOOTHING * fit.prior_variances[0] + least_strength * units.profiles.sum(0)
    smoother = Smoother(units, unit_gram, variances)
    transformed = fit.flow_weights[0] @ terms
    fitted = smoother.smooth(transformed)
    return FlowRegression(fitted, transformed - fitted, smoother)
