"""The fast recipe's two families of models of an effect given its parents.

Post-nonlinear: ``noise = T(y) - h(x)``, where T is free and the spread is constant.
Location-scale: ``noise = y / s(x) - h(x)``, where y keeps its units and the spread is free.

With T, or 1 / s, a positive sum of fixed terms, they are one problem for one solver.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..numerics.passes import map_over_rows
from .cdf_flow import N_TERMS, flow_terms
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
    driver: Tensor | None  # (m, n), scores that alone set the slopes, if there are any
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
    rows = torch.stack([effects.values, torch.ones_like(effects.values)])
    terms, precisions = rows[:, :, None].expand(-1, -1, N_TERMS, -1)
    return Family(terms, precisions, effects.log_slopes, parents[:, 0], True)


def varying_spread(effects: OwnUnits, parents: Tensor) -> Family:
    """The location-scale family, for effects (m, n) and parents' scores (m, parents, n).

    The terms are shared out among the parents as bumps, and those left over are constants.
    """
    terms, precisions = map_over_rows(_spread_terms, effects.values, parents)
    offsets = effects.log_slopes - _VARYING_SPREAD_COST / parents.shape[-1]
    return Family(
        terms, precisions, offsets, parents[:, 0] if parents.shape[1] == 1 else None, True
    )


def _spread_terms(effects: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
    n_bumps = (N_TERMS - 1) // parents.shape[1]
    centres = _SPREAD_REACH * torch.linspace(-1, 1, n_bumps, dtype=torch.float64).to(parents)
    width = 1.4 * _SPREAD_REACH / max(1, n_bumps - 1)
    bumps = (parents.unsqueeze(-2) - centres[:, None]).square_().div_(-2 * width**2).softmax(-2)
    padding = (0, 0, N_TERMS - n_bumps * parents.shape[1], 0)
    precisions = torch.nn.functional.pad(bumps.flatten(1, 2), padding, value=1.0)
    return precisions * effects[:, None], precisions
