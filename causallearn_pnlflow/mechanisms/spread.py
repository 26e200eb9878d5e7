"""A spread that varies with the parents: ``y = m(parents) + exp(v @ units(parents)) * noise``.

The weights v follow Fisher scoring under Student's t, so that one large residual cannot pass for
a change of spread. They take turns with m, which is refitted with each row weighted by its
precision (Smyth 1989, "Generalized linear models with varying dispersion").
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ..numerics.gaussian import update_strengths, weigh, with_diagonal
from ..numerics.passes import weighted_gram
from .basis import Basis
from .families import Regression, cross_grams, refitted
from .stack import MAX_LOG_SPREAD, Stack

_FREEDOM = 8.0
# The Fisher information of one row about the log scale of Student's t.
_INFORMATION = 2 * _FREEDOM / (_FREEDOM + 3)
# Log prior odds against a varying spread. With little noise, small errors in m vary the residuals'
# size enough to earn a few nats in whichever direction has the worse m.
_VARYING_SPREAD_COST = 12.0
# The first round finds as little as half of the final gain.
_OPTIMISM = 2.0
_ROUNDS, _STEPS = 2, 2


def spread_basis(basis: Basis) -> Basis:
    """A spread is harder to learn than a mean, so it gets fewer cosines."""
    return basis.limited(max(2, 10 // max(1, len(basis.blocks))))


def with_varying_spread(
    stack: Stack, regression: Regression, noise: Tensor, places: Tensor, shortfall: Tensor
) -> Iterator[Regression]:
    """A one-term family with a varying spread, at places where it could make up a shortfall."""
    if not len(places) or not stack.basis.blocks:
        return
    basis, members, residual = spread_basis(stack.basis), regression.members[places], noise[places]
    profiles, own = basis.profiles(stack.device), members.new_tensor(stack.basis.places(basis))
    flat = (members[:, None] * stack.units.shape[1] + own).flatten()
    units = stack.units.flatten(0, 1).index_select(0, flat).unflatten(0, (len(members), -1))
    row_weights = stack.row_weights[members]
    gram = _INFORMATION * stack.gram[members[:, None, None], own[:, None], own]
    strengths = gram.new_full((len(members), len(profiles)), 0.1)
    weights, log_spread = torch.zeros_like(gram[:, 0]), torch.zeros_like(residual)

    for round_number in range(_ROUNDS):
        squares = residual.square()
        for _ in range(_STEPS):
            variances = strengths @ profiles
            factor = torch.linalg.cholesky(with_diagonal(gram, variances.reciprocal()))
            slopes = weigh(_score(squares, log_spread).mul_(row_weights), units.mT)
            weights = torch.cholesky_solve((slopes + weigh(weights, gram))[..., None], factor)[
                ..., 0
            ]
            strengths = update_strengths(strengths, profiles, factor, weights)
            log_spread = weigh(weights, units).clamp_(-MAX_LOG_SPREAD, MAX_LOG_SPREAD)
        occam = factor.diagonal(0, -2, -1).log().sum(-1)
        occam += (variances.log() + weights.square() / variances).sum(-1) / 2
        if not round_number:
            # The quadratic estimate of the gain leaves out the constant, which is no variation.
            moments = weigh(weights, gram)
            promise = ((moments * weights).sum(-1) - moments[:, 0] ** 2 / gram[:, 0, 0]) / 2 - occam
            asking = (
                _OPTIMISM * promise > _VARYING_SPREAD_COST + shortfall[members].clamp(min=0)
            ).nonzero()[:, 0]
            if not len(asking):
                return
            regression, kept = (
                regression.among(places[asking]),
                (units, row_weights, gram, strengths),
            )
            units, row_weights, gram, strengths = (
                tensor.index_select(0, asking) for tensor in kept
            )
            weights, log_spread, occam = weights[asking], log_spread[asking], occam[asking]
        row_precision = (-log_spread).exp_()
        weighted = row_weights * row_precision.square()
        of_units = weighted_gram(regression.units, weighted)
        grams = cross_grams(regression.terms, regression.units, weighted, of_units)
        regression = refitted(regression, grams, _ROUNDS - round_number)
        residual = regression.noise(regression.weights)
    cost = regression.cost + occam + _VARYING_SPREAD_COST
    yield replace(regression, log_spread=weights, row_precision=row_precision, cost=cost)


def _score(squares: Tensor, log_spread: Tensor) -> Tensor:
    """The log likelihood's derivative in the log spread, for noise of variance 1."""
    squares = (log_spread * -2.0).exp_().mul_(squares)
    return squares.div_(squares + (_FREEDOM - 1.5)).mul_(_FREEDOM + 1).sub_(1.0)
