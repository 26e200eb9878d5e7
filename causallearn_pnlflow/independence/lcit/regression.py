"""Regress a variable, through its flow, on a conditioning set."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...numerics.cdf_flow import flow_jacobian, flow_terms, grid_counts
from ...numerics.gaussian import Jacobian, Prior, fit_gaussian
from ...numerics.passes import gram
from .classes import MAX_CLASSES
from .columns import GivenColumn, LcitColumn
from .dictionary import Units, alike, base_dictionary, join
from .pursuit import Pursuit, class_link_units, link_units
from .smoother import Smoother
from .spread import SpreadRegression

_MIN_SHARE_KEPT = 0.8
_PRIOR_ROUNDS = 3
_PURSUIT_ROUNDS = 3
# The ratio of signal to noise from which a small misfit would pass for dependence.
_LOW_NOISE = 4.0
# Shrinkage leaves a bias that x and y share, so the fit is freer than prediction would want.
_UNDERSMOOTHING = 10.0
# With this many rows for each unit, the prior hardly affects the leverage.
_AMPLE_ROWS = 100


def usable_rows(given: Sequence[GivenColumn]) -> Tensor:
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

    def __init__(self, given: Sequence[GivenColumn], rows: Tensor) -> None:
        self.rows = rows
        self.given = [column.on(self.rows) for column in given]
        constant = torch.ones_like(rows, dtype=torch.float64)[None]
        self.units = base_dictionary(self.given) if given else alike(constant)
        self.gram = gram(self.units.values)

    @cached_property
    def plain_smoother(self) -> Smoother:
        """The regression under a prior that no variable has tuned."""
        return Smoother(
            self.units, self.gram.cpu().numpy(), self.units.profiles.sum(0).cpu().numpy()
        )

    def leverage(self, smoother: Smoother) -> Tensor:
        """That of a regression. Where rows are ample, all those on these units share one."""
        ample = len(self.rows) >= _AMPLE_ROWS * len(self.gram)
        return (
            self.plain_smoother if ample and smoother.units is self.units else smoother
        ).leverage

    @cached_property
    def pursuit(self) -> Pursuit:
        """The search for units that a regression lacks."""
        return Pursuit(self.given)

    @cached_property
    def spread(self) -> SpreadRegression:
        """The regression of a residual's size."""
        return SpreadRegression(self.given)


class FlowRegression(NamedTuple):
    """A fitted flow and ridge regression."""

    fitted: Tensor  # (n,)
    residual: Tensor  # (n,)
    smoother: Smoother
    signal_to_noise: float  # the ratio of their standard deviations


def regress(column: LcitColumn, conditioning: Conditioning) -> FlowRegression:
    """Start from an additive dictionary, and enlarge it where the residual asks for more.

    `column` is restricted to the conditioning's rows. One with heavy ties keeps its normal
    scores, since a flow needs a density.
    """
    scores, given = column.scores, conditioning.given
    if column.continuous:
        terms = flow_terms(scores)
        jacobian = flow_jacobian(grid_counts(scores[None], torch.ones_like(scores[None])))
    else:
        terms = scores[None]
        jacobian = Jacobian(np.ones((1, 1)), np.full((1, 1), len(scores)))
    # One numbering of the classes cannot tell which units the others need, so all stay in use.
    fit = partial(_fit, terms, jacobian, least_strength=float(column.nominal))
    regression = fit(conditioning.units, conditioning.gram)

    base, pursuit, low_noise = conditioning.units, conditioning.pursuit, False
    extra: list[Units] = []
    for _ in range(_PURSUIT_ROUNDS):
        found = pursuit.missing_units(regression.residual, regression.fitted)
        if not low_noise and (low_noise := regression.signal_to_noise > _LOW_NOISE):
            found.append(link_units(regression.fitted))
        elif not extra and not column.continuous and len(given) > 1:
            # Without a flow, only a link can bend an additive fit to a floor or a ceiling.
            found.append(link_units(regression.fitted))
            found += [class_link_units(regression.fitted, c.levels) for c in given if c.nominal]
        if base is conditioning.units and (low_noise or pursuit.lacks_detail(regression.residual)):
            base = base_dictionary(given, fine=True)
        elif not found:
            break
        extra += found
        units = join([base, *extra])
        regression = fit(units, gram(units.values))
    return regression


def _fit(
    terms: Tensor, jacobian: Jacobian, units: Units, unit_gram: Tensor, least_strength: float
) -> FlowRegression:
    # The added diagonal keeps the flow finite where the conditioning set determines the variable.
    own = (terms @ terms.T).cpu().numpy() + 1e-6 * terms.shape[1] * np.eye(len(terms))
    cross, products, profiles = (
        tensor.cpu().numpy() for tensor in (terms @ units.values.T, unit_gram, units.profiles)
    )
    joint = np.vstack([np.hstack([products, cross.T]), np.hstack([cross, own])])
    prior = Prior(profiles[None], np.ones((1, len(profiles))))
    fit = fit_gaussian([joint], jacobian, prior, _PRIOR_ROUNDS)
    variances = _UNDERSMOOTHING * fit.prior_variances[0] + least_strength * profiles.sum(0)
    smoother = Smoother(units, products, variances)
    transformed = terms.new_tensor(fit.flow_weights[0]) @ terms
    fitted = smoother.smooth(transformed)
    residual = transformed - fitted
    ratio = float(fitted.std()) / max(float(residual.std()), 1e-12)
    return FlowRegression(fitted, residual, smoother, ratio)
