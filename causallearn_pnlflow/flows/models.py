"""The fast recipe's two families of models of an effect given its parents.

Post-nonlinear: ``noise = T(y) - h(x)``, where T is free and the spread is constant.
Location-scale: ``noise = y / s(x) - h(x)``, where y keeps its units and the spread is free.

With T, or 1 / s, a positive sum of fixed terms, they are one problem for one solver.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .cdf_flow import N_TERMS, flow_terms, representative_rows
from .hidden_layer import hidden_layer
from .joint_fit import fit_jointly
from .newton import Jacobian, weigh
from .own_units import OwnUnits

_SPREAD_REACH = 2.3
# Log prior odds against a varying spread. With little noise, ranking alone varies the spread
# enough to earn a few units of evidence, in whichever direction has the simpler units.
_VARYING_SPREAD_COST = 10.0


class Family(NamedTuple):
    """How a family's weights enter the noise and its Jacobian, for a stack of m effects."""

    terms: Tensor  # (m, N_TERMS, n)
    slopes: Tensor  # (m, N_TERMS, n)
    offsets: Tensor  # (m, n), the part of each row's log likelihood that no weight changes
    driver: Tensor  # (m, n), the scores on which the slopes depend when there is one parent
    scales_noise: bool  # whether the weights set the noise's precision, or else the transform


class ModelFit(NamedTuple):
    """Each row's part in a fit. Every field has the same shape, with rows last."""

    noise: Tensor
    # Log density of the effect, less an equal share of the model's complexity.
    log_likelihood: Tensor
    transformed: Tensor  # an increasing function of the effect
    median: Tensor  # of `transformed`, given the parents


def post_nonlinear(effects: Tensor) -> Family:
    """The family for effects' normal scores (m, n)."""
    return Family(*flow_terms(effects), torch.zeros_like(effects), effects, False)


def constant_spread(effects: OwnUnits, parents: Tensor) -> Family:
    """The location-scale family's simplest member, additive noise, for effects (m, n)."""
    precisions = torch.ones_like(effects.values)[:, None].expand(-1, N_TERMS, -1)
    return Family(
        precisions * effects.values[:, None], precisions, effects.log_slopes, parents[:, 0], True
    )


def varying_spread(effects: OwnUnits, parents: Tensor) -> Family:
    """The location-scale family, for effects (m, n) and parents' scores (m, parents, n).

    The terms are shared out among the parents as bumps, and those left over are constants.
    """
    n_bumps = (N_TERMS - 1) // parents.shape[1]
    centres = torch.linspace(-_SPREAD_REACH, _SPREAD_REACH, n_bumps, dtype=torch.float64).to(
        parents
    )
    width = 1.4 * _SPREAD_REACH / max(1, n_bumps - 1)
    bumps = (-((parents.unsqueeze(-2) - centres[:, None]) / width).square() / 2).softmax(-2)
    padding = (0, 0, N_TERMS - n_bumps * parents.shape[1], 0)
    precisions = torch.nn.functional.pad(bumps.flatten(1, 2), padding, value=1.0)
    offsets = effects.log_slopes - _VARYING_SPREAD_COST / parents.shape[-1]
    return Family(precisions * effects.values[:, None], precisions, offsets, parents[:, 0], True)


def fit_families(families: Sequence[Family], parents: Tensor) -> ModelFit:
    """Fit every family to every member, in one stack. Fields are (m, families, n)."""
    terms, slopes, offsets, drivers = map(torch.cat, zip(*(f[:4] for f in families), strict=True))
    exact = jacobian = Jacobian(slopes, torch.ones_like(offsets[0]))
    if parents.shape[1] == 1:
        rows, counts = representative_rows(drivers)
        jacobian = Jacobian(slopes.take_along_dim(rows[:, None], -1), counts)
    units, shapes = hidden_layer(parents)
    fit = fit_jointly(terms, jacobian, units.repeat(len(families), 1, 1), shapes)
    slope, flowed = exact.at(fit.flow_weights), weigh(fit.flow_weights, terms)
    log_likelihood = fit.log_density + slope.log() + offsets
    log_likelihood -= fit.complexity[:, None] / parents.shape[-1]
    scales_noise = [family.scales_noise for family in families for _ in parents]
    precision = slope.where(slope.new_tensor(scales_noise, dtype=torch.bool)[:, None], 1)
    median = flowed - fit.noise + fit.noise.median(-1, keepdim=True).values
    fields = fit.noise, log_likelihood, flowed / precision, median / precision
    return ModelFit(*(rows.unflatten(0, (len(families), -1)).transpose(0, 1) for rows in fields))
